score_table.simulated_model:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/score_table/simulated_model.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

mmd_transfer.label_next:
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/mmd_transfer/label_next.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

mmd_transfer.to_label:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/mmd_transfer/to_label.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}
