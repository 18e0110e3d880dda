"""Protocols, studies and significance tests."""
