import polars as pl
import pytest

from crosshunt.records.behaviours import Behaviours
from crosshunt.records.labels import SCHEMA, attach

GUID = "{dc603ac1-7848-b0b0-656b-fed8d3f72ecc}"


def verdict_on(process_id, *later):
    """What an attack verdict on this id's earlier behaviour says of the behaviour that the id has now."""
    pairs = pl.DataFrame({"process": [0], "view": "exec", "name": "browser"})
    target = Behaviours.from_pairs(pl.DataFrame({"process_id": [process_id]}), pairs)
    now = target.behaviour_ids[0]
    rows = [(process_id, "b0", True), *((process_id, now, attack) for attack in later)]
    return (
        attach(pl.DataFrame(rows, SCHEMA, orient="row"), target).filter(behaviour_id=now)["attack"].to_list()
    )


@pytest.mark.parametrize("process_id", [GUID, "ws1:4008:20250303T100000.000"])
def test_an_attack_follows_its_process_unless_the_new_behaviour_was_judged(process_id):
    assert verdict_on(process_id) == [True]
    assert verdict_on(process_id, False) == [False]


@pytest.mark.parametrize("process_id", ["4008", "workstation-01:4008", "a-long-file-name.csv#0"])
def test_an_attack_does_not_follow_an_id_that_is_reused(process_id):
    assert verdict_on(process_id) == []
