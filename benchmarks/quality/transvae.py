"""DF-TransVAE's study on the paper's two data sets."""

import tempfile
from pathlib import Path

from benchmarks.harness import DATA
from crosshunt.evaluation.transvae_study.study import TransVaeStudy, summary, tasks_of
from crosshunt.readers.tables import read_table

INTRUSION, UGRANSOME = (DATA / "tables" / name for name in ("cybersecurity-intrusion", "ugransome"))


def quality():
    """Minutes on a GPU, hours on a CPU."""
    (intrusion,), (ugransome, apart) = (
        tasks_of(p.name, *read_table(p), seed=0) for p in (INTRUSION, UGRANSOME)
    )
    with tempfile.TemporaryDirectory() as folder:
        for preset, task, widest, parts in (
            ("default", intrusion, 1024, ["baselines", "search", "ablations", "sweep"]),
            ("default", ugransome, 128, ["baselines", "search"]),
            ("default", apart, 128, ["baselines"]),
            ("paper", intrusion, None, []),
            ("paper", ugransome, None, []),
        ):
            found = TransVaeStudy(Path(folder), preset=preset, trials=8, widest=widest).run([task], parts)
            print(f"preset={preset}", summary(found).to_string(index=False, float_format="%.5f"), sep="\n")
