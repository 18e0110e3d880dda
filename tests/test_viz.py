"""`make viz` asks no other machine for anything."""

import subprocess
import sys

# Ends the server if it looks up or calls any address but its own.
WATCHED = """
import os, sys
def watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
        print(event, arguments, file=sys.stderr, flush=True)
        os._exit(3)
sys.addaudithook(watch)
from crosshunt.__main__ import main; main()
"""


def test_neither_the_page_nor_its_server_calls_out(browser, tmp_path):
    command = [sys.executable, "-c", WATCHED, "viz", "--port=0", "--no-browser"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(line.split()[-1] for line in server.stdout if "http://" in line)
            page, outside = browser.new_page(), []
            page.route(
                lambda asked: not asked.startswith(url),
                lambda route: (outside.append(route.request.url), route.abort()),
            )
            with page.expect_response("**/api/version") as version:
                assert "https:" not in page.goto(url).text()
            assert version.value.json()["is_outdated"] is False
            page.wait_for_selector(".pipeline-node")
            page.close()
            assert (outside, server.poll()) == ([], None)
        finally:
            server.terminate()
