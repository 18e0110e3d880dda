"""Detectors by name: the study's own, and plug-ins written `module:Class`."""

import hashlib
import sys
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

from crosshunt.detectors.study.contract import Detector
from crosshunt.detectors.study.pyod import PyOd
from crosshunt.errors import UserError, suggest

PAPERS = {
    "iforest": "classical:IsolationForest",
    "ocsvm": "classical:OneClassSvm",
    "lof": "classical:Lof",
    "knn": "classical:Knn",
    "dbscan": "classical:Dbscan",
    "deep_svdd": "deep:DeepSvdd",
    "devnet": "deep:DevNet",
    "ae": "deep:PlainAutoencoder",
    "aae": "deep:AttentionAutoencoder",
}
YARDSTICKS = {"avf": "yardsticks:Avf", "default": "yardsticks:Default"}
BUILT_IN = PAPERS | YARDSTICKS


def find_detector(name: str) -> type:
    """The class called `name`. One of PyOD's is wrapped in its adapter."""
    if ":" not in name and name not in BUILT_IN:
        raise UserError(
            f"detectors: there is no '{name}'. {suggest(name, BUILT_IN)} Name a plug-in as module:Class."
        )
    module, _, attribute = (f"{__package__}.{BUILT_IN[name]}" if name in BUILT_IN else name).partition(":")
    if name not in BUILT_IN and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that a stray file there hides no installed package
    try:
        found = getattr(import_module(module), attribute)
    except Exception as error:  # importing runs the user's code
        raise UserError(
            f"detectors: cannot load {name} ({type(error).__name__}: {error}). "
            "Its module must be installed, on PYTHONPATH or in the current folder."
        ) from error
    if isinstance(found, type) and any(base.__module__.startswith("pyod.") for base in found.__mro__):
        return type(attribute, (PyOd,), {"model": found})
    for method in ("fit", "score"):
        if not isinstance(found, type) or not callable(getattr(found, method, None)):
            raise UserError(f"detectors: {name} must be a class with the methods fit and score.")
    return found


def build_detector(name: str, offered: dict[str, Any], **settings: Any) -> Detector:
    """A new detector, given `settings` and those of `offered` that its constructor names."""
    kind = find_detector(name)
    named = signature(kind).parameters
    return kind(**{key: value for key, value in offered.items() if key in named} | settings)


def code_version(name: str) -> str:
    """A hash of a plug-in's package, or of the Python files beside it if it is a lone module."""
    if name in BUILT_IN:
        return ""
    find_detector(name)
    top = sys.modules[name.partition(":")[0].partition(".")[0]]
    if hasattr(top, "__path__"):
        return hash_files([file for folder in top.__path__ for file in Path(folder).rglob("*.py")])
    return hash_files(list(Path(getattr(top, "__file__", "")).parent.glob("*.py")))


def hash_files(files: list[Path]) -> str:
    """One hash of the files' contents."""
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in sorted(files))).hexdigest()
