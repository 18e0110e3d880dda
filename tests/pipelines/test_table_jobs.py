import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from crosshunt.simulate.tables import simulate_table


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A labelled source, and a target of which only some rows have a label."""
    folder = tmp_path_factory.mktemp("tables")
    source, labels = simulate_table(600)
    source.all_columns.assign(label=labels.series).rename(columns={"vlan": "<b>vlan"}).to_csv(
        folder / "source.csv", index=False
    )
    target, truth = simulate_table(600, sensor="target")
    verdict = pd.Series(truth.draw(15, 0).attack).map({0: "fine", 1: "bad"})
    target.all_columns.assign(Result=verdict).to_csv(folder / "target.csv", index=False)
    return {
        "source": folder / "source.csv",
        "target": folder / "target.csv",
        "target_label": "result",
        "benign": "fine",
    }, truth.attack


@pytest.fixture(scope="module")
def trained(run_job, files):
    return run_job("mmd_transfer", **files[0])


def read(run, name):
    return pd.read_csv(run.path(name))


def test_selection_writes_its_answer_and_explains_it(run_job, files):
    run = run_job("select_features", source=files[0]["source"], k=4, folds=2, drift_window="12h")
    selected, page = read(run, "selected.csv"), run.path("report.html").read_text()
    assert selected["rank"].tolist() == [1, 2, 3, 4]
    assert not {"jitter", "<b>vlan", "version", "src_bits", "time"} & set(selected["feature"])
    assert json.loads(run.path("metrics.json").read_text())["macro_f1"] > 0.8
    assert read(run, "drift.csv")["start"].nunique() == 3
    assert set(read(run, "class_features.csv")["class"]) == {"flood", "scan", "brute force"}
    assert "constant in the rows examined" in page
    assert "<b>vlan" not in page


def test_figures_say_what_they_show(run_job, files, trained):
    def figures(run):
        found = re.findall(r'\{"data":.*', run.path("report.html").read_text().rpartition("<main")[2])
        parsed = [json.JSONDecoder().raw_decode(text)[0] for text in found]
        return {figure["layout"]["title"]["text"]: figure for figure in parsed}

    run = run_job("select_features", source=files[0]["source"], folds=2)
    drawn = figures(run) | figures(trained)
    axes = [figure["layout"][axis] for figure in drawn.values() for axis in ("xaxis", "yaxis")]
    logarithmic = [axis for axis in axes if axis.get("type") == "log"]
    assert len(logarithmic) == 3
    for axis in logarithmic:
        assert "log scale" in axis["title"]["text"]
        assert [int(tick.replace(",", "")) for tick in axis["ticktext"]] == axis["tickvals"]
    predictions, threshold = read(trained, "predictions.csv"), drawn["Scores"]["layout"]["shapes"][0]["x0"]
    assert (predictions["score"] >= threshold).tolist() == (predictions["predicted"] == 1).tolist()
    subsets = set(read(run, "class_features.csv")["feature"])
    assert set(drawn["Rank for each class"]["data"][0]["y"]) == subsets
    assert not {"jitter", "version"} & subsets


def test_the_full_comparison_has_seven_methods_and_seven_classifiers(run_job, tmp_path):
    pytest.importorskip("mrmr")
    table, labels = simulate_table(200)
    table.features.assign(label=labels.attack).to_parquet(tmp_path / "t.parquet")
    results = read(
        run_job("select_features", source=tmp_path / "t.parquet", k=3, folds=2, compare=True), "results.csv"
    )
    assert results.groupby("method")["classifier"].nunique().tolist() == [7] * 7
    assert results.query("method == 'MI-SU-mRMR'")["auc"].min() > 0.8


def test_transfer_predicts_every_row_and_asks_for_unlabelled_ones(trained, files):
    predictions, asked = read(trained, "predictions.csv"), read(trained, "label_next.csv")
    assert predictions["record"].tolist() == list(range(600))
    assert predictions["trained_on"].sum() == 30
    assert f1_score(files[1], predictions["predicted"]) > 0.75
    assert len(set(asked["record"])) == 20
    assert not predictions["trained_on"][asked["record"]].any()
    assert not trained.paths("metrics.json")


def test_scoring_repeats_the_predictions_whatever_the_order_of_columns(run_job, trained, files, tmp_path):
    frame = pd.read_csv(files[0]["target"]).drop(columns="Result").iloc[:, ::-1]
    frame.loc[0, "service"] = "never seen"
    frame.to_csv(tmp_path / "later.csv", index=False, sep=";")
    scored = read(
        run_job("score_table", target=tmp_path / "later.csv", data_dir=trained.data_dir), "predictions.csv"
    )
    np.testing.assert_allclose(scored["score"][1:], read(trained, "predictions.csv")["score"][1:], atol=1e-5)
    frame.drop(columns="bytes_in").to_csv(tmp_path / "later.csv", index=False)
    failed = run_job("score_table", target=tmp_path / "later.csv", data_dir=trained.data_dir, fails=True)
    assert "later.csv: The table lacks the column 'bytes_in'" in failed.stderr


def test_hidden_labels_measure_the_model_and_do_not_change_it(run_job, tmp_path):
    table, truth = simulate_table(500, sensor="target")
    table.features.assign(label=truth.attack).to_csv(tmp_path / "all.csv", index=False)
    table.features.assign(label=pd.Series(truth.draw(8, 0).attack).replace(-1, None)).to_csv(
        tmp_path / "few.csv", index=False
    )
    measured = run_job("mmd_transfer", target=tmp_path / "all.csv", labels_per_class=8)
    blind = run_job("mmd_transfer", target=tmp_path / "few.csv")
    pd.testing.assert_frame_equal(read(measured, "predictions.csv"), read(blind, "predictions.csv"))
    assert json.loads(measured.path("metrics.json").read_text())["records"] == 484
    assert read(blind, "label_next.csv")["rank"].tolist() == list(range(1, 21))  # no column is left out here
    assert "No source was given" in blind.path("report.html").read_text()


def test_the_papers_model_runs_on_selected_columns(run_job, files):
    run = run_job(
        "mmd_transfer",
        **files[0],
        preset="paper",
        mmd_architecture="deep",
        activation="elu",
        select=True,
        k=4,
    )
    assert f1_score(files[1], read(run, "predictions.csv")["predicted"]) > 0.6


def test_the_study_runs_every_method_and_says_what_it_skipped(run_job):
    run = run_job("mmd_study", labels_per_class="10+2000", mmd_architecture="small")
    results = read(run, "results.csv").set_index(["labels", "method"])
    assert len(results.loc[10].dropna(subset="f1")) == 8
    assert results["f1"][10, "default"] > results["f1"][10, "forest"]
    assert results.loc[2000, "skipped_reason"].str.contains("rarer class").all()
    assert "simulated data" in run.path("report.html").read_text()


@pytest.mark.parametrize(
    ("job", "role", "text", "settings", "message"),
    [
        ("select_features", "source", "x,kind\n1,a\n2,b\n", {"label": "knid"}, "likely ones are: kind"),
        ("select_features", "source", "x,label\n1,0\n2,0\n", {}, "one class only"),
        ("select_features", "source", "x,label\n1,0\n2,1\n", {"k": 2}, "k=2, but the table has 1"),
        ("mmd_transfer", "target", "x,label\n1,\n2,\n", {}, "at least 2 labelled rows of each class"),
        ("mmd_transfer", "target", "x,label\n1,1\n2,1\n3,\n", {}, "2 rows as attacks and 0 as benign"),
        ("mmd_transfer", "target", "x,z\n1,1\n", {}, "target_label=COLUMN. The target needs at least 2"),
        ("mmd_transfer", "source", "x,label\n1,0\n2,1\n", {}, "Give target=PATH"),
        ("score_table", "target", "x\n1\n", {}, "Run the job mmd_transfer"),
        ("mmd_study", "source", "x\n1\n", {"tasks": "dos-dso"}, "Did you mean 'dos-dos'"),
    ],
)
def test_a_mistake_gets_one_clear_line(run_job, tmp_path, job, role, text, settings, message):
    (tmp_path / "t.csv").write_text(text)
    assert message in run_job(job, **{role: tmp_path / "t.csv"}, **settings, fails=True).stderr


def test_a_later_day_is_read_and_measured_as_the_models_table_was(run_job, tmp_path):
    rng = np.random.default_rng(0)
    mfa = rng.choice(["True", "False", "unknown"], 300)
    frame = pd.DataFrame({"mfa": mfa, "rate": rng.random(300), "spare": None, "fine": (mfa != "False") * 1})
    frame.to_csv(tmp_path / "old.csv", index=False)
    frame[mfa != "unknown"].assign(rate="-", spare="in use").to_csv(tmp_path / "new.csv", index=False)
    settings = {"label": "fine", "benign": 1, "keep_columns": "mfa", "labels_per_class": 20}
    trained = run_job("mmd_transfer", target=tmp_path / "old.csv", **settings)
    scored = run_job("score_table", target=tmp_path / "new.csv", data_dir=trained.data_dir)
    assert json.loads(scored.path("metrics.json").read_text())["f1"] == 1


def test_each_table_can_have_its_own_benign_value(run_job, files, tmp_path):
    pd.read_csv(files[0]["target"]).replace({"fine": 1, "bad": 0}).to_csv(tmp_path / "t.csv", index=False)
    given = {"source": files[0]["source"], "target": tmp_path / "t.csv", "target_label": "result"}
    predicted = read(run_job("mmd_transfer", **given, target_benign=1), "predictions.csv")["predicted"]
    assert f1_score(files[1], predicted) > 0.75


def test_a_column_that_neither_table_has_is_refused(run_job, files):
    assert (
        "Did you mean 'jitter'"
        in run_job("mmd_transfer", **files[0], drop_columns="jiter", fails=True).stderr
    )


@pytest.mark.parametrize(
    ("bundle", "rows", "column"),
    [
        ("table_transfer.zip", "table_scores.csv", "table_transfer"),
        ("paper_transfer.zip", "table_scores.csv", "paper_transfer"),
        ("transvae-default.zip", "transvae.parquet", "default_score"),
    ],
)
def test_the_first_releases_models_score_through_the_job(run_job, pytestconfig, bundle, rows, column):
    folder = pytestconfig.rootpath / "tests/bundles"
    run = run_job("score_table", target=folder / rows, model_path=folder / bundle)
    expected = (pd.read_csv if rows.endswith(".csv") else pd.read_parquet)(folder / rows)[column]
    np.testing.assert_allclose(read(run, "predictions.csv")["score"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("job", "model", "settings", "trained_on"),
    [
        ("mmd_transfer", "mmd", {"labels_per_class": 10}, 20),
        ("transvae", "transvae", {"transvae.epochs": 1, "explain": 0}, 270),
    ],
)
def test_rows_that_were_trained_on_are_never_measured(run_job, tmp_path, job, model, settings, trained_on):
    table, labels = simulate_table(300)
    frame = table.features.assign(label=labels.attack)
    frame.to_csv(tmp_path / "old.csv", index=False)
    frame.sample(frac=1, random_state=0).to_parquet(tmp_path / "shuffled.parquet")
    first = run_job(job, **{"target" if model == "mmd" else "source": tmp_path / "old.csv"}, **settings)
    again = run_job("score_table", model=model, target=tmp_path / "shuffled.parquet", data_dir=first.data_dir)
    before, after = (json.loads(run.path("metrics.json").read_text()) for run in (first, again))
    assert after == pytest.approx(before)
    assert after["records"] == 300 - trained_on == (~read(again, "predictions.csv")["trained_on"]).sum()


def test_a_target_that_is_part_of_the_source_is_not_measured_on_the_sources_labels(run_job, tmp_path):
    table, labels = simulate_table(600)
    frame = table.features.assign(label=labels.attack)
    frame[::2].to_csv(tmp_path / "source.csv", index=False)
    frame.to_csv(tmp_path / "target.csv", index=False)
    paths = {side: tmp_path / f"{side}.csv" for side in ("source", "target")}
    run = run_job("mmd_transfer", **paths, labels_per_class=3, select=True, k=8)
    assert read(run, "predictions.csv")["trained_on"][::2].all()
    assert 294 <= json.loads(run.path("metrics.json").read_text())["records"] <= 300


@pytest.mark.parametrize("job", ["mmd_transfer", "select_features"])
def test_a_default_job_imports_no_slow_library_that_it_has_no_use_for(tmp_path, job):
    command = [sys.executable, "-X", "importtime", "-m", "crosshunt", f"--pipeline={job}", "--params"]
    run = subprocess.run([*command, f"data_dir={tmp_path}"], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert imported & {"numpy", "torch", "sklearn", "scipy.stats"} == {"numpy"}
