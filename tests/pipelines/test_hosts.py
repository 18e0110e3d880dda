import hashlib
import json
import shutil

import polars as pl
import pytest

from crosshunt.pipeline_registry import JOBS
from crosshunt.simulate.hosts import simulate_host, write_adapt


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts") / "mes données"
    return {
        side: write_adapt(*simulate_host(seed, 600), folder / side)
        for seed, side in enumerate(["source", "target"])
    }


@pytest.fixture(scope="module")
def trained(run_job, hosts):
    return run_job("transfer_p3", **hosts)


@pytest.fixture
def model(trained):
    return trained.path("model.zip", "06_models")


def ranking(run):
    return pl.read_csv(run.path("ranking.csv"))


def test_the_job_ranks_every_process_and_records_the_run(trained, hosts):
    table = ranking(trained)
    assert table.columns[:5] == ["process_id", "behaviour_id", "score", "rank", "reconstruction"]
    assert table["process_id"].n_unique() == len(table) == 607
    assert json.loads(trained.path("metrics.json").read_text())["ndcg"] > 0.8
    record, matrix = json.loads(trained.path("run.json").read_text()), hosts["target"] / "ProcessExec.csv"
    assert record["sha256"]["target"][str(matrix)] == hashlib.sha256(matrix.read_bytes()).hexdigest()
    assert str(trained.path("ranking.csv")) in trained.stdout


def test_target_labels_do_not_change_the_ranking(run_job, trained, hosts, tmp_path):
    bare = shutil.copytree(hosts["target"], tmp_path / "target", ignore=shutil.ignore_patterns("truth.csv"))
    run = run_job("transfer_p3", source=hosts["source"], target=bare)
    assert run.path("ranking.csv").read_bytes() == trained.path("ranking.csv").read_bytes()
    assert not run.paths("metrics.json")


@pytest.mark.parametrize("job", sorted(JOBS))
def test_truth_feeds_evaluation_nodes_alone(job):
    readers = [node for node in JOBS[job].pipeline().nodes if f"{job}.truth" in node.inputs]
    modules = {getattr(node.func, "func", node.func).__module__ for node in readers}
    assert all(module.startswith("crosshunt.pipelines.evaluation") for module in modules)


@pytest.mark.parametrize("job", ["transfer_p0", "transfer_p1", "transfer_p2"])
def test_baselines_score_simulated_hosts_by_reconstruction(run_job, job):
    run = run_job(job)
    assert ranking(run)["score"].equals(ranking(run)["reconstruction"])
    assert "This run used simulated data" in run.path("report.html").read_text()


def test_the_paper_preset_scores_by_reconstruction(run_job, tmp_path):
    tiny = {
        side: write_adapt(*simulate_host(seed, 60), tmp_path / side)
        for seed, side in enumerate(["source", "target"])
    }
    table = ranking(run_job("transfer_p3", preset="paper", views="event+exec", **tiny))
    assert table["score"].equals(table["reconstruction"])


def test_a_target_alone_is_ranked_and_the_report_says_so(run_job, hosts):
    assert (
        "There is no source" in run_job("transfer_p3", target=hosts["target"]).path("report.html").read_text()
    )


def test_the_saved_model_gives_the_same_ranking(run_job, trained, hosts):
    scored = run_job("score_hosts", target=hosts["target"], data_dir=trained.data_dir)
    assert ranking(scored).equals(ranking(trained))


def test_a_run_resumes_from_a_node(run_job, trained, hosts, tmp_path):
    data_dir = shutil.copytree(trained.data_dir, tmp_path / "data")
    resumed = run_job(
        "transfer_p3", "--from-nodes=transfer_p3.refine_by_contrast", data_dir=data_dir, **hosts
    )
    assert len(resumed.paths("ranking.csv")) == 2
    assert ranking(resumed).equals(ranking(trained))


def test_real_data_is_never_scored_by_a_model_of_simulated_data(run_job, hosts):
    demo = run_job("transfer_p3")
    refused = run_job("score_hosts", target=hosts["target"], data_dir=demo.data_dir, fails=True)
    assert "Run the job transfer_p3 on your own data" in refused.stderr


