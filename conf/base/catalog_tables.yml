# A copy of the bundle that the run used. It says how the target is read, so it stands in the first layer.
score_table.classifier:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/05_model_input/score_table/classifier.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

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
