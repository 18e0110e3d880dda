select_features.subsets:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/04_feature/select_features/subsets.zip
  versioned: true
  metadata: {kedro-viz: {layer: feature}}

select_features.windows:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/04_feature/select_features/windows.zip
  versioned: true
  metadata: {kedro-viz: {layer: feature}}

select_features.selected:
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/select_features/selected.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

select_features.feature_scores:
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/select_features/feature_scores.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

select_features.class_features:
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/select_features/class_features.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

select_features.drift:
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/select_features/drift.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}
