"""Options and parameters, as they reach a job."""

import json
from graphlib import TopologicalSorter

import pytest
from kedro.io import DataCatalog

from crosshunt import CONF
from crosshunt.cli import mistakes_in_one_line
from crosshunt.errors import UserError
from crosshunt.pipeline_registry import JOBS
from crosshunt.settings import ConfigLoader
from crosshunt.simulate.flows import simulate_network


@pytest.fixture
def log(tmp_path):
    simulate_network(desktops=1, hours=1).write_csv(tmp_path / "conn.csv")
    return tmp_path / "conn.csv"


def record(run):
    return json.loads(run.path("run.json").read_text())


def test_parameters_add_up_and_the_last_wins(run_job, log, tmp_path):
    config = tmp_path / "hunt.yml"
    config.write_text(f"run:\n  params:\n    target: {log}\n    seed: 1\n    column_map.time: ts\n")
    given = record(run_job("flow_windows", f"--config={config}", "--params=seed=3", window_seconds=60))[
        "parameters"
    ]
    assert [given[name] for name in ("target", "seed", "window_seconds", "column_map")] == [
        str(log),
        3,
        60,
        {"time": "ts"},
    ]


@pytest.mark.parametrize("name", ["logs-${DAY}", "[old]", "a\\${b}", "{x}", "007", "no"])
def test_a_value_stays_as_typed(run_job, log, monkeypatch, name):
    monkeypatch.chdir(log.parent)
    log.rename(name)
    assert record(run_job("flow_windows", target=name))["parameters"]["target"] == name


@pytest.mark.parametrize(
    ("config", "option", "message"),
    [
        ('run: {params: {target: "C:\\Users"}}', "", "hunt.yml: while "),
        ("params: {seed: 1}", "", "under `run:`"),
        ("run: {target: logs}", "", "Parameters go under `run: params:`"),
        ("run: {}", "--env=prod", "prod"),
        ("run: {}", "--runner=Parallel", "Unknown runner"),
        ("run: {}", "--params=data_dir={case}", "braces"),
        ("run: {}", "--params=target=~nobody-at-all/x", "no such file"),
    ],
)
def test_a_mistake_in_the_options_gets_one_line(run_job, tmp_path, config, option, message):
    (tmp_path / "hunt.yml").write_text(config)
    options = filter(None, [f"--config={tmp_path / 'hunt.yml'}", option])
    assert message in run_job("flow_windows", *options, fails=True).stderr


def test_a_resumed_run_records_no_input_that_it_did_not_read(run_job, log):
    whole = run_job("flow_transfer", target=log)
    assert (list(record(whole)["sha256"]), record(whole)["nodes_not_run"]) == (["target"], [])
    resumed = run_job(
        "flow_transfer", "--from-nodes=flow_transfer.score_contacts", target=log, data_dir=whole.data_dir
    )
    assert not record(resumed)["sha256"]
    assert "flow_transfer.read_target" in record(resumed)["nodes_not_run"]


def test_layers_form_no_cycle_which_would_hide_them_in_kedro_viz():
    catalog, earlier = DataCatalog.from_config(ConfigLoader(str(CONF))["catalog"]), {}

    def layers(names):
        found = (catalog.get(name, fallback_to_runtime_pattern=True).metadata for name in names)
        return {metadata["kedro-viz"]["layer"] for metadata in found if metadata}

    for node in (node for job in JOBS.values() for node in job.pipeline().nodes):
        for layer in layers(node.outputs):
            earlier.setdefault(layer, set()).update(layers(node.inputs) - {layer})
    order = list(TopologicalSorter(earlier).static_order())
    assert (order[0], order[-1]) == ("primary", "reporting")


def test_an_error_is_the_users_by_its_type_and_never_by_its_text(capsys):
    text = "Pipeline does not contain nodes named ['a']. Failed to find the pipeline"
    with pytest.raises(ValueError, match="does not contain"), mistakes_in_one_line():
        raise ValueError(text)
    with pytest.raises(SystemExit), mistakes_in_one_line():
        raise RuntimeError("a wrapper") from UserError(text)
    assert capsys.readouterr().err == f"Error: {text}\n"
