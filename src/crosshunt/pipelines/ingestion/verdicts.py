"""Read a hunter's verdicts."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from kedro.pipeline import Node, Pipeline

from crosshunt.errors import UserError
from crosshunt.readers.text.files import VERDICTS_FILE

if TYPE_CHECKING:
    import polars as pl

    from crosshunt.records.behaviours import Behaviours

logger = logging.getLogger(__name__)


def read_verdicts(target: Behaviours, path: Path | None, data_dir: Path) -> pl.DataFrame:
    """Add the given verdicts to those kept in `data_dir`, and return them all, a row a behaviour."""
    from crosshunt.incidents.verdicts import recall, remember
    from crosshunt.readers.labels import read_labels
    from crosshunt.records.behaviours import id_key
    from crosshunt.records.labels import attach, settle

    kept = data_dir / VERDICTS_FILE
    if path is not None:
        given = attach(read_labels(path), target)
        unmatched = given.filter(given["behaviour_id"].is_null())["process_id"]
        earlier = id_key(recall(kept, target)["process_id"])
        lost = unmatched.filter(~id_key(unmatched).is_in(earlier.implode())).to_list()
        if lost and len(lost) == len(given):
            raise UserError(
                f"{path}: the target has none of these processes, such as '{lost[0]}'. "
                "Are they from other logs?"
            )
        if lost:
            logger.warning(
                "%s: the target lacks %d of these processes, such as %r.", path, len(lost), lost[0]
            )
        remember(kept, settle(given), target)
    return recall(kept, target)


def stage() -> Pipeline:
    """`verdicts`, from `target`."""
    inputs = ["target", "params:verdicts", "params:data_dir"]
    return Pipeline([Node(read_verdicts, inputs, "verdicts", name="read_verdicts")])
