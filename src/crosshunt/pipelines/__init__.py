"""Kedro stages, and the jobs composed from them."""
