"""Run benchmarks: `python -m benchmarks [FAMILY ...] [--size small|large|both] [--quality]`."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.harness import HEADER
from benchmarks.speed import FAMILIES

QUALITY = [
    path.stem
    for path in sorted(Path(__file__).with_name("quality").glob("*.py"))
    if "\ndef quality(" in path.read_text()
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "families",
    nargs="*",
    help=f"any of {', '.join(FAMILIES)}, or with --quality of {', '.join(QUALITY)}; all by default",
)
parser.add_argument("--size", choices=["small", "large", "both"], default="both")
parser.add_argument("--quality", action="store_true", help="measure detection instead of speed")
arguments = parser.parse_args()
known = QUALITY if arguments.quality else list(FAMILIES)
if unknown := set(arguments.families) - set(known):
    parser.error(f"there is no family {', '.join(unknown)}. Choose from {', '.join(known)}")

for family in arguments.families or known:
    if arguments.quality:
        import_module(f"benchmarks.quality.{family}").quality()
        continue
    print(f"\n{family}\n\n{HEADER}")
    for large in {"small": [False], "large": [True], "both": [False, True]}[arguments.size]:
        with tempfile.TemporaryDirectory() as folder:
            for rows in FAMILIES[family](Path(folder), large):
                print(rows, flush=True)
