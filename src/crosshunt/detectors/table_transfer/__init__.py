"""Transfer between tables, with a few labels."""

from crosshunt.detectors.table_transfer.estimator import TableTransfer

__all__ = ["TableTransfer"]
