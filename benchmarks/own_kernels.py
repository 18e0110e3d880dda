"""The flow detector's compiled hash table, address parser and tree scorer, beside libraries.

`python -m benchmarks.own_kernels` prints CPU seconds, the best of three runs, on a million made-up flows.
"""

import time
import timeit

import lightgbm
import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from benchmarks.inputs import made_up_flows
from crosshunt.detectors.flows.cascade import BOOSTED_TREES, Trees
from crosshunt.kernels import addresses
from crosshunt.kernels.keys import number_groups, spans_of


def numbering(flows):
    """Each flow's series, numbered as they appear."""
    host, peer = (addresses.from_text(flows[end].to_arrow())[:, 1] for end in ("id.orig_h", "id.resp_h"))
    keys = pl.DataFrame({"host": host, "peer": peer, "port": flows["id.resp_p"]})
    frame, names = keys.to_pandas(), keys.columns

    def in_polars():
        firsts = keys.with_row_index().select(col("index").first().over(names)).to_series().to_numpy()
        return (np.cumsum(firsts == np.arange(len(firsts))) - 1)[firsts]

    return lambda: number_groups(*keys), {
        "pandas": lambda: frame.groupby(names, sort=False).ngroup().to_numpy(),
        "Polars": in_polars,
    }


def parsing(flows):
    """The libraries get IPv4 alone, and check nothing."""
    text = flows["id.resp_h"]
    arrow, places = text.to_arrow(), 256 ** np.arange(3, -1, -1)
    octets = col(text.name).str.split_exact(".", 3).struct

    def in_arrow():
        parts = pa.compute.split_pattern(arrow, ".").flatten().cast(pa.uint8())
        return parts.to_numpy().reshape(-1, 4) @ places

    def in_polars():
        value = sum(octets[place].cast(pl.UInt32) * int(size) for place, size in enumerate(places))
        return flows.lazy().select(value).collect().to_series().to_numpy()

    return lambda: addresses.parse_spans(*spans_of(arrow))[0][:, 1].astype(np.uint32), {
        "Arrow": in_arrow,
        "Polars": in_polars,
    }


def scoring(flows):
    """The default's boosted trees, on the flows' own numbers."""
    x = flows.select(pl.selectors.numeric()).cast(pl.Float32).to_numpy()
    few = x[:20_000]
    odd = few.sum(axis=1, where=few < 1e5) % 2000 > 1000
    trees = Trees.fit(BOOSTED_TREES, few, odd, None)
    booster = lightgbm.Booster(model_str=trees.text)
    return lambda: trees.probability(x), {"LightGBM": lambda: booster.predict(x, num_threads=1)}


if __name__ == "__main__":
    made_up = pl.concat(made_up_flows(1_000_000), rechunk=True)
    print("| Work | crosshunt | Library | Its time |\n|---|---|---|---|")
    for work, part in {
        "Number the series": numbering,
        "Parse addresses": parsing,
        "Score trees": scoring,
    }.items():
        ours, libraries = part(made_up)
        for library, theirs in libraries.items():
            np.testing.assert_allclose(ours(), theirs(), rtol=0, atol=1e-6)
            own, other = (
                min(timeit.repeat(one, timer=time.process_time, repeat=3, number=1)) for one in (ours, theirs)
            )
            print(f"| {work} | {own:.3f} s | {library} | {other:.3f} s |")
