transvae.training_labels:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/transvae/training_labels.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

transvae.validation_labels:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/transvae/validation_labels.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

transvae.test_labels:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/transvae/test_labels.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

transvae.test_rows:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/03_primary/transvae/test_rows.zip
  versioned: true
  metadata: {kedro-viz: {layer: primary}}

transvae.test_predictions:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/transvae/test_predictions.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

transvae.test_evaluation:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/transvae/test_evaluation.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

transvae_study.maps:
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/transvae_study/maps.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

transvae_study.summary:
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/transvae_study/summary.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

transvae_study.trials:
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/transvae_study/trials.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}
