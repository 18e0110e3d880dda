score_table.simulated_model:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/score_table/simulated_model.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}
