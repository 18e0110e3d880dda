# The flow jobs' own entries.

"{job}.target_flows":
  type: crosshunt.datasets.bundles.BundleInFolder
  filepath: ${globals:data_dir}/03_primary/{job}/target_flows.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

"{job}.flow_truth":
  type: crosshunt.datasets.bundles.BundleInFolder
  filepath: ${globals:data_dir}/03_primary/{job}/flow_truth.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

"{job}.target_partitions":
  type: crosshunt.datasets.bundles.BundleInFolder
  filepath: ${globals:data_dir}/04_feature/{job}/target_partitions.zip
  versioned: true
  metadata: {kedro-viz: {layer: feature}}

"{job}.scored_partitions":
  type: crosshunt.datasets.bundles.BundleInFolder
  filepath: ${globals:data_dir}/07_model_output/{job}/scored_partitions.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"{job}.trained_on":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/{job}/trained_on.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

"{job}.shot_labels":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/{job}/shot_labels.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

# What the page shows of the flows
"flow_transfer.target":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/flow_transfer/target.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"score_flows.target":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/score_flows/target.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"{job}.target_contacts":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/04_feature/{job}/target_contacts.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"{job}.source_contacts":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/04_feature/{job}/source_contacts.zip
  versioned: true
  metadata: {kedro-viz: {layer: feature}}

"score_flows.detector":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/05_model_input/score_flows/detector.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

"flow_transfer.findings":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/flow_transfer/findings.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"score_flows.findings":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/score_flows/findings.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"flow_windows.windows":
  type: crosshunt.datasets.flows.StagedParquetFile
  filepath: ${globals:data_dir}/08_reporting/flow_windows/windows.parquet
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"{job}.flow_scores":
  type: crosshunt.datasets.flows.StagedParquetFile
  filepath: ${globals:data_dir}/08_reporting/{job}/flow_scores.parquet
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"{job}.alerts":
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/{job}/alerts.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"{job}.leads":
  type: crosshunt.datasets.flows.CsvFileIfAny
  filepath: ${globals:data_dir}/08_reporting/{job}/leads.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"{job}.files":
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/{job}/files.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"{job}.malformed":
  type: crosshunt.datasets.flows.CsvFileIfAny
  filepath: ${globals:data_dir}/08_reporting/{job}/malformed.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}
