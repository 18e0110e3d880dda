from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import polars as pl
import pytest

from crosshunt.errors import UserError
from crosshunt.incidents.verdict_file import VerdictFile
from crosshunt.records.labels import VERDICTS

HEADER = "process_id,verdict,behaviour_id,description\n"
NOW = datetime(2025, 3, 3, 10, 0, 0, 123000, tzinfo=UTC)


def verdict(behaviour_id, word="benign", **more):
    return pl.DataFrame([{"behaviour_id": behaviour_id, "verdict": word, "judged_at": NOW} | more], VERDICTS)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "verdicts.csv").write_text(HEADER + "p1,attack,b1,first\n")
    return tmp_path / "verdicts.csv"


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (HEADER + 'p1,attack,b1,"open\np2,benign,b2,x\n', 2),
        (HEADER + 'p0,attack,b0,\np1,attack,b1,"open\r\np2,benign,b2,"a, b"\r\np3,benign,b3,\r\n', 3),
        (HEADER + 'p1,attack,"b1\np2,Benign\n', 2),
        (HEADER + '"p1,attack,b1,x\np2,benign,b2,x\n', 2),
        ('verdict;process_id;"note\nbenign;p2;x\n', 1),
    ],
)
def test_an_open_quote_is_named_and_the_file_is_left_alone(path, content, line):
    path.write_bytes(content.encode())
    for use in (VerdictFile(path).read, lambda: VerdictFile(path).add(verdict("b9"))):
        with pytest.raises(UserError, match=f"line {line}: a quote is left open"):
            use()
    assert path.read_bytes() == content.encode()


def test_the_users_notes_and_rows_stay(path):
    path.write_text(HEADER[:-1] + ',why\np1,attack,b1,mine,"asked Ann,\nwho saw an attack"\np2,,,,later\n')
    VerdictFile(path).add(verdict("b1", description="ours"))
    assert pl.read_csv(path).select("process_id", "verdict", "description", "why").rows() == [
        ("p2", None, None, "later"),
        ("p1", "benign", "mine", "asked Ann,\nwho saw an attack"),
    ]


def test_what_is_stored_comes_back(path):
    alert = verdict("flow:10.0.0.5>example.org:443/tcp", description="=1+1")
    VerdictFile(path).add(alert)
    assert VerdictFile(path).read().tail(1).equals(alert)
    assert "'=1+1" in path.read_text()


def test_the_mode_and_links_stay(path, tmp_path):
    path.chmod(0o600)
    (soft := tmp_path / "soft.csv").symlink_to(path)
    (hard := tmp_path / "hard.csv").hardlink_to(path)
    VerdictFile(soft).add(verdict("b2"))
    VerdictFile(hard).add(verdict("b3"))
    assert soft.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert VerdictFile(path).read()["behaviour_id"].to_list() == ["b1", "b2", "b3"]


def test_a_write_that_is_killed_half_way_is_finished_by_the_next_run(path, monkeypatch):
    def killed(self):
        if self._next.exists():
            path.write_text(HEADER[:20])
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(VerdictFile, "_finish", killed)
        VerdictFile(path).add(verdict("b2"))
    assert VerdictFile(path).read()["behaviour_id"].to_list() == ["b1", "b2"]


def test_writers_at_once_lose_nothing(path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: VerdictFile(path).add(verdict(f"b{number}")), range(2, 10)))
    assert len(VerdictFile(path).read()) == 9


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_that_a_spreadsheet_saved_keeps_its_letters_or_is_refused(path, encoding):
    path.write_text("Behaviour_ID;Verdict;Note\r\nb1;attack;café\r\n", encoding)
    if encoding == "cp1252":
        with pytest.raises(UserError, match="Save it again as CSV in UTF-8"):
            VerdictFile(path).add(verdict("b2"))
    else:
        VerdictFile(path).add(verdict("b2"))
        assert pl.read_csv(path)["note"].to_list() == ["café", None]
