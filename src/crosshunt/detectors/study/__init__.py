"""The detectors that `protocol_study` compares, and the contract that a plug-in meets."""
