# flow_windows, flow_transfer and score_flows. See docs/flows.md.
window_seconds: 180
captures: auto         # which files are one sensor's: auto (by name), one (all of them) or file (each its own)
home_networks: null    # such as 10.0.0.0/8+2001:db8::/32; null is what Zeek marks as local, else the private ranges
allow_list: null       # a CSV with any of host, peer, name, port, protocol, note
shots: 0               # labelled target units to train on; under preset=paper, windows
adaptation: auto       # moments (the paper's Equation 1) or none; auto is moments under preset=paper alone
partition_rows: 250000 # flows that a core works on at a time
