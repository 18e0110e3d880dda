# protocol_study. It also takes views, where all may be listed, and seeds.
systems: null            # subfolders of source and target, as in 5dir+cadets; null is all
detectors: null          # as in avf+aae+mypkg.module:Class; null is all that are built in
scenarios: 1+2+3+4+5+6   # 1 is the source (P0), 2 the target, and 3 to 6 are synthetic
ablation: true
workers: null            # processes; null is one a core, and 0 runs the cells in the job's own process

# protocol_study, transfer_p3
augment: null            # none, cgan, vae or both: synthetic rows for P3's networks; null is both under preset=paper, else none
