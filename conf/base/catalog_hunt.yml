# What lasts from hunt to hunt. A node cannot write what it reads, so the file has two names.
"hunt.stored_memory": &memory_file
  type: crosshunt.datasets.memory.StoredMemory
  filepath: ${globals:data_dir}/memory.zip
  metadata: {kedro-viz: {layer: primary}}
"hunt.remembered":
  <<: *memory_file
  metadata: {kedro-viz: {layer: reporting}}

# Each family's records, model and findings, which are None where it has no logs
"hunt.host_{name}":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/hunt/host_{name}.zip
  versioned: true

"hunt.flow_{name}":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/hunt/flow_{name}.zip
  versioned: true

"hunt.joined":
  type: crosshunt.datasets.bundles.Bundle
  filepath: ${globals:data_dir}/07_model_output/hunt/joined.zip
  versioned: true
  metadata: {kedro-viz: {layer: model_output}}

"hunt.incidents":
  type: crosshunt.datasets.files.CsvFile
  filepath: ${globals:data_dir}/08_reporting/hunt/incidents.csv
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}

"hunt.timeline":
  type: crosshunt.datasets.files.TextFile
  filepath: ${globals:data_dir}/08_reporting/hunt/timeline.jsonl
  versioned: true
  metadata: {kedro-viz: {layer: reporting}}
