"""The job protocol_study, as a researcher uses it."""

import json
import re
import shutil
import sys
from pathlib import Path
from uuid import uuid4

import polars as pl
import pytest

from crosshunt.detectors.study.registry import find_detector
from crosshunt.evaluation.protocols import portraits
from crosshunt.evaluation.protocols import study as study_module
from crosshunt.records.labels import as_attacks
from crosshunt.reports.frame import Table
from crosshunt.reports.latex import to_latex
from crosshunt.simulate.hosts import simulate_host, write_adapt

PLUG_INS = """
import os
import numpy as np

CALLS = []

class Size:
    uses_source_labels = False
    def fit(self, source, source_labels, target):
        assert source_labels is None
        CALLS.append("fit")
    def score(self, target):
        return np.asarray(target).sum(axis=1)

class Memory:
    '''Perfect on the behaviours whose labels it saw, and blind otherwise.'''
    embedded = False
    def fit(self, source, source_labels, target):
        self.known = source.behaviours.ids[source_labels > 0]
        CALLS.append((set(source.behaviours.ids), source_labels.sum(), set(target.behaviours.ids)))
    def score(self, target):
        return np.isin(target.behaviours.ids, self.known)

class Light(Size):
    embedded = False

class Raises(Light):
    def fit(self, source, source_labels, target):
        target.matrix.data[:] = 0
        target.counts[:] = 0
        raise RuntimeError("<b>out of ideas</b>")

class Short(Light):
    def score(self, target):
        return [1.0]

class Dies(Light):
    def fit(self, source, source_labels, target):
        if target is not source:
            os._exit(1)
"""


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Two systems. The source of the second has no netflow view."""
    root = tmp_path_factory.mktemp("systems")
    for seed, place in enumerate(["old/a", "new/a", "old/b", "new/b"]):
        host, labels = simulate_host(seed, 200)
        if place == "new/a":  # attacks that look ordinary, so that no method is perfect and variants differ
            labels = pl.concat([labels, as_attacks(host.processes["process_id"][:50:10])])
        write_adapt(host, labels, root / place)
    (root / "old/b/ProcessNetflow.csv").unlink()
    return {"source": root / "old", "target": root / "new"}


@pytest.fixture
def plug_ins(tmp_path, monkeypatch):
    """The name of a new module of plug-ins."""
    name = f"plug_{uuid4().hex}"
    (tmp_path / f"{name}.py").write_text(PLUG_INS)
    monkeypatch.syspath_prepend(tmp_path)
    return name


@pytest.fixture
def study(run_job, folders):
    def study(**parameters):
        quick = {"views": "all", "scenarios": "1+2", "workers": 0}
        run = run_job("protocol_study", **folders | quick | parameters)
        return run if parameters.get("fails") else (run, pl.read_csv(run.path("results.csv")))

    return study


@pytest.fixture(scope="module")
def whole(run_job, folders):
    """Every detector on one system, with a synthetic scenario. PCA stands in for UMAP, which is slow."""

    def project(vectors, method, seed, real=portraits.project):
        return real(vectors, "pca" if method == "umap" else method, seed)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(portraits, "project", project)
        return run_job("protocol_study", **folders, systems="a", views="all", scenarios="1+2+6", workers=0)


def test_every_detector_runs_under_every_protocol(whole):
    results = pl.read_csv(whole.path("results.csv"))
    assert len(results) == 11 * (1 + 3 + 3)
    assert results.drop_nulls("skipped_reason").select("detector", "protocol").unique().rows() == [
        ("default", "P2")
    ]
    assert results.filter(pl.col("skipped_reason").is_null())["ndcg"].is_between(0, 1 + 1e-9).all()
    marked = set(results.filter("uses_source_labels").select("detector", "protocol").rows())
    tuned = {(name, "P2") for name in ("iforest", "ocsvm", "lof", "knn", "dbscan")}
    assert marked == tuned | {(name, f"P{each}") for name in ("devnet", "default") for each in range(4)}
    assert json.loads(whole.path("metrics.json").read_text())["ndcg"] == pytest.approx(
        results.filter(protocol="P3", scenario=2)["ndcg"].max()
    )
    assert pl.read_csv(whole.path("fidelity.csv"))["class"].to_list() == ["benign", "attack"]


def test_the_ablations_whole_methods_are_the_grids(whole):
    ablation, results = (pl.read_csv(whole.path(f"{name}.csv")) for name in ("ablation", "results"))
    assert ablation["ndcg"].null_count() == 0
    for name in ("aae", "default"):
        own = ablation.filter(detector=name)
        assert (
            own.filter(variant="whole")["ndcg"].item()
            == results.filter(detector=name, protocol="P3", scenario=2)["ndcg"].item()
        )
        assert own.select("ndcg", "auc").n_unique() > 1


def test_the_default_detector_is_the_main_job(whole, run_job, folders):
    job = run_job("transfer_p3", **{side: path / "a" for side, path in folders.items()})
    cell = pl.read_csv(whole.path("results.csv")).filter(detector="default", protocol="P3", scenario=2)
    assert cell["ndcg"].item() == pytest.approx(json.loads(job.path("metrics.json").read_text())["ndcg"])


def test_the_page_draws_every_figure(whole, browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)
    page.goto(whole.path("report.html").as_uri())
    page.wait_for_selector("body[data-drawn]", timeout=120_000)
    assert page.locator(".figure .main-svg").count() >= page.locator(".figure").count() == 16
    assert not errors


def test_the_targets_labels_change_no_training(study, folders, plug_ins, tmp_path):
    other = shutil.copytree(folders["target"], tmp_path / "other")
    lines = (other / "a/truth.csv").read_text().splitlines()
    (other / "a/truth.csv").write_text("\n".join(lines[:3]))
    seen = []
    for target in (folders["target"], other):
        study(detectors=f"{plug_ins}:Memory", systems="a", target=target)
        seen.append(sys.modules[plug_ins].CALLS[:])
        sys.modules[plug_ins].CALLS.clear()
    assert seen[0] == seen[1] != []


def test_labels_are_out_of_fold_under_p0(study, plug_ins):
    _, results = study(detectors=f"{plug_ins}:Memory", scenarios=1)
    assert results.select("auc", "uses_source_labels").unique().rows() == [(0.5, True)]


def test_a_cell_that_cannot_run_gives_its_reason(study):
    _, results = study(detectors="avf", views="netflow+event", seeds=2)
    assert len(results) == 2 * 2 * 4 * 2
    assert results.drop_nulls("skipped_reason").select(
        "system", "view", "ndcg", "skipped_reason"
    ).unique().rows() == [("b", "netflow", None, "the source has no netflow view")]


def test_a_failing_detector_spoils_its_own_cells_alone(study, plug_ins):
    names = "+".join(f"{plug_ins}:{name}" for name in ("Raises", "Dies", "Short", "Light"))
    run, results = study(detectors=f"{names}+avf", systems="a", workers=2)
    reasons = dict(
        results.group_by(pl.col("detector").str.split(":").list.last()).agg("skipped_reason").rows()
    )
    assert reasons["Raises"] == ["failed: RuntimeError: <b>out of ideas</b>"] * 4
    assert [reason and "died" in reason for reason in reasons["Dies"]] == [None, None, True, True]
    assert all("one number for each" in reason for reason in reasons["Short"])
    alone = study(detectors=f"{plug_ins}:Light+avf", systems="a")[1]
    assert (
        results.filter(pl.col("detector").is_in(alone["detector"].implode()))
        .drop("skipped_reason")
        .equals(alone.drop("skipped_reason"))
    )
    assert "<b>out of ideas" not in run.path("report.html").read_text()


def test_a_study_resumes_and_never_reuses_what_changed(study, folders, plug_ins, tmp_path, monkeypatch):
    find_detector(f"{plug_ins}:Light")
    calls, data_dir = sys.modules[plug_ins].CALLS, tmp_path / "data"

    def fits(**changes):
        calls.clear()
        study(**{"detectors": f"{plug_ins}:Light", "systems": "a", "data_dir": data_dir} | changes)
        return len(calls)

    assert (fits(), fits()) == (4, 0)
    lost, damaged, *_ = (data_dir / "07_model_output/protocol_study/cells").iterdir()
    lost.unlink()
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert (fits(), fits(seeds=2), fits(preset="paper")) == (2, 4, 4)
    for name in ("truth.csv", "ProcessEvent.csv"):
        target = shutil.copytree(folders["target"], tmp_path / name)
        (target / "a" / name).write_text(
            "\n".join((target / "a" / name).read_text().splitlines()[:-1]) + "\n"
        )
        assert fits(target=target) >= 3
    (tmp_path / f"{plug_ins}.py").write_text(PLUG_INS + "# edited")
    assert fits() == 4
    monkeypatch.setattr(study_module, "installation", lambda: "a later crosshunt")
    assert fits() == 4


def test_the_manuals_plug_ins_run_from_the_current_folder(run_job, folders, tmp_path, monkeypatch):
    pytest.importorskip("pyod")
    manual = (Path(__file__).parents[2] / "docs/protocol-study.md").read_text()
    (tmp_path / "from_the_manual.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", manual, re.S)[:2])
    )
    monkeypatch.setattr(Path, "cwd", lambda: tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    detectors = "from_the_manual:FromTheMean+from_the_manual:Histograms+pyod.models.ecod:ECOD"
    sides = {side: path / "a" for side, path in folders.items()}
    run = run_job("protocol_study", **sides, detectors=detectors, views="event", scenarios="1+2", workers=0)
    results = pl.read_csv(run.path("results.csv"))
    assert (len(results), results["ndcg"].null_count()) == (12, 0)
    assert results["tuned"].drop_nulls().item().startswith("n_bins=")


def test_avf_on_android_matches_an_independent_measure(study, shared):
    sides = {"source": shared / "adapt/pandex", "target": shared / "adapt/bovia"}
    _, results = study(**sides, systems="clearscope", detectors="avf")
    assert results["ndcg"].round(2).to_list() == [0.84, 0.42, 0.42, 0.42]


def test_a_target_without_truth_still_reports(study, folders, tmp_path):
    target = shutil.copytree(folders["target"], tmp_path / "new", ignore=shutil.ignore_patterns("truth.csv"))
    run, results = study(target=target, scenarios="2+4")
    assert results["skipped_reason"].unique().to_list() == [
        "none of the target's processes is a known attack"
    ]
    assert "0 of 132 cells ran" in run.stdout


def test_without_umap_the_study_says_what_it_left_out(study, monkeypatch):
    monkeypatch.setitem(sys.modules, "umap", None)
    run, results = study(detectors="aae", systems="a", scenarios=2, ablation=False)
    assert "The umap figures are left out" in run.stdout
    assert results["ndcg"].null_count() == 0


def test_with_no_path_the_systems_are_simulated(run_job):
    run = run_job("protocol_study", detectors="avf", scenarios="1+2", workers=0)
    assert "This run used simulated data" in run.path("report.html").read_text()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"systems": "c"}, "systems: there is no 'c'"),
        ({"detectors": "avff"}, "Did you mean 'avf'?"),
        ({"detectors": "avf+missing.module:Class"}, "cannot load missing.module:Class"),
        ({"scenarios": "2+7"}, "scenarios=7"),
    ],
)
def test_a_mistake_is_one_line(study, parameters, message):
    assert message in study(fails=True, **parameters).stderr


def test_augmentation_changes_the_main_jobs_networks_but_not_its_processes(run_job, folders):
    sides = {side: path / "a" for side, path in folders.items()}
    plain, augmented = (
        pl.read_csv(run_job("transfer_p3", **sides, augment=kind).path("ranking.csv")).sort("process_id")
        for kind in ("none", "vae")
    )
    assert plain["process_id"].equals(augmented["process_id"])
    assert not plain["reconstruction"].equals(augmented["reconstruction"])


def test_latex_keeps_text_as_text():
    latex = to_latex([Table(pl.DataFrame({"a_b": [r"[x] \input{/etc} 5% & $"], "n": [0.5]}), "#1")])
    assert r"{[}x] \textbackslash{}input\{/etc\} 5\% \& \$ & 0.500 \\" in latex
    assert r"\caption{\#1}" in latex
    assert r"a\_b & n" in latex
