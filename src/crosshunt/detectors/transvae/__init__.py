"""DF-TransVAE, a supervised network over a table."""

from crosshunt.detectors.transvae.estimator import TransVAEClassifier

__all__ = ["TransVAEClassifier"]
