# The verdicts that last from run to run. A node cannot write what it reads, so the file has several names.
"{job}.stored_verdicts": &verdict_file
  type: crosshunt.datasets.verdicts.StoredVerdicts
  filepath: ${globals:data_dir}/verdicts.csv
  metadata: {kedro-viz: {layer: primary}}
"{job}.new_verdicts": *verdict_file
"{job}.new_flow_verdicts": *verdict_file

# What they say of this target
"{job}.standing_verdicts":
  type: crosshunt.datasets.files.ParquetFile
  filepath: ${globals:data_dir}/03_primary/{job}/standing_verdicts.parquet
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

"{job}.flow_verdicts":
  type: crosshunt.datasets.files.ParquetFile
  filepath: ${globals:data_dir}/03_primary/{job}/flow_verdicts.parquet
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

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
