import numpy as np
import polars as pl
from scipy.stats import rankdata

from crosshunt.records.behaviours import Behaviours
from crosshunt.simulate.hosts import simulate_host


def build(rows):
    pairs = [(at, view, name) for at, row in enumerate(rows.values()) for view, name in row]
    frame = pl.DataFrame(pairs, schema=["process", "view", "name"], orient="row")
    return Behaviours.from_pairs(pl.DataFrame({"process_id": list(rows)}), frame)


def test_a_behaviour_keeps_its_id_in_any_log():
    row = [("exec", "sh"), ("event", "EVENT_READ")]
    alone, among = build({"a": row}), build({"b": [("exec", "ls"), ("parent", "sh")], "c": row[::-1] * 2})
    # Users' verdict files hold these ids, so the value itself is part of the stored format.
    assert alone.behaviour_ids[0] == among.behaviour_ids[int(among.row_of[1])] == "bdbe60a95b691356c"


def test_columns_align_by_view_and_name():
    one = build({"a": [("exec", "sh"), ("parent", "cron")]})
    other = pl.DataFrame({"view": ["parent", "exec", "exec"], "name": ["sh", "ls", "sh"]})
    assert one.aligned(other).toarray().tolist() == [[0, 0, 1]]


def test_ties_share_the_lowest_rank():
    host, _ = simulate_host(0, 300)
    scores = np.random.default_rng(0).integers(0, 9, len(host)).astype(float)
    ranking = host.per_process(pl.DataFrame({"score": scores}))
    assert ranking["rank"].to_list() == rankdata(-ranking["score"].to_numpy(), "min").tolist()
    assert ranking["rank"].is_sorted()
    assert dict(ranking.select("process_id", "score").rows()) == dict(
        zip(host.processes["process_id"], scores[host.row_of], strict=True)
    )


def test_dropping_a_view_merges_behaviours():
    both = build({"a": [("exec", "sh"), ("netflow", "80")], "b": [("exec", "sh")], "c": [("netflow", "80")]})
    assert sorted(both.only(["exec"]).counts) == [1, 2]
    assert both.take(np.array([1])).attributes.rows() == [("exec", "sh")]


def of(cells):
    pairs = pl.DataFrame(cells, schema=["process", "view", "name"], orient="row")
    return Behaviours.from_pairs(pl.DataFrame({"process_id": sorted(map(str, set(pairs["process"])))}), pairs)


def test_notable_acts_split_a_behaviour_but_leave_its_plain_id():
    plain = [(process, view, name) for process in (0, 1) for view, name in (("exec", "a"), ("parent", "b"))]
    before, after = of(plain), of([*plain, (1, "act", "READ_PROCESS lsass.exe")])
    assert (after.behaviour_ids.gather(after.row_of) == before.behaviour_ids[0]).to_list() == [True, False]
    assert after.plain_ids.to_list() == [before.behaviour_ids[0]] * 2


def test_keys_align_a_matrix_as_names_do():
    one, other = of([(0, "exec", "a"), (1, "exec", "b")]), of([(0, "exec", "b"), (0, "event", "a")])
    assert (
        one.aligned(other.attribute_keys).toarray().tolist()
        == one.aligned(other.attributes).toarray().tolist()
    )
    assert one.aligned(other.attribute_keys).sum() == 1
    assert one.aligned(other.attribute_keys[:0]).shape == (2, 0)
