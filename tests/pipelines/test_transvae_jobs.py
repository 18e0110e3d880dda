"""The jobs `transvae` and `transvae_study`, as a user runs them."""

import json

import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from crosshunt.simulate.tables import simulate_table

QUICK = {"transvae.epochs": 3, "transvae.batch_size": 32, "explain": 20, "device": "cpu"}


@pytest.fixture(scope="module")
def frame():
    table, labels = simulate_table(600)
    return table.features.assign(label=labels.attack)


def saved(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, index=False)
    return path


def predictions(run):
    return pd.read_csv(run.path("predictions.csv"))


def test_without_a_target_the_test_rows_are_predicted_and_never_train(run_job, frame, tmp_path):
    run = run_job("transvae", source=saved(frame, tmp_path / "a.csv"), **QUICK)
    found, metrics = predictions(run), json.loads(run.path("metrics.json").read_text())
    truth = frame["label"][found["record"]]
    assert len(found) == pytest.approx(60, abs=1)
    assert metrics["f1"] == pytest.approx(f1_score(truth, found["predicted"]))
    assert metrics["auc"] == pytest.approx(roc_auc_score(truth, found["score"]))
    assert metrics["auc"] > 0.9

    # The split follows the labels, so the test rows keep theirs and trade their features instead.
    traded = frame.copy()
    traded.iloc[found["record"], :-1] = frame.iloc[found["record"][::-1], :-1].to_numpy()
    again = predictions(run_job("transvae", source=saved(traded, tmp_path / "b.csv"), **QUICK))
    assert again["score"].tolist() == pytest.approx(found["score"][::-1].tolist(), abs=1e-5)


def test_a_target_gets_the_scores_that_score_table_gives_later(run_job, frame, tmp_path):
    source = saved(frame[:500], tmp_path / "source.csv")
    target = saved(frame[500:].drop(columns="label").iloc[:, ::-1], tmp_path / "target.csv")
    run = run_job("transvae", source=source, target=target, select="true", k=4, **QUICK | {"explain": "all"})
    assert predictions(run)["record"].tolist() == list(range(100))
    assert predictions(run).query("predicted == 1")["drivers"].notna().all()
    assert not run.paths("metrics.json")
    assert "On the source's test rows" in run.stdout
    later = run_job("score_table", model="transvae", target=target, data_dir=run.data_dir)
    pd.testing.assert_frame_equal(predictions(later), predictions(run))

    resumed = run_job("transvae", "--from-nodes=transvae.predict", data_dir=run.data_dir)
    assert len(resumed.paths("predictions.csv")) == 2
    pd.testing.assert_frame_equal(predictions(resumed), predictions(later))


def test_unlabelled_rows_are_left_out_and_copies_are_pointed_out(run_job, frame, tmp_path):
    rows = pd.concat([frame[:50].assign(label=None), *[frame[:100]] * 3])
    run = run_job("transvae", source=saved(rows, tmp_path / "a.csv"), **QUICK)
    assert predictions(run)["record"].min() >= 50
    assert "are copies of training rows" in run.path("report.html").read_text()


def test_with_no_path_it_runs_on_simulated_data(run_job):
    run = run_job("transvae", preset="paper", **QUICK | {"transvae.d_model": 8, "transvae.epochs": 1})
    assert "This run used simulated data" in run.path("report.html").read_text()


def test_mistakes_end_in_one_line(run_job, frame, tmp_path):
    good = saved(frame, tmp_path / "good.csv")
    benign = saved(frame.assign(label=0), tmp_path / "benign.csv")
    short = saved(frame.drop(columns="duration"), tmp_path / "short.csv")
    for job, parameters, message in [
        ("transvae", {"target": good}, "score_table"),
        ("transvae", {"source": benign}, "benign.csv: there are 0 labelled attacks"),
        ("transvae", {"source": good, "target": short}, "short.csv: The table lacks the column 'duration'"),
        ("transvae", {"transvae.epoch": 3}, "Did you mean 'epochs'"),
        ("transvae", {"explain": "some"}, "explain=some: give a number of rows, or all"),
        ("transvae", {"transvae.learning_rate": 1e9, **QUICK}, "Lower learning_rate"),
        ("transvae_study", {"source": good, "tasks": "god"}, "Did you mean 'good'"),
        ("transvae_study", {"parts": "ablation"}, "'ablations'"),
    ]:
        assert message in run_job(job, fails=True, **parameters).stderr


def test_the_study_measures_every_method_with_an_equal_budget(run_job, frame, tmp_path, monkeypatch):
    from crosshunt.evaluation import projection

    # UMAP spends half a minute compiling, and has a test of its own.
    monkeypatch.setattr("crosshunt.pipelines.evaluation.transvae.require", lambda *_: None)
    monkeypatch.setattr(projection, "project", lambda vectors, *_: vectors[:, :2])
    for name in ("one", "other"):
        saved(frame[:200], tmp_path / name / "rows.csv")
    budget = {"seeds": 2, "trials": 1, "max_d_model": 16, "transvae.epochs": 1}
    run = run_job("transvae_study", source=tmp_path, tasks="one", **budget)

    results, summary, trials = (
        pd.read_csv(run.path(f"{name}.csv")) for name in ("results", "summary", "trials")
    )
    assert set(results["task"]) == {"one"}
    assert results.groupby("part")["method"].nunique().to_dict() == {
        "model": 1,
        "search": 1,
        "baselines": 8,
        "ablations": 9,
        "sweep": 1,
    }
    assert results["seed"].tolist() == [0, 1] * 20
    assert summary["auc_sd"].tolist() == pytest.approx(
        results.groupby("method", sort=False)["auc"].std().tolist()
    )
    assert trials["method"].value_counts().tolist() == [1] * 6
    page = run.path("report.html").read_text()
    assert all(title in page for title in ("one: UMAP", "one: ablations", "one: the sweep of d_model"))


def test_only_test_rows_of_the_source_are_measured_and_a_target_needs_no_label(run_job, tmp_path):
    table, labels = simulate_table(300)
    table.features.assign(verdict=labels.attack).to_csv(source := tmp_path / "old.csv", index=False)
    table.features.to_csv(tmp_path / "new.csv", index=False)
    settings = {"source": source, "label": "verdict", "transvae.epochs": 1, "explain": 0}
    assert (
        json.loads(run_job("transvae", target=source, **settings).path("metrics.json").read_text())["records"]
        == 30
    )
    assert not run_job("transvae", target=tmp_path / "new.csv", **settings).paths("metrics.json")
