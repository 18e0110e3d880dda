import json

import polars as pl
import pytest

from crosshunt.detectors.prior.model import Prior

SYSTEM32 = "C:\\Windows\\System32\\"
ROUTINE = ["svchost.exe -k netsvcs", "taskhostw.exe", "notepad.exe notes.txt", "ping.exe gateway"]
ATTACK, ODD = "zorp.exe --frobnicate {}", "mspaint.exe {}.png"


def write_lab(path, word, labelled=True):
    """A day's routine, a harmless oddity, and last an attack that no built-in knowledge covers."""
    commands = [*ROUTINE * 5, ODD.format(word), ATTACK.format(word)]
    table = pl.DataFrame(
        {
            "time": f"2024-01-01T{at:02}:00:00Z",
            "host": word,
            "process_id": f"{word}-process-{at}",
            "program": SYSTEM32 + command.split()[0],
            "command_line": command,
            "parent_program": SYSTEM32 + "cmd.exe",
            "label": "attack" if at == len(commands) - 1 else "benign",
        }
        for at, command in enumerate(commands)
    )
    path.parent.mkdir(exist_ok=True)
    (table if labelled else table.drop("label")).write_csv(path)
    return path


@pytest.fixture(scope="module")
def pretrained(run_job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("labs")
    for word in ("amber", "birch", "cedar"):
        write_lab(folder / f"{word}.csv", word)
    return run_job("pretrain_hosts", source=folder)


def test_it_is_measured_with_each_lab_left_out(pretrained):
    metrics = json.loads(pretrained.path("metrics.json").read_text())
    assert (metrics["labs"], metrics["attack_processes"]) == (3, 3)
    assert [row["attacks_of"] for row in metrics["labs_left_out"]] == ["amber", "birch", "cedar"]
    assert b"frobnicate" not in pretrained.path("model.zip", "06_models").read_bytes()


def test_a_teams_prior_finds_its_attack_on_a_new_host_and_travels_in_the_model(pretrained, run_job, tmp_path):
    target = write_lab(tmp_path / "logs/new.csv", "dune", labelled=False)
    prior = pretrained.path("model.zip", "06_models")
    first = run_job("transfer_p3", target=target, prior=prior)
    ranking = pl.read_csv(first.path("ranking.csv"))
    assert ranking["command_line"][0] == ATTACK.format("dune")
    assert ranking["prior"][0] > 2 * ranking["prior"][1:].max()
    again = run_job("score_hosts", target=target, data_dir=first.data_dir)
    assert pl.read_csv(again.path("ranking.csv"))["score"].equals(ranking["score"])


def test_unsure_processes_teach_nothing_and_labs_without_attacks_are_refused(run_job, tmp_path):
    lab = write_lab(tmp_path / "labs/one.csv", "elm")
    lab.write_text(lab.read_text().replace(",attack", ",unsure"))
    assert "needs attacks and benign" in run_job("pretrain_hosts", source=lab.parent, fails=True).stderr


def test_a_model_of_another_kind_is_no_prior(pretrained, run_job, tmp_path):
    target = write_lab(tmp_path / "logs/new.csv", "fern", labelled=False)
    ranker = run_job("transfer_p3", target=target, prior="none").path("model.zip", "06_models")
    assert "model.zip" in run_job("transfer_p3", target=target, prior=ranker, fails=True).stderr
    assert "pretrain_hosts" in run_job("transfer_p3", target=target, prior="bultin", fails=True).stderr


def test_with_no_source_it_learns_from_simulated_offices_and_says_so(run_job):
    assert Prior.load(run_job("pretrain_hosts").path("model.zip", "06_models")).simulated
