"""Find attacks where there are no labels, by transfer from a source to a target.

The public names are imported on first use, so that `import crosshunt` loads no other library.
"""

from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.3.0"

_PACKAGE = Path(__file__).resolve().parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
"""The Kedro configuration: inside the package when it came from a wheel, else in the checkout."""

_HOMES = {
    "TransferRanker": "detectors.ranker",
    "FlowDetector": "detectors.flows.detector",
    "TableTransfer": "detectors.table_transfer",
    "TransVAEClassifier": "detectors.transvae",
    "HybridSelector": "selection.hybrid",
    "read_hosts": "rules.reading",
    "run_rules": "rules.reading",
    "read_host_logs": "readers.hostlogs",
    "read_labels": "readers.labels",
    "read_flows": "readers.flows.logs",
    "read_intel": "readers.intel",
    "find_contacts": "detectors.flows.contacts",
    "find_incidents": "explain.flows",
    "read_table": "readers.tables",
    "UserError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crosshunt' has no attribute {name!r}")
    return getattr(import_module(f"crosshunt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
