# transvae, transvae_study
transvae: {}       # changes to the preset, such as transvae.d_model=64; docs/transvae.md lists them

# transvae
explain: 500       # name the drivers of this many of the most suspect rows; or all

# transvae_study
parts: baselines+search+ablations+sweep+umap
trials: null       # of each method's search; null is 16 on a GPU and 8 on a CPU
max_d_model: null  # of the search and the sweep; null is 1024 on a GPU and 64 on a CPU
