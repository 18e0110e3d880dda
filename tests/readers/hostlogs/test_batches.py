import pickle

import pytest

from crosshunt.partitions.runner import Runner
from crosshunt.readers.hostlogs import batches, read_host_logs, tracking


class Elsewhere(Runner):
    """Tasks and their results travel as they do to and from a cluster."""

    def map(self, work, items):
        return (travelled(travelled(work)(travelled(item))) for item in items)


def travelled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(
    "name",
    ["sysmon.zip", "defender_tables", "auditd_splunk_raw.csv", "eventviewer.xml", "splunk_fields.json"],
)
def test_the_result_does_not_depend_on_the_blocks_or_on_where_they_are_parsed(shared, monkeypatch, name):
    whole = read_host_logs(shared / "exports" / name)
    for module, setting, value in (
        (batches, "BLOCK_BYTES", 3000),
        (batches, "SMALL_BYTES", 0),
        (batches, "SMALLEST_BATCH", 1),
        (tracking, "SMALLEST_BATCH", 1),
    ):
        monkeypatch.setattr(module, setting, value)
    parts = read_host_logs(shared / "exports" / name, runner=Elsewhere())
    assert parts.processes.equals(whole.processes)
    assert (parts.ids.tolist(), parts.acts.rows()) == (whole.ids.tolist(), whole.acts.rows())
