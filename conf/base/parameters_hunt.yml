# hunt, which also takes the parameters of the host and flow jobs. See docs/hunt.md.
top: 5           # incidents that are printed
only_new: false  # print only new and changed incidents, and nothing if there are none
memory_days: 90  # what no run has met for so long is forgotten; 0 neither reads nor writes the memory
