import random
from base64 import b64encode

import pytest
import yaml

from benchmarks import sqlite_sigma
from benchmarks.quality.rules import regression


def coded(text, encoding="ascii"):
    return b64encode(text.encode(encoding)).decode()


SHIFTED = [coded(f"{lead}secret plan") for lead in ("", "a", "ab")]
# A modifier and its value, values that it matches, and values that it does not.
CASES = {
    "plain": ("", "abc", ["ABC"], ["abcd", "zabc"]),
    "wildcards": ("", "a?c*z", ["a-cz", "Abc\n..Z"], ["acz", "abczy"]),
    "escapes": ("", r"a\*b\\*c\d", [r"a*b\-c\d"], [r"a-b\-c\d"]),
    "short": ("contains", "a", ["bAb"], ["b"]),
    "symbol": ("contains", ["\U0001f600", "é"], ["a\U0001f600", "CAFÉ"], ["cafe"]),
    "startswith": ("startswith", "abc", ["abcd"], ["zabc"]),
    "endswith": ("endswith", ["abc", "z"], ["zabc", "Z"], ["abcd"]),
    "all": ("contains|all", ["abc", "def"], ["def abc"], ["abc"]),
    "cased": ("contains|cased", "aBc", ["zaBc"], ["zabc"]),
    "windash": ("contains|windash", " -a -b", ["x /a -b", "x \u2013a \u2015b"], ["x +a -b"]),
    "re": ("re", r"^a\d{2}<$", ["a12<"], ["A12<", "a1<"]),
    "re i": ("re|i", "^a.c$", ["AbC"], ["a\nc"]),
    "re m": ("re|m", "^b$", ["a\nb"], ["ab"]),
    "re s": ("re|s", "a.c", ["a\nc"], ["ac"]),
    "base64": ("base64|contains", "secret", ["x" + coded("secret")], ["secret"]),
    "base64offset": ("base64offset|contains", "secret", SHIFTED, [coded("sacred plan")]),
    "wide": ("wide|base64offset|contains", "secret", [coded("a secret", "utf-16-le")], SHIFTED),
    "utf16le": ("utf16le|base64", "secret", [coded("secret", "utf-16-le")], [coded("secret")]),
    "utf16be": ("utf16be|base64", "secret", [coded("secret", "utf-16-be")], [coded("secret", "utf-16-le")]),
    "utf16": ("utf16|base64", "secret", [coded("\ufeffsecret", "utf-16-le")], [coded("secret", "utf-16-le")]),
    "number": ("", 16, [16, "16", "0x10"], [160, "x"]),
    "boolean": ("", True, [True, "true"], [False]),
    "lt": ("lt", 10, [9, "0x9"], [10, "many", None]),
    "lte": ("lte", 10, [10], [11]),
    "gt": ("gt", 9.5, [10], [9]),
    "gte": ("gte", 10, ["10"], [9]),
    "neq": ("neq", "abc", ["abd"], ["ABC", None]),
    "cidr": ("cidr", ["10.0.0.0/9", "fe80::/10"], ["10.127.0.1", "FE80::1"], ["10.128.0.1", "ten"]),
    "exists": ("exists", True, ["a"], [None]),
    "absent": ("exists", False, [None], ["a"]),
    "null": ("", None, [None], ["a", ""]),
    "empty": ("", "", [""], ["a", None]),
    "fieldref": ("fieldref", "Other", ["SAME"], ["same thing", None]),
    "fieldref part": ("fieldref|endswith", "Other", ["the same"], ["same thing"]),
    "fieldref within": ("fieldref|contains", "Other", ["the same thing"], ["sam"]),
    "expand": ("expand", "%admins%", ["ann", "bob"], ["eve"]),
    "hour": ("hour", 3, ["2024-01-05T03:10:00Z"], ["2024-01-03 04:03:00"]),
    "minute": ("minute|gte", 30, ["2024-01-05 03:30:00"], ["2024-01-05 03:29:59"]),
    "day": ("day", 5, ["2024-01-05 03:30:00"], ["2024-05-01 05:05:00"]),
    "week": ("week", 2, ["2024-01-08 03:30:00"], ["2024-01-07 03:30:00"]),
    "month": ("month", 5, ["2024-05-01 03:30:00"], ["2024-01-05 03:30:00"]),
    "year": ("year|lt", 2024, ["2023-05-01 03:30:00"], ["2024-01-05 03:30:00"]),
}


