"""Work that is cut into partitions, so that memory stays flat and a cluster can share it."""
