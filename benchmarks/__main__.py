"""Run benchmarks: `python -m benchmarks [FAMILY ...] [--size small|large|both] [--quality]`."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

FAMILIES = sorted(
    path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if "\ndef speed(" in path.read_text()
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("families", nargs="*", help=f"any of {', '.join(FAMILIES)}; all by default")
parser.add_argument("--size", choices=["small", "large", "both"], default="both")
parser.add_argument("--quality", action="store_true", help="measure detection instead of speed")
arguments = parser.parse_args()
modules = [import_module(f"benchmarks.{family}") for family in arguments.families or FAMILIES]

if arguments.quality:
    for module in modules:
        if hasattr(module, "quality"):
            module.quality()
else:
    print("| Work | crosshunt | Peer | Peer's cost | Speed-up |\n|---|---|---|---|---|")
    for module in modules:
        for large in {"small": [False], "large": [True], "both": [False, True]}[arguments.size]:
            with tempfile.TemporaryDirectory() as folder:
                for comparison in module.speed(Path(folder), large):
                    print(comparison, flush=True)
