"""The study of detectors under the protocols P0 to P3."""
