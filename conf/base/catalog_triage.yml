# The top behaviours, explained
"{job}.findings":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/{job}/findings.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"{job}.explanations":
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/{job}/explanations.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"{job}.ecs":
  type: crosshunt.datasets.files.TextFile
  filepath: ${globals:data_dir}/08_reporting/{job}/ecs.jsonl
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"{job}.navigator":
  type: crosshunt.datasets.files.JsonFile
  filepath: ${globals:data_dir}/08_reporting/{job}/navigator.json
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}
