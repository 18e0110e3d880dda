"""The search, and what the study lets each method see."""

from dataclasses import replace

import numpy as np
import pytest

from crosshunt.detectors.transvae.splits import split
from crosshunt.evaluation.transvae_study import study as transvae_study
from crosshunt.evaluation.transvae_study.search import search
from crosshunt.evaluation.transvae_study.study import TransVaeStudy, results, summary, tasks_of
from crosshunt.networks.training import Diverged
from crosshunt.readers.tables import read_table
from crosshunt.records.table import Labels
from crosshunt.simulate.tables import simulate_table

RANGES = {"x": list(range(8)), "y": list(range(8))}


@pytest.fixture
def task():
    return next(tasks_of("made up", *simulate_table(300), seed=0))


def small_study(folder, **options):
    return TransVaeStudy(
        folder, **{"changes": {"epochs": 1}, "seeds": 2, "trials": 2, "widest": 16, "device": "cpu"} | options
    )


def named(study, name):
    return next(method for method in study.methods if method.name == name)


def test_a_stopped_search_goes_on_to_the_same_trials_and_repeats_none(tmp_path):
    measured = []

    def measure(choices):
        if len(measured) == 8 and not (tmp_path / "whole").exists():
            raise KeyboardInterrupt
        measured.extend(choices)
        return [-abs(choice["x"] - 6) for choice in choices]

    def run(name):
        return search(RANGES, lambda choice: choice["y"] % 2 == 0, measure, 12, 0, tmp_path / name)

    with pytest.raises(KeyboardInterrupt):
        run("stopped")
    whole = run("whole")
    assert run("stopped") == whole
    assert len(measured) == 24
    assert len(whole) == 12 and all(choice["y"] % 2 == 0 for choice, _ in whole)


def test_the_search_learns_from_its_trials(tmp_path):
    trials = search(RANGES, bool, lambda choices: [c["x"] + c["y"] for c in choices], 40, 0, tmp_path / "j")
    assert np.mean([value for _, value in trials[20:]]) > 8.5  # choosing at random gives 7


def test_no_test_label_reaches_the_search(tmp_path, task):
    study = small_study(tmp_path)
    flipped = task.rows.attack.copy()
    flipped[np.concatenate([split(task.fold, number)[2] for number in range(5)])] ^= 1
    changed = replace(task, rows=task.rows._replace(attack=flipped))
    first, second = (study.measure(named(study, "Boosted trees"), own) for own in (task, changed))
    assert first["trials"] == second["trials"]
    assert first["scores"] != second["scores"]


def test_finished_work_is_not_repeated_unless_a_setting_changes(tmp_path, task, monkeypatch):
    study = small_study(tmp_path)
    first = study.measure(named(study, "DNN"), task)
    monkeypatch.setattr(transvae_study, "fit", lambda *_: 1 / 0)
    assert study.measure(named(study, "DNN"), task)["scores"] == first["scores"]
    for options in ({"seed": 1}, {"seeds": 3}, {"changes": {"epochs": 2}}):
        other = small_study(tmp_path, **options)
        with pytest.raises(ZeroDivisionError):
            other.measure(named(other, "DNN"), task)


def test_a_method_that_diverges_is_reported_and_the_study_goes_on(tmp_path, task, monkeypatch):
    def fit(fits, device, real=transvae_study.fit):
        if fits[0][0].name == "DF-TransVAE, searched":
            raise Diverged("no longer finite")
        return real(fits, device)

    monkeypatch.setattr(transvae_study, "fit", fit)
    found = small_study(tmp_path).run([task], ["search"])
    assert summary(found)["figures"].tolist() == ["measured", "diverged"]
    assert set(results(found)["method"]) == {"DF-TransVAE"}


def test_the_papers_figures_are_quoted_for_its_data_alone_and_never_as_results(tmp_path, task):
    found = small_study(tmp_path).run([task, replace(task, name="theirs", layout="ugransome")], [])
    quoted = summary(found).query("figures == 'quoted'")
    assert set(quoted["task"]) == {"theirs"}
    assert "SS-DeepCAE" in set(quoted["method"]) - set(results(found)["method"])


def test_the_ablations_have_the_parts_ticked_in_table_4(tmp_path):
    ticks = ["-TVAC", "STV-C", "STVA-", "-TV-C", "STV--", "-TVA-", "--V-C", "-T--C", "STVAC"]

    def parts(design):
        both = design.transformer and design.vae
        used = both and design.splice, design.transformer, design.vae, both and design.query != "none"
        return "".join(
            letter if on else "-"
            for letter, on in zip("STVAC", [*used, design.residual_classifier], strict=True)
        )

    assert [parts(m.design) for m in small_study(tmp_path).methods if m.part == "ablations"] == ticks


def test_only_a_table_of_repeats_gets_a_second_split():
    table, labels = simulate_table(800)
    assert [task.name for task in tasks_of("t", table, labels, 0)] == ["t"]
    again = np.tile(np.arange(800), 10)
    tasks = tasks_of("t", table.take(again), Labels.from_attack(labels.attack[again]), 0)
    assert [(task.name, np.ptp(task.fold.reshape(10, 800), axis=0).any()) for task in tasks] == [
        ("t", True),
        ("t-apart", False),
    ]


def test_the_default_is_level_with_lightgbm_on_the_intrusion_set(tmp_path, shared):
    (task,) = tasks_of("intrusion", *read_table(shared / "tables" / "cybersecurity-intrusion"), seed=0)
    study = TransVaeStudy(tmp_path, seeds=1)
    ours, trees = (
        study.measure(named(study, n), task)["scores"][0] for n in ("DF-TransVAE", "LightGBM, untuned")
    )
    assert ours["f1"] > trees["f1"] - 0.01
    assert ours["auc"] > trees["auc"] - 0.02  # one split's AUC is noisy
