"""Telling whether a file holds flows, and if not, what it is."""

import re
from collections.abc import Mapping

from crosshunt.errors import UserError, suggest
from crosshunt.readers.flows.fields import LABELS, REQUIRED, options_of, usual_names
from crosshunt.readers.layouts import Layouts, Match
from crosshunt.readers.layouts.schema import Layout
from crosshunt.readers.layouts.unwrapping import views_of
from crosshunt.readers.text.containers import open_records
from crosshunt.readers.text.files import File, plain_name
from crosshunt.readers.text.json_records import is_json
from crosshunt.readers.text.records import Records

# These have conn.log's columns, and repeat its connections while they are still open.
_STILL_OPEN = ("open_conn", "conn_long")
NAMES_OFFERED = 40


class NotFlows(UserError):
    """The file is something else than a flow log. In a folder it is listed and skipped."""

    is_known = False
    """Whether it is another log that crosshunt knows, so that there is nothing to warn of."""


def recognise(file: File, layouts: Layouts, column_map: Mapping[str, str]) -> list[Match]:
    """The layouts of a file's flows, the best first. `column_map` has the last word."""
    try:
        if plain_name(file).startswith(_STILL_OPEN):
            raise UserError(f"{file}: Zeek's list of open connections, which conn.log repeats.")
        for layout in _of_flows(layouts) if b"  " in (top := file.head[:200]) else ():
            if (heading := options_of(layout).fixed_width) and re.search(heading.encode(), top):
                raise UserError(f"{file}: columns of fixed width, which cut values short. {layout.advice}")
        matches = layouts.recognise(file, "flows", column_map) or _in_a_stream(file, layouts)
    except UserError as error:
        raise NotFlows(str(error)) from error
    if not matches:
        raise _refusal(file, layouts, column_map)
    for field in (field for field in REQUIRED if field not in matches[0].columns):
        raise UserError(f"{file}: the layout '{matches[0].layout.name}' finds no {field} in it.")
    absent = [field for field in column_map if field not in matches[0].mapped and field not in LABELS]
    # One map serves source and target, of which one may be in a layout of its own.
    if column_map.keys() & REQUIRED and not matches[0].mapped.keys() & REQUIRED:
        return recognise(file, layouts, {field: column_map[field] for field in LABELS if field in column_map})
    for field in absent:
        raise UserError(f"{file}: {_no_such_column(field, column_map[field], matches[0].records)}")
    return matches


def _in_a_stream(file: File, layouts: Layouts) -> list[Match]:
    """A tool's stream of all its records may begin with none that is a flow."""
    for view, sample, envelopes in (
        views_of(open_records(file), layouts.envelopes) if is_json(file.head) else ()
    ):
        for layout in _of_flows(layouts):
            for name in set(options_of(layout).stream) & set(view.names):
                if not all(record.get(name, "") in plain_name(file) for record in sample):  # as dns.log is
                    columns = {field: one.names[0] for field, one in layout.fields.items()}
                    return [Match(view, layout, envelopes, columns=columns)]
    return []


def _refusal(file: File, layouts: Layouts, column_map: Mapping[str, str]) -> NotFlows:
    family, what = layouts.describe(file)
    if not family and (kind := re.search(rb"#path\W(\w+)", file.head[:4096])):
        family, what = "zeek", f"Zeek {kind[1].decode()} log"
    if family:
        error = NotFlows(f"{file}: {what}, which is no flow log.")
        error.is_known = True
        return error
    if "with the fields" not in what:
        return NotFlows(f"{file}: {what}.")
    return NotFlows(f"{file}: {what}. {_advice(open_records(file), layouts, column_map)}".rstrip())


def _advice(records: Records, layouts: Layouts, column_map: Mapping[str, str]) -> str:
    if not records.names:
        return "JSON must be an array, or have one whole object a line, as jq -c . writes it."
    for layout in _of_flows(layouts):
        if layout.has and layout.shows_in(records) and not list(layout.accepted(records, records.sample())):
            return f"It has the columns of {layout.name}, but its first records are no flows. {layout.advice}"
    for field in (
        field for field in REQUIRED if field in column_map and not records.named(column_map[field])
    ):
        return "N" + _no_such_column(field, column_map[field], records)[1:]
    missing = [field for field in REQUIRED if field not in column_map and not records.named(field)]
    guesses = (next(filter(None, map(records.named, usual_names()[field])), "NAME") for field in missing)
    example = ",".join(f"column_map.{field}={guess}" for field, guess in zip(missing, guesses, strict=True))
    return f"If these are flows, name the columns, as in {example}." * bool(missing)


def _of_flows(layouts: Layouts) -> list[Layout]:
    return [layout for layout in layouts.layouts if layout.family == "flows"]


def _no_such_column(field: str, name: str, records: Records) -> str:
    return (
        f"no column is called '{name}' (column_map.{field}). {suggest(name, records.names[:NAMES_OFFERED])}"
    )
