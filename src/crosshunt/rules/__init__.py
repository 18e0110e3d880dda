"""Sigma rules over host events."""
