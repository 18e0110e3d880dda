import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import crosshunt
from crosshunt.simulate.hostlogs import write_sysmon

REFERENCE = Path(__file__).parents[1] / "docs/python.md"
# Every import that the docs and notebooks of 0.2.0 show.
RELEASED = """
detectors.evidence PARTS
detectors.flows.contacts find_contacts
detectors.flows.detector FlowDetector
detectors.label_next rows_to_label
detectors.ranker TransferRanker
detectors.study.pyod PyOd
detectors.table_transfer TableTransfer
detectors.transvae TransVAEClassifier
evaluation.flows draw_shots measure
evaluation.projection project
evaluation.protocols.study Study
explain.findings explain
explain.flows find_incidents
metrics.classification binary_scores
networks.training Schedule seeded train
readers.flows.logs FlowLogs read_flows
readers.hostlogs read_host_logs
readers.hosts read_hosts
readers.labels find_labels
records.labels count_attacks
selection.hybrid HybridSelector
simulate.flows Traffic write_network
simulate.hostlogs write_sysmon
simulate.hosts simulate_host
simulate.tables simulate_table
sketches.hyperloglog HyperLogLog
sketches.windows Sketches features merge sketch
"""


@pytest.mark.parametrize("line", RELEASED.strip().splitlines())
def test_released_imports_keep_working(line):
    module, *names = line.split()
    assert [name for name in names if not hasattr(import_module(f"crosshunt.{module}"), name)] == []


def test_each_public_name_imports_and_is_on_the_reference_page():
    page = REFERENCE.read_text()
    assert [name for name in crosshunt.__all__ if f"`{getattr(crosshunt, name).__name__}" not in page] == []


def test_importing_the_package_loads_no_other_library():
    code = "import sys, crosshunt; print({'numpy', 'polars', 'kedro', 'torch'} & set(sys.modules))"
    folder = Path(crosshunt.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).strip() == "set()"


def test_the_reference_pages_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("my-logs").mkdir()
    write_sysmon(Path("my-logs/sysmon.json"), processes=300, attack=True)
    exec(REFERENCE.read_text().split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out.startswith("1 ")


def test_a_reader_takes_its_path_as_text(tmp_path):
    (tmp_path / "labels.csv").write_text("process_id,verdict\na,attack\n")
    assert crosshunt.read_labels(str(tmp_path / "labels.csv"))["attack"].to_list() == [True]
