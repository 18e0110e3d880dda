# transvae, transvae_study
transvae: {}       # changes to the preset, such as transvae.d_model=64; docs/transvae.md lists them

# transvae
explain: 500       # name the drivers of this many of the most suspect rows; or all

# transvae_study
parts: baselines+search+ablations+sweep+umap
budget: null       # quick or full; null is full on a GPU and quick on a CPU
trials: null       # of each method's search; null is 4 under quick and 16 under full
max_d_model: null  # of the search and the sweep; null is 32 under quick and 1024 under full
