"""A host's processes from a path, whether it holds ADAPT's matrices or event logs."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from crosshunt.errors import UserError
from crosshunt.readers.adapt import read_adapt, view_of
from crosshunt.readers.labels import is_label_file
from crosshunt.readers.text.files import open_files
from crosshunt.records.behaviours import Behaviours


def read_hosts(path: str | Path, views: Collection[str] | None = None, **log_options: Any) -> Behaviours:
    """Read a file or a folder, keeping `views` if given. `log_options` are those of `read_host_logs`."""
    files = open_files(path, log_options.get("encoding"))
    matrices = [file for file in files if view_of(file)]
    if not matrices:
        from crosshunt.readers.hostlogs import read_host_logs

        return keep_views(read_host_logs(path, files=files, **log_options), views, str(path))
    if len(folders := sorted({str(Path(str(file)).parent) for file in matrices})) > 1:
        raise UserError(
            f"{path}: holds the matrices of several systems. Name one of them: {', '.join(folders[:8])}."
        )
    if log_options.get("since") or log_options.get("until"):
        raise UserError(f"{path}: matrices hold no times, so since and until cannot cut them.")
    behaviours = read_adapt(matrices)
    if others := [file.name for file in files if not view_of(file) and not is_label_file(file)]:
        notice = f"These files are neither matrices nor labels, and were not read: {', '.join(others[:8])}."
        behaviours = replace(behaviours, notices=[*behaviours.notices, notice])
    return keep_views(behaviours, views, str(path))


def keep_views(behaviours: Behaviours, views: Collection[str] | None, place: str) -> Behaviours:
    """`behaviours` through those of `views` that it has."""
    if views is None:
        return behaviours
    if not set(views) & set(behaviours.views):
        raise UserError(f"{place}: has none of views={'+'.join(views)}. It has {'+'.join(behaviours.views)}.")
    return behaviours.only(views)
