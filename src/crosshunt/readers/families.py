"""Which families of logs lie at a path, so that a hunt runs only the readers that it needs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crosshunt.errors import NothingLogged, UserError
from crosshunt.readers.adapt import view_of
from crosshunt.readers.labels import is_label_file
from crosshunt.readers.layouts import Layouts
from crosshunt.readers.text.files import File, open_files

FAMILIES = ("hosts", "flows")


@dataclass
class Survey:
    """What is at a path."""

    column_maps: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each family that is there, its share of `column_map`."""
    unknown: list[str] = field(default_factory=list)
    """A sentence for each file that is no log."""
    empty: bool = False
    """Whether a file is empty, as a log is when nothing has happened."""


def survey(path: Path, column_map: Mapping[str, str], encoding: str | None, layouts: Any) -> Survey:
    """Look at each file's first lines. Label files, and a sensor's other logs, are passed over."""
    try:
        files = open_files(path, encoding)
    except NothingLogged:
        return Survey()
    known, found, maps = Layouts.load(layouts), Survey(), _shared_out(column_map)
    others = []
    for file in files:
        family, what = _family(file, known, maps)
        if family in maps:
            found.column_maps[family] = maps[family]
        elif family == "empty":
            found.empty = True
        elif family is None:
            found.unknown.append(f"{file.name}: {what}.")
        elif family == "names":
            others.append(f"{file.name}: {what}, which is read only beside a log of the same flows.")
    if "flows" not in found.column_maps:
        found.unknown += others
    return found


def _family(file: File, layouts: Layouts, maps: Mapping[str, Mapping[str, str]]) -> tuple[str | None, str]:
    with suppress(UserError):
        if view_of(file):
            return "hosts", ""
        if not file.head.strip():
            return "empty", ""
        for name, mapped in maps.items():
            if mapped and any(match.mapped for match in layouts.recognise(file, name, mapped)):
                return name, ""
    family, what = layouts.describe(file)
    if family:
        return family, what
    from crosshunt.readers.flows.opening import NotFlows, recognise

    try:
        recognise(file, layouts, {})
    except NotFlows as error:
        return "other" if error.is_known or is_label_file(file.path) else None, what
    return "flows", ""


def _shared_out(column_map: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Each family gets the fields that it has."""
    maps: dict[str, dict[str, str]] = {family: {} for family in FAMILIES}
    if not column_map:
        return maps
    from crosshunt.readers.flows import fields
    from crosshunt.readers.hostlogs import edr

    checks = {"hosts": lambda one: edr.mapped_fields(one, Layouts.load()), "flows": fields.mapped_fields}
    for name, column in column_map.items():
        refusals = []
        for family, check in checks.items():
            try:
                maps[family] |= check({name: column})
            except UserError as error:
                refusals.append(str(error).removeprefix(f"column_map.{name}: "))
        if len(refusals) == len(checks):
            raise UserError(f"column_map.{name}: {' Also, '.join(refusals)}")
    return maps