@pytest.fixture(scope="module")
def modified(make, scan):
    rules, events = [{"vars": {"admins": ["ann", "bob"]}}], []
    for name, (modifiers, value, hits, misses) in CASES.items():
        rules.append(make.rule(name, selection={"Case": name, f"Value|{modifiers}".strip("|"): value}))
        for given in hits + misses:
            events.append(make.sysmon(1, len(events), Case=name, Value=given, Other="same"))
    return events, scan(events, rules).fired


@pytest.mark.parametrize("name", CASES)
def test_each_modifier_follows_the_specification(modified, name):
    events, fired = modified
    assert [events[record]["Value"] for record in fired[name]] == CASES[name][2]


def test_random_rules_match_what_they_do_in_sqlite(make, scan):
    draw, fields = random.Random(0), ["First", "Second", "Third"]

    def text(letters, longest):
        return "".join(draw.choices(letters, k=draw.randint(1, longest)))

    def selection():
        modifiers = ["", "|contains", "|startswith", "|endswith", "|contains|all", "|contains|windash"]
        return {
            field + draw.choice(modifiers): [text("aabbZ -*?", 4) for _ in range(draw.randint(1, 3))]
            for field in draw.sample(fields, draw.randint(1, 2))
        }

    conditions = [
        "a1",
        "a1 and not b",
        "a1 or a2 and b",
        "1 of a* and not (a1 and b)",
        "all of a*",
        "1 of them",
    ]
    rules = [
        make.rule(f"r{number}", draw.choice(conditions), a1=selection(), a2=selection(), b=selection())
        | {"id": f"00000000-0000-4000-8000-{number:012}"}
        for number in range(150)
    ]
    events = [
        make.sysmon(1, pid, **{field: text("aAbz -/", 7) for field in fields if draw.random() < 0.9})
        for pid in range(300)
    ]
    expected = sqlite_sigma.matches(events, sqlite_sigma.queries(yaml.dump(rule).encode() for rule in rules))
    assert 1000 < len(expected) < len(rules) * len(events) / 2
    assert set(scan(events, rules).detections()["rule_id", "record"].rows()) == expected


def test_keywords_are_sought_in_values_and_not_in_names(make, scan):
    events = [make.windows("Application", 1, Text=text) for text in (r"ran C:\Evil\x.exe", "Evil", "good")]
    source = {"product": "windows", "service": "application"}
    keywords = {"path": [r"\evil\x.EXE"], "name": ["Hostname"], "all": {"|all": ["ran", "evil"]}}
    rules = [make.rule(name, source=source, selection=words) for name, words in keywords.items()]
    assert scan(events, rules).fired == {"path": [0], "name": [], "all": [0]}


def test_patterns_that_would_hang_a_backtracking_engine_finish(make, scan):
    patterns = {"nested": {"CommandLine|re": "^(a+)+$"}, "stars": {"CommandLine": "*a" * 40 + "*b"}}
    patterns["dashes"] = {"CommandLine|contains|windash": " -a" * 40}
    events = [make.sysmon(1, 1, CommandLine="a" * 30_000 + "!"), make.sysmon(1, 2, CommandLine="aaa")]
    run = scan(events, [make.rule(name, selection=pattern) for name, pattern in patterns.items()])
    assert run.fired == {"nested": [1], "stars": [], "dashes": []}
    assert set(run.status.values()) == {"ran"}


def test_a_long_value_is_shown_where_it_matched(make, scan):
    rules = [make.rule("r", selection={"Image|endswith": "tool.exe", "CommandLine|contains": "needle"})]
    run = scan([make.sysmon(1, 1, CommandLine="x" * 5000 + " NEEDLE " + "y" * 5000)], rules)
    image, command = run.behaviours.matches.filter(title="r")["fields"].item().splitlines()
    assert image == r"Image: C:\Windows\System32\tool.exe"
    assert " NEEDLE " in command and len(command) < 400


@pytest.mark.parametrize("suffix", [".evtx", ".json"])
def test_each_of_sigmahqs_samples_fires_its_rule(shared, tmp_path_factory, suffix):
    sigma, cache_dir = shared / "sigma", tmp_path_factory.getbasetemp() / "sigmahq"
    counts = regression(sigma / "regression.zip", sigma / "rules.zip", cache_dir, suffix)
    assert len(counts) == 202
    assert [sample for sample, (found, least) in counts.items() if found < least] == []
