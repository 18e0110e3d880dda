import os
import subprocess
import sys

KERNEL = """
import logging, sys
logging.basicConfig(level=logging.INFO, stream=sys.stdout)
import pyarrow as pa
from crosshunt.kernels.keys import hash_spans, spans_of
print(len(hash_spans(*spans_of(pa.array(["a", "b"])))))
"""


def printed(**environment):
    command = [sys.executable, "-c", KERNEL]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


def test_only_the_first_run_compiles_and_says_so(tmp_path):
    first, second = (printed(NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.count("Compiling") == 1 and second == "2\n"


def test_with_nowhere_to_keep_the_code_it_still_runs():
    # A read-only install and home, which a test that runs as root cannot make.
    nowhere = printed(NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator", NUMBA_CACHE_DIR="")
    assert "NUMBA_CACHE_DIR" in nowhere and nowhere.endswith("2\n")
