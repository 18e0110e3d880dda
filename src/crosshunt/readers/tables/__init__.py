"""Tables of features, with their labels apart."""

from crosshunt.readers.tables.reading import read_table

__all__ = ["read_table"]
