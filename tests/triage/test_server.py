"""What `crosshunt triage` adds, and whom it answers."""

import signal
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import urllib3

from crosshunt.simulate.hostlogs import write_sysmon

ROW = {"verdict": "benign", "behaviour_id": "b" + "0" * 16, "judged_at": "2025-03-03T10:00:00Z"}


def test_a_verdict_is_stored_at_once_and_ranks_the_list_again(hunter, serve, host_review, store):
    before = hunter.open(serve(host_review())).ids
    hunter.ask(search="nltest").press("a").click("#triage-clear")
    (confirmed,) = store.read().filter(verdict="attack")["behaviour_id"]
    assert hunter.ids[0] == confirmed != before[0]

    assert hunter.click(f"li[data-id={before[0]}]").press("b").show_all().ids[-1] == before[0]
    assert hunter.press("uu").ids[: len(before)] == before
    assert store.read()["verdict"].to_list() == ["withdrawn"] * 2


def test_a_verdict_that_cannot_be_stored_is_not_shown_as_given(hunter, serve, host_review, store):
    hunter.open(serve(host_review()))
    store.path.write_text('process_id,verdict,note\np1,attack,"open\np2,benign,\n')
    assert hunter.press("a").judged == {}
    assert "line 2: a quote is left open" in hunter.text("lack")


def test_only_its_own_page_with_the_token_is_answered(serve, host_review, store):
    url = serve(host_review())
    origin = url.removesuffix("/token/")

    def statuses(base, **headers):
        asked = [
            ("GET", "", None),
            ("GET", "find", None),
            ("GET", "open?id=b0", None),
            ("POST", "verdicts", [ROW]),
        ]
        return {
            urllib3.request(method, base + path, json=body, headers=headers).status
            for method, path, body in asked
        }

    assert statuses(f"{origin}/wrong/") == {403}
    assert statuses(url, Host=f"example.org:{urlsplit(url).port}") == {403}
    for other in ("http://example.org", "http://127.0.0.1:1", "null"):
        assert statuses(url, Origin=other) == {403}
    assert not store.path.exists()
    assert statuses(url, Origin=origin) == {200}
    for wrong in ({"verdict": "maybe"}, {"behaviour_id": "=1"}):
        assert urllib3.request("POST", url + "verdicts", json=[ROW | wrong]).status == 422


@pytest.mark.skipif(sys.platform == "win32", reason="no signals")
def test_the_command_serves_the_newest_run_until_ctrl_c(hunter, run_job, tmp_path):
    command = [sys.executable, "-m", "crosshunt", "triage", "--no-browser", f"--data-dir={tmp_path / 'data'}"]
    write_sysmon(log := tmp_path / "sysmon.json", 80, hosts=1, attack=True)
    run_job("transfer_p0", source=log, data_dir=tmp_path / "data")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line.split()[-1] for line in server.stdout if "http://127.0.0.1:" in line)
            first = hunter.open(url).ids[0]
            assert hunter.press("b").show_all().ids[-1] == first
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate()[1]
    assert first in (tmp_path / "data" / "verdicts.csv").read_text()
