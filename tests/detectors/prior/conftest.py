import polars as pl
import pytest

from crosshunt import read_host_logs

SYSTEM32 = "C:\\Windows\\System32\\"
ROUTINE = [
    ("services", "svchost", "-k netsvcs -p"),
    ("svchost", "taskhostw", ""),
    ("svchost", "wbem\\wmiprvse", "-secured -Embedding"),
    ("explorer", "notepad", "C:\\Users\\ann\\notes.txt"),
]


@pytest.fixture
def write_starts(tmp_path):
    """A log of a day's routine and then these (parent, program, arguments), an hour apart."""

    def write(*starts, name="starts.csv", routine=True):
        rows = [
            {
                "time": f"2024-01-{1 + at // 24:02}T{at % 24:02}:00:00Z",
                "host": "pc",
                "process_id": f"{name}-process-{at}",
                "program": f"{SYSTEM32}{program}.exe",
                "command_line": f"{SYSTEM32}{program}.exe {arguments}",
                "parent_program": f"{SYSTEM32}{parent}.exe",
            }
            for at, (parent, program, arguments) in enumerate([*ROUTINE * 6 * routine, *starts])
        ]
        pl.DataFrame(rows).write_csv(tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def read_starts(write_starts):
    return lambda *starts, **options: read_host_logs(write_starts(*starts, **options))
