"""Which vendor a file is from, and which of its fields means what. Each vendor is one TOML file here."""

from crosshunt.readers.layouts.matching import Layouts, Match
from crosshunt.readers.layouts.schema import Layout

__all__ = ["Layout", "Layouts", "Match"]