def test_what_was_cleared_today_stays_cleared_tomorrow(run_job, trained, model, hosts, tmp_path):
    process, behaviour = ranking(trained).row(0)[:2]
    verdicts = tmp_path / "verdicts.csv"
    verdicts.write_text(f"process_id,verdict\n{{{process.upper()}}},benign\n")
    today = run_job("score_hosts", target=hosts["target"], model_path=model, verdicts=verdicts)
    assert ranking(today)["behaviour_id"][-1] == behaviour
    assert json.loads(today.path("metrics.json").read_text())["attacks_ranked"] < 7

    host, _ = simulate_host(1, 600)
    host.processes = host.processes.with_columns(process_id=pl.format("new-{}", "process_id"))
    tomorrow = {
        "target": write_adapt(host, None, tmp_path / "tomorrow"),
        "model_path": model,
        "data_dir": today.data_dir,
    }
    assert ranking(run_job("score_hosts", **tomorrow))["behaviour_id"][-1] == behaviour

    kept = today.data_dir / "verdicts.csv"
    kept.write_text(f"Behaviour_ID;Verdict;Why\n{behaviour};attack;asked the owner\n")
    assert ranking(run_job("score_hosts", **tomorrow))["behaviour_id"][0] == behaviour
    verdicts.write_text(f"process_id,verdict\nnew-{process},benign\n")
    run_job("score_hosts", verdicts=verdicts, **tomorrow)
    assert pl.read_csv(kept).select("behaviour_id", "verdict", "why").rows() == [
        (behaviour, "benign", "asked the owner")
    ]


def test_results_among_the_logs_are_not_read_as_logs(run_job, model, hosts, tmp_path):
    target = shutil.copytree(hosts["target"], tmp_path / "target")
    runs = [
        run_job("score_hosts", target=target, model_path=model, data_dir=target / "data") for _ in range(2)
    ]
    assert len(json.loads(runs[1].path("run.json").read_text())["sha256"]["target"]) == 5
    assert "were not read" not in runs[1].stdout


def test_verdicts_on_other_logs_are_refused(run_job, model, hosts, tmp_path):
    (tmp_path / "verdicts.csv").write_text("process_id,verdict\nnobody,attack\n")
    run = run_job(
        "score_hosts",
        target=hosts["target"],
        model_path=model,
        verdicts=tmp_path / "verdicts.csv",
        fails=True,
    )
    assert "none of these processes" in run.stderr


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"target": "nowhere"}, "target=nowhere: no such file or folder"),
        ({"target": ""}, "'target' is empty"),
        ({"target": "{tmp}/empty"}, "holds no files"),
        ({"target": "{tmp}/cut"}, "ProcessExec.csv, line 3"),
        ({"source": "{tmp}/event", "target": "{tmp}/exec"}, "no view in common"),
        ({"source": "{tmp}/event"}, "needs a target"),
        ({"target": "{tmp}/event", "views": "exec"}, "has none of views=exec"),
        ({"tagret": "x"}, "Did you mean 'target'?"),
        ({"shots": 3}, "does not take 'shots'"),
        ({"views": "events"}, "views=events: it should be 'event'"),
        ({"seed": "one"}, "seed=one"),
        ({"views": "event,exec"}, "join a list with +"),
        *[({"target": name}, f"target={name}: no such") for name in ("no", "007", "1.10", "it's #1: a")],
    ],
)
def test_a_mistake_ends_in_one_line_and_leaves_earlier_results(
    run_job, trained, tmp_path, parameters, message
):
    (tmp_path / "empty").mkdir()
    for folder, view, rows in [
        ("cut", "Exec", "p1,1,0\np2,1"),
        ("event", "Event", "p1,1,0"),
        ("exec", "Exec", "p1,1,0"),
    ]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"Process{view}.csv").write_text(f"Object_ID,a,b\n{rows}")
    earlier = shutil.copytree(trained.data_dir / "08_reporting", tmp_path / "data/08_reporting")
    before = {file: file.read_bytes() for file in earlier.rglob("*") if file.is_file()}
    parameters = {name: str(value).format(tmp=tmp_path) for name, value in parameters.items()}
    assert message in run_job("transfer_p3", data_dir=tmp_path / "data", fails=True, **parameters).stderr
    assert {file: file.read_bytes() for file in earlier.rglob("*") if file.is_file()} == before


def test_the_report_draws_offline(trained, browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", problems.append)
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:", "blob:")) or problems.append(request.url),
    )
    page.goto(trained.path("report.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert page.locator(".figure .plot-container").count() == page.locator(".figure").count() >= 7
    assert not problems
