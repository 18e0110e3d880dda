"""Compiled helpers, where a measurement earns them."""
