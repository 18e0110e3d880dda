protocol_study.findings:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/protocol_study/findings.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

protocol_study.significance:
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/protocol_study/significance.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

protocol_study.summary:
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/protocol_study/summary.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

protocol_study.ablation:
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/protocol_study/ablation.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

protocol_study.fidelity:
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/protocol_study/fidelity.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

protocol_study.latex:
  type: crosshunt.datasets.files.TextFile
  filepath: ${globals:data_dir}/08_reporting/protocol_study/tables.tex
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

# The rows that `augment` adds to training
transfer_p3.synthetic:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/04_feature/transfer_p3/synthetic.zip
  versioned: true
  metadata: {kedro-viz: {layer: feature}}
