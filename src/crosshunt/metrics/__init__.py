"""Measures of rankings and classifiers."""
