"""The stable names under which bundles store classes, so that a class can move or be renamed.

`classes/FAMILY.toml` has a table for each class, whose stable name is `FAMILY.TABLE` and never changes. `at`
says where the class is today. `format_1` is the module and name under which bundle format 1 stored it.
"""

import tomllib
from functools import cache
from importlib import import_module
from pathlib import Path


@cache
def stored_classes() -> dict[str, dict[str, str]]:
    """Each stable name's entry."""
    return {
        f"{file.stem}.{name}": entry
        for file in sorted(Path(__file__).with_name("classes").glob("*.toml"))
        for name, entry in tomllib.loads(file.read_text(encoding="utf-8")).items()
    }


def name_of(cls: type) -> str:
    """The stable name of a class."""
    if name := _names_by("at").get(f"{cls.__module__}:{cls.__name__}"):
        return name
    raise TypeError(f"{cls.__module__}.{cls.__name__} needs a stable name in bundle/classes to be stored.")


def name_in_format_1(module: str, name: str) -> str:
    """The stable name of what format 1 stored under its module and class name."""
    return _names_by("format_1").get(f"{module}:{name}", f"{module}.{name}")


def class_named(name: str) -> type:
    """The class of a stable name. A bundle can name no other class."""
    if name not in stored_classes():
        raise ValueError(f"it names {name}, which is not a stored class")
    module, _, attribute = stored_classes()[name]["at"].partition(":")
    return getattr(import_module(f"crosshunt.{module}"), attribute)


@cache
def _names_by(field: str) -> dict[str, str]:
    return {f"crosshunt.{entry[field]}": name for name, entry in stored_classes().items() if field in entry}
