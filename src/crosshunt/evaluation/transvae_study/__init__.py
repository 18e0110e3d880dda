"""The study of DF-TransVAE."""
