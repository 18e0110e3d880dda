"""Sigma rules over host events: `loading` compiles, `scan` runs, and `evidence` weighs the matches."""
