# The ranker's settings, and the networks after each step of P3
"{job}.untrained":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/04_feature/{job}/untrained.zip
  versioned: true
  metadata: {kedro-viz: {layer: feature}}

"{job}.pretrained":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/05_model_input/{job}/pretrained.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_input}}

"{job}.fine_tuned":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/05_model_input/{job}/fine_tuned.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_input}}

"{job}.refined":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/05_model_input/{job}/refined.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_input}}

"{job}.aligned":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/05_model_input/{job}/aligned.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_input}}

# A copy of the bundle that a scoring run used
"{job}.chosen_model":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/05_model_input/{job}/chosen_model.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_input}}

"{job}.evidence":
  type: crosshunt.datasets.files.ParquetFile
  filepath: ${globals:data_dir}/07_model_output/{job}/evidence.parquet
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"{job}.embeddings":
  type: crosshunt.datasets.files.ParquetFile
  filepath: ${globals:data_dir}/07_model_output/{job}/embeddings.parquet
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"{job}.alignment":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/{job}/alignment.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"{job}.ranking":
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/{job}/ranking.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"{job}.matches":
  type: crosshunt.datasets.rules.LazyParquetFile
  filepath: ${globals:data_dir}/03_primary/{job}/matches.parquet
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

"{job}.coverage":
  type: crosshunt.datasets.files.ParquetFile
  filepath: ${globals:data_dir}/03_primary/{job}/coverage.parquet
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

"{job}.skipped":
  type: crosshunt.datasets.files.ParquetFile
  filepath: ${globals:data_dir}/03_primary/{job}/skipped.parquet
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

"{job}.detections":
  type: crosshunt.datasets.rules.LazyCsvFile
  filepath: ${globals:data_dir}/08_reporting/{job}/detections.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"{job}.rule_table":
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/{job}/rules.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}
