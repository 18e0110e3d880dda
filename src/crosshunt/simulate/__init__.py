"""Seeded, made-up data for the demo, tests and benchmarks."""
