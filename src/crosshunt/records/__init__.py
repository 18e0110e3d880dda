"""The shapes that data takes: behaviours, flow batches and tables."""
