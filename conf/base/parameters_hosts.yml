views: null          # any of event, exec, parent and netflow, as in event+exec; null is all that there are
source_labels: null  # a CSV of the source's attacks; null is the label files in the source's folder
truth: null          # the same for the target, read only to measure the ranking
verdicts: null       # a CSV of process_id and verdict (attack or benign), added to data_dir/verdicts.csv
rules: null          # Sigma rules to run on the target, besides crosshunt's own: a file, a folder or a zip
prior: null          # builtin, none, or a bundle from pretrain_hosts; null is builtin, or for score_hosts the model's own
unlabelled: null     # pretrain_hosts: a folder of labs whose attacks lie unmarked among the rest
