"""DF-TransVAE's speed on a CPU beside LightGBM, and its study on the paper's two data sets."""

import tempfile
from pathlib import Path

from lightgbm import LGBMClassifier

from benchmarks.harness import DATA, Comparison, call, job
from crosshunt.detectors.transvae import TransVAEClassifier
from crosshunt.evaluation.transvae_study import Study, summary, tasks_of
from crosshunt.readers.tables import read_table
from crosshunt.simulate.tables import simulate_table

INTRUSION, UGRANSOME = (DATA / "tables" / name for name in ("cybersecurity-intrusion", "ugransome"))


def speed(folder, large):
    source = folder / "table.csv" if large else INTRUSION
    if large:
        table, labels = simulate_table(100_000)
        table.features.assign(label=labels.attack).to_csv(source, index=False)
    table, labels = read_table(source)
    size = f"{len(table):,} rows"
    yield Comparison(f"transvae, {size}, job", job("transvae", source=source, device="cpu"))

    ours, trees = TransVAEClassifier(device="cpu"), LGBMClassifier(verbose=-1)
    for name, work in {
        "fit": lambda model: model.fit(table.features, labels.attack),
        "scoring": lambda model: model.predict_proba(table.features),
    }.items():
        mine, theirs = (call(lambda work=work, model=model: work(model)) for model in (ours, trees))
        yield Comparison(f"DF-TransVAE {name}, {size}, library", mine, "LightGBM", theirs)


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
            found = Study(Path(folder), preset=preset, trials=8, widest=widest).run([task], parts)
            print(f"preset={preset}", summary(found).to_string(index=False, float_format="%.5f"), sep="\n")
