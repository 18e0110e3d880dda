import shutil
import subprocess
import sys

import pytest
import yaml

from crosshunt.errors import UserError
from crosshunt.rules import parsing
from crosshunt.rules.loading import COMPILED, builtin_rules, compile_builtin, load_rules

HEAD = "title: bad\nlogsource: {product: windows, category: process_creation}\ndetection:\n  "
BOMB = "".join(f"k{n}: &k{n} [{', '.join([f'*k{n - 1}' if n else 'x'] * 9)}]\n" for n in range(12))
BAD = {
    "syntax": "title: [unclosed",
    "list": "- not\n- a rule",
    "no detection": "title: bad",
    "no selection": HEAD + "condition: selection",
    "modifier": HEAD + "a: {Image|unheard: x}\n  condition: a",
    "regex": HEAD + "a: {Image|re: '(x'}\n  condition: a",
    "huge regex": HEAD + "a: {Image|re: '((a{1000}){1000}){1000}'}\n  condition: a",
    "placeholder": HEAD + "a: {Image|expand: '%unheard%'}\n  condition: a",
    "aggregation": HEAD + "a: {Image: x}\n  condition: a | count() > 2",
    "brackets": HEAD + "a: {Image: x}\n  condition: " + "(" * 500 + "a" + ")" * 500,
    "nesting": "title: " + "[" * 100_000,
    "aliases": BOMB + HEAD + "a: {Image: *k11}\n  condition: a",
    "python": "title: !!python/object/apply:os.getcwd []",
}


def given(path, cache_dir=None):
    return [rule for rule in load_rules(path, cache_dir) if not rule.builtin]


@pytest.fixture
def folder(make, tmp_path):
    (folder := tmp_path / "rules").mkdir()
    (folder / "good.yml").write_text(yaml.dump(make.rule("good", selection={"Image|endswith": "tool.exe"})))
    return folder


def test_a_bad_rule_spoils_only_itself(make, scan, folder):
    for name, text in BAD.items():
        (folder / f"{name}.yml").write_text(text)
    second = make.rule("second", selection={"ProcessId": 1})
    (folder / "two.yml").write_text(f"{BAD['syntax']}\n---\n{yaml.dump(second)}")
    run = scan([make.sysmon(1, 1)], folder)
    assert run.fired["good"] == run.fired["second"] == [0]
    unparsed = run.coverage().filter(status="not parsed")
    assert set(unparsed["file"]) == {f"{name}.yml" for name in [*BAD, "two"]}
    assert all(unparsed["reason"])
    assert f"{len(BAD) + 1} of {len(BAD) + 3} rules could not be parsed" in run.behaviours.notices[-1]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent", "cannot be read"), ("empty", "no .yml"), ("bad.yml", "no Sigma rule that can")],
)
def test_rules_of_which_none_can_run_are_refused(make, scan, tmp_path, name, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "bad.yml").write_text(BAD["regex"])
    with pytest.raises(UserError, match=cause):
        scan([make.sysmon(1, 1)], tmp_path / name)


def test_a_folder_a_zip_and_a_file_as_windows_saves_it_give_the_same_rules(folder, tmp_path):
    (saved := tmp_path / "good.yml").write_text((folder / "good.yml").read_text(), "utf-16", newline="\r\n")
    archive = shutil.make_archive(tmp_path / "rules", "zip", folder)
    shutil.copy(folder / "good.yml", folder / "same rule.YAML")
    assert len(given(folder)) == 1
    assert given(folder) == given(archive) == given(saved)


def test_a_filter_applies_to_the_rules_that_it_names(make, scan):
    def exception(rules, selection, category="process_creation"):
        named = {"rules": rules, "selection": selection, "condition": "not selection"}
        return {"title": f"filter of {category}", "logsource": {"category": category}, "filter": named}

    rules = [make.rule(name, selection={"Image|endswith": "tool.exe"}) for name in ("a", "b")]
    rules += [exception(["a"], {"User": "ann"}), exception("any", {"User": "bob"})]
    rules += [exception("any", {"User": "eve"}, "file_event")]
    events = [make.sysmon(1, pid, User=user) for pid, user in enumerate(["ann", "bob", "eve"])]
    assert scan(events, rules).fired == {"a": [2], "b": [0, 2]}


def test_the_cache_serves_until_a_rule_changes_or_it_is_damaged(folder, tmp_path, monkeypatch):
    compiled, cache = [], tmp_path / "cache"
    compile_rules = parsing.compile_rules
    monkeypatch.setattr(parsing, "compile_rules", lambda files: compiled.append(1) or compile_rules(files))
    first = given(folder, cache)
    assert (given(folder, cache), len(compiled)) == (first, 1)
    next(cache.iterdir()).write_text("[{")
    assert (given(folder, cache), len(compiled)) == (first, 2)
    (folder / "good.yml").write_text((folder / "good.yml").read_text().replace("tool", "toy"))
    assert given(folder, cache) != first


def test_own_and_cached_rules_load_without_pysigma(folder, tmp_path):
    given(folder, tmp_path)
    code = (
        "import sys, crosshunt.rules.reading as r; r.load_rules(*sys.argv[1:]); exit('sigma' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, folder, tmp_path], check=True)


def test_own_rules_are_compiled_from_their_files_and_all_run():
    assert COMPILED.read_bytes() == compile_builtin(), "run python -m crosshunt.rules"
    rules = builtin_rules()
    assert len({rule.id for rule in rules}) == len(rules)
    assert [rule.title for rule in (*rules, *load_rules()) if rule.fault] == []
