"""Run benchmarks: `python -m benchmarks [FAMILY ...] [--size small|large|both] [--quality]`."""

import argparse
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from benchmarks.harness import HEADER
from benchmarks.speed import FAMILIES

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("families", nargs="*", help=f"any of {', '.join(FAMILIES)}; all by default")
parser.add_argument("--size", choices=["small", "large", "both"], default="both")
parser.add_argument("--quality", action="store_true", help="measure detection instead of speed")
arguments = parser.parse_args()
if unknown := set(arguments.families) - set(FAMILIES):
    parser.error(f"there is no family {', '.join(unknown)}. Choose from {', '.join(FAMILIES)}")

for family in arguments.families or FAMILIES:
    if arguments.quality:
        if find_spec(name := f"benchmarks.quality.{family}"):
            import_module(name).quality()
        continue
    print(f"\n{family}\n\n{HEADER}")
    for large in {"small": [False], "large": [True], "both": [False, True]}[arguments.size]:
        with tempfile.TemporaryDirectory() as folder:
            for rows in FAMILIES[family](Path(folder), large):
                print(rows, flush=True)
