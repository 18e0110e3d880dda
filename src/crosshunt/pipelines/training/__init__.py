"""Fit models and score targets."""
