"""How soon the served page answers, in Chromium.

python -m benchmarks.triage [--processes N] [--folder DIR]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.fleets import write_fleet

SEARCHES = [
    "powershell",
    "schtasks /create",
    "svchost !netsvcs",
    "2025-04-20 10:1",
    "4312",
    "no-such-word",
]
VERDICTS = "bbabbuab"
# From the key or the typing until the new list and its chosen finding are drawn.
TIMED = """async ([key, search]) => {
  const start = performance.now(), box = document.getElementById("triage-search");
  if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  else (box.value = search), box.dispatchEvent(new Event("input"));
  do await new Promise(requestAnimationFrame); while (document.querySelector("#triage [aria-busy=true]"));
  return (performance.now() - start) / 1000;
}"""


def measure(folder, processes):
    command, data_dir = [sys.executable, "-m", "crosshunt"], folder / "data"
    if not list(data_dir.glob("08_reporting/*/report.html/[0-9]*")):
        write_fleet(folder / "starts.csv", processes)
        subprocess.run([*command, f"--params=target={folder / 'starts.csv'},data_dir={data_dir}"], check=True)
    (data_dir / "verdicts.csv").unlink(missing_ok=True)
    start = time.perf_counter()
    serving = [*command, "triage", "--no-browser", f"--data-dir={data_dir}"]
    with (
        subprocess.Popen(serving, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            url = next(line.split()[-1] for line in server.stdout if "http://" in line)
            print(f"The server starts in {time.perf_counter() - start:.1f} s.")
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(url)
            page.wait_for_selector("#triage:has(article > div):not(:has([aria-busy=true]))")
            print(page.inner_text("#triage-status"))
            for name, steps in (
                ("Verdict", [(key, None) for key in VERDICTS]),
                ("Search", [(None, words) for words in SEARCHES]),
            ):
                seconds = [page.evaluate(TIMED, list(step)) for step in steps]
                each = " ".join(f"{one:.2f}" for one in seconds)
                print(f"{name}: median {median(seconds):.2f} s, slowest {max(seconds):.2f} s ({each})")
        finally:
            server.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=1_000_000)
    parser.add_argument("--folder", type=Path, help="keeps the logs and the run, for a second measurement")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (arguments.folder or Path(scratch)).mkdir(exist_ok=True)
        measure(arguments.folder or Path(scratch), arguments.processes)
