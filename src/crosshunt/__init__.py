"""Find attacks where there are no labels, by transfer from a source to a target."""

__version__ = "0.1.0"
