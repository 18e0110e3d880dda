import random

import pytest

SECURITY = {"product": "windows", "service": "security"}


def correlation(name, kind, rules, condition=None, group_by=("Who",), **more):
    given = {"type": kind, "rules": rules, "group-by": list(group_by), "timespan": "1m"} | more
    return {
        "title": name,
        "name": name,
        "correlation": given | ({"condition": condition} if condition else {}),
    }


@pytest.fixture(scope="module")
def steps(make):
    return [make.rule(name, source=SECURITY, selection={"EventID": id}) for name, id in (("a", 1), ("b", 2))]


def test_counts_agree_with_a_plain_search_of_every_window(make, scan, steps):
    draw = random.Random(0)
    seconds = draw.sample(range(4000), 400)  # not in the order of time
    events = [make.windows("Security", 1, at, Who=draw.choice("xy"), N=draw.randint(1, 6)) for at in seconds]
    measures = {"event_count": (len, 5), "value_count": (lambda n: len(set(n)), 4), "value_sum": (sum, 18)}
    rules = [
        correlation(kind, kind, ["a"], {"gte": least} | ({"field": "N"} if "value" in kind else {}))
        for kind, (_, least) in measures.items()
    ]
    fired = scan(events, steps + rules).fired
    for kind, (measure, least) in measures.items():
        expected, told = [], set()
        for last in sorted(range(len(events)), key=seconds.__getitem__):
            window = {
                at
                for at, event in enumerate(events)
                if event["Who"] == events[last]["Who"] and 0 <= seconds[last] - seconds[at] <= 60
            }
            if measure([events[at]["N"] for at in window]) >= least and not window & told:
                expected.append(last)
                told |= window
        assert len(expected) > 10
        assert fired[kind] == sorted(expected)
    assert fired["a"] == []


def test_order_aliases_and_correlations_of_correlations(make, scan, steps):
    timeline = [(1, 0, "x"), (1, 5, "x"), (2, 30, "x"), (2, 0, "y"), (1, 30, "y"), (1, 0, "z"), (2, 61, "z")]
    events = [
        make.windows("Security", id, second, **{"Who": who, "From" if id == 1 else "To": who})
        for id, second, who in timeline
    ]
    rules = [
        correlation("burst, then b", "temporal_ordered", ["burst", "b"]),
        correlation("burst", "event_count", ["a"], {"gte": 2}),
        correlation("both", "temporal", ["a", "b"]),
        correlation("ordered", "temporal_ordered", ["a", "b"]),
        correlation(
            "aliased", "temporal", ["a", "b"], None, ["At"], aliases={"At": {"a": "From", "b": "To"}}
        ),
        correlation("alone", "temporal", ["a", "b"], "a and not b"),
        correlation("no field", "event_count", ["a"], {"gte": 1}, ["Unheard"]),
        correlation("no rule", "event_count", ["c"], {"gte": 1}),
    ]
    run = scan(events, steps + rules)
    assert {title: records for title, records in run.fired.items() if records} == {
        "burst, then b": [2],
        "both": [2, 4],
        "ordered": [2],
        "aliased": [2, 4],
        "alone": [5],
    }
    assert (run.status["no field"], run.status["no rule"]) == ("field absent", "not parsed")


def test_upper_limits_and_averages_read_whole_windows(make, scan, steps):
    sizes = [("x", 1), ("x", 2), ("x", 30), ("y", 5)]
    events = [make.windows("Security", 1, at, Who=who, N=size) for at, (who, size) in enumerate(sizes)]
    rules = [
        correlation("few", "event_count", ["a"], {"lt": 2}, generate=True),
        correlation("range", "event_count", ["a"], {"gte": 2, "lte": 3}),
        correlation("mean", "value_avg", ["a"], {"field": "N", "gt": 10}),
        correlation("median", "value_percentile", ["a"], {"field": "N", "percentile": 50, "gt": 4}),
    ]
    expected = {"a": [0, 1, 2, 3], "b": [], "few": [3], "range": [2], "mean": [2], "median": [3]}
    assert scan(events, steps + rules).fired == expected
