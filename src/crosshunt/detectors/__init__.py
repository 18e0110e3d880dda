"""Estimators that users fit, score and save."""
