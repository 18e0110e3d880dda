import numpy as np
import polars as pl
import pytest

from crosshunt.explain.findings import explain
from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.simulate.hostlogs import write_sysmon


@pytest.fixture(scope="package")
def hunt(tmp_path_factory):
    """A simulated office and its findings, scored so that the five attack processes come first, in order."""
    path = tmp_path_factory.mktemp("office") / "sysmon.json"
    attackers = write_sysmon(path, 300, hosts=2, attack=True)
    target = read_host_logs(path)
    lift = sum((5 - at) * target.count_among([one]) for at, one in enumerate(attackers)).astype(float)
    evidence = pl.DataFrame({"score": lift - 0.5, "rarity": lift, "lineage": np.full(len(target), -0.5)})
    return (
        target,
        explain(target, evidence, {"rarity": "it is rare", "lineage": "its parent is suspect"}, top=20),
        attackers,
    )
