# Parameters that several jobs share. Override them with --params, or in conf/local/parameters.yml.
source: null      # a file or folder; with no path at all, a job runs on simulated data
target: null
data_dir: data    # holds all that a run writes
keep_runs: 1      # of a job, whose intermediates stay; null keeps all. Results and models always stay
seed: 0
preset: default   # or paper
device: auto      # or cpu, cuda
model_path: null  # scoring jobs: a bundle; null is the newest one in data_dir

# Logs
since: null
until: null
timezone: UTC     # of times that name none
date_order: null  # dmy or mdy, for dates such as 01/02/2024
column_map: {}    # field: column, for a table or JSON of no known layout
layouts: null     # your own layout file, or a folder of them
encoding: null    # such as cp1252, for text that is not UTF-8 and has no byte-order mark
intel: null       # a file or folder of addresses, networks, domains and hashes

# Large logs. See docs/running.md.
engine: local       # or spark, which needs the extra `spark`
spark_master: null  # such as spark://HOST:7077 or yarn; null is spark-defaults.conf's, or else local[*]

# Studies; null is the job's own default
seeds: null
tasks: null
