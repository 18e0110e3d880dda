# Reading tables. Join several values with +.
label: null             # the label column; not needed for a known layout, or a column `label`
source_label: null      # where the two tables name it differently
target_label: null
benign: null            # the label values that mean no attack
source_benign: null     # where the two tables differ in those
target_benign: null
decimal_mark: null      # point or comma, where 1.234 could be either
keep_columns: null      # use these, though they look like identifiers, addresses, times or labels
drop_columns: null      # leave these out
category_columns: null  # numbers that are names, not amounts

# Selection as a stage of mmd_transfer and transvae
select: false
k: null                 # how many features; null is the fewest that validate well

# mmd_transfer, mmd_study
labels_per_class: null  # use only this many of the target's labels a class, and measure on the others
mmd_architecture: null  # small, wide or deep; null is the preset's, or the task's
activation: null        # relu, leaky_relu, prelu or elu; null is relu
alpha: null             # the weight of MMD in the loss; null is the preset's
same_columns: {}        # mmd_transfer: source column: target column, where they mean the same
label_next: 20          # mmd_transfer: how many rows to suggest for labelling
mmd_methods: null       # mmd_study: null is all

# score_table
model: mmd              # or transvae
