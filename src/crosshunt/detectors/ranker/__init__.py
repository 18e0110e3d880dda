"""The ranker of a host's processes."""

from crosshunt.detectors.ranker.estimator import TransferRanker

__all__ = ["TransferRanker"]
