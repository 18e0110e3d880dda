import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from crosshunt.commands import commands as command_line
from crosshunt.pipeline_registry import JOBS
from crosshunt.simulate.flows import simulate_network
from crosshunt.simulate.hostlogs import write_sysmon
from crosshunt.simulate.hosts import simulate_host, write_adapt
from crosshunt.simulate.tables import simulate_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_commands_run_one_after_another(run_job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("my-logs", "my-flows"):
        Path(folder).mkdir()
    attacks = write_sysmon(Path("my-logs/sysmon.json"), processes=300, attack=True)
    Path("verdicts.csv").write_text(f"process_id,verdict\n{attacks[0]},attack\n")
    for seed, exercise in enumerate(["pandex", "bovia"]):
        write_adapt(*simulate_host(seed, 300), Path("adapt", exercise, "5dir"))
    simulate_network(0, desktops=3, hours=1).write_csv("my-flows/conn.csv")
    table, labels = simulate_table(400)
    table.features.assign(label=labels.attack.astype(int)).to_csv("labelled.csv", index=False)

    commands = re.findall(r"^kedro run --pipeline=(\w+) --params (.*)", PAGES[0].read_text(), re.MULTILINE)
    assert len(commands) >= 5
    for job, parameters in commands:
        given = dict(pair.split("=") for pair in shlex.split(parameters)[0].split(","))
        assert run_job(job, data_dir="data", **given).paths("report.html")

    hunt = shlex.split(
        re.search(r"^crosshunt (hunt .*)", PAGES[0].read_text(), re.MULTILINE)[1], comments=True
    )
    assert "1. NEW" in CliRunner().invoke(command_line, hunt, catch_exceptions=False).stdout


def test_every_job_and_parameter_is_documented():
    words = set(
        re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", "".join(page.read_text() for page in PAGES))))
    )
    assert {name for job in JOBS.values() for name in (job.name, *job.parameters.model_fields)} <= words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
