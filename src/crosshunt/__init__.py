"""Find attacks where there are no labels, by transfer from a source to a target."""

from pathlib import Path

__version__ = "0.2.0"

_PACKAGE = Path(__file__).resolve().parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
"""The Kedro configuration: inside the package when it came from a wheel, else in the checkout."""
