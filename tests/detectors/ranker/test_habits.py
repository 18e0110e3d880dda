import numpy as np
import polars as pl
import pytest

from crosshunt.detectors.ranker.habits import surprise
from crosshunt.records.behaviours import Behaviours


def test_a_new_endpoint_is_a_surprise_only_where_new_endpoints_are_unusual():
    runs = (
        [("browser", f"site{n}") for n in range(50)] + [("updater", "vendor")] * 49 + [("updater", "site99")]
    )
    cells = [
        (at, view, name)
        for at, run in enumerate(runs)
        for view, name in zip(("exec", "netflow"), run, strict=True)
    ]
    pairs = pl.DataFrame(cells, schema=["process", "view", "name"], orient="row")
    target = Behaviours.from_pairs(pl.DataFrame({"process_id": range(100)}), pairs)
    by_process = surprise(target)[target.row_of]
    assert by_process[:99].max() < 0.05
    # One of the updater's 50 runs is this rare, as are 51 of all 100 processes.
    assert by_process[99] == pytest.approx(np.log(51 / 1.51))
