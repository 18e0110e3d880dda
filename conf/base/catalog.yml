# Entries that several jobs share. Each is at filepath/VERSION/NAME.

# What was read. Labels travel apart from features, and truth feeds evaluation nodes alone.
"{job}.source":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/{job}/source.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

"{job}.target":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/{job}/target.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

"{job}.source_labels":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/{job}/source_labels.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

"{job}.verdicts":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/{job}/verdicts.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

"{job}.truth":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/{job}/truth.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

# What was learnt and found
"{job}.selection":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/04_feature/{job}/selection.zip
  versioned: true
  metadata: {kedro-viz: {layer: feature}}

"{job}.model":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/06_models/{job}/model.zip
  versioned: true
  metadata: {kedro-viz: {layer: models}}

"{job}.evaluation":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/{job}/evaluation.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

# What users read
"{job}.report":
  type: crosshunt.datasets.files.ReportFile
  filepath: ${globals:data_dir}/08_reporting/{job}/report.html
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"{job}.metrics":
  type: crosshunt.datasets.files.MetricsFile
  filepath: ${globals:data_dir}/08_reporting/{job}/metrics.json
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"{job}.run":
  type: crosshunt.datasets.files.JsonFile
  filepath: ${globals:data_dir}/08_reporting/{job}/run.json
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"{job}.results":
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/{job}/results.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"{job}.predictions":
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/{job}/predictions.csv
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"{job}.{name}_figure":
  type: crosshunt.datasets.files.FigureFile
  filepath: ${globals:data_dir}/07_model_output/{job}/{name}.json
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}
