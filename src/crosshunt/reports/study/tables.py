"""The study's tables, which the page and the LaTeX file share."""

from pathlib import Path

import polars as pl

from crosshunt.evaluation.protocols.cells import WHOLE
from crosshunt.evaluation.protocols.scenarios import SYNTHETIC
from crosshunt.evaluation.protocols.significance import METRICS, TRANSFERS, by_protocol, real, spread
from crosshunt.evaluation.protocols.study import StudyResults
from crosshunt.reports.frame import Table

NAMES = {"ndcg": "nDCG", "auc": "AUC"}
SYSTEMS = {"5dir": "Windows", "cadets": "BSD", "clearscope": "Android", "trace": "Linux"}
SCENARIOS = {1: "1 source", 2: "2 target"} | {
    number: f"{number} {'cGAN' if method == 'cgan' else 'VAE'} of {model}"
    for number, (method, model) in SYNTHETIC.items()
}
PROTOCOLS = ("P0", *TRANSFERS)
ALL_ROWS = 10_000


def paper() -> pl.DataFrame:
    """Tables 4 to 7 of "From One Attack Domain to Another", under ADAPT's names of the systems."""
    return pl.read_csv(Path(__file__).with_name("paper.csv"))


def system_name(system: str) -> str:
    return f"{SYSTEMS[system]} ({system})" if system in SYSTEMS else system


def overview(results: pl.DataFrame, metric: str) -> Table:
    """Each detector's mean over the real data sets."""
    cells = real(results)
    seen = pl.col("protocol").filter("uses_source_labels").unique().sort().str.join(" ")
    table = (
        by_protocol(cells, ["detector"], metric)
        .join(spread(cells, ["detector"], metric), on="detector", maintain_order="left")
        .join(cells.group_by("detector").agg(seen=seen, cells=pl.len()), on="detector", maintain_order="left")
        .with_columns(pl.col("improvement").round(1).cast(pl.String))
        .rename(
            {"improvement": "improvement, %", "spread": "spread over seeds", "seen": "sees source labels"}
        )
    )
    return Table(
        _without_empty(table), f"{NAMES[metric]} on real data: the mean over systems, views and seeds"
    )


def beside_the_paper(results: pl.DataFrame) -> list[Table]:
    """For each system, the layout of the paper's Tables 4 to 7."""
    tables, keys = [], ["view", "detector"]
    for (system,), cells in real(results).partition_by("system", as_dict=True).items():
        theirs = {(row["view"], row["detector"]): row for row in paper().filter(system=system).to_dicts()}
        labelled = set(cells.filter("uses_source_labels").select(*keys, "protocol").rows())
        rows: dict[tuple[str, str], dict[str, str]] = {}
        for metric in METRICS:
            for found in by_protocol(cells, keys, metric).to_dicts():
                place = found["view"], found["detector"]
                row = rows.setdefault(place, dict(zip(keys, place, strict=True)))
                for protocol in PROTOCOLS:
                    ours = "" if found[protocol] is None else f"{found[protocol]:.2f}"
                    published = f" ({theirs[place][f'{metric}_{protocol}']:.2f})" if place in theirs else ""
                    row[f"{NAMES[metric]} {protocol}"] = (
                        ours + "*" * ((*place, protocol) in labelled) + published
                    )
                gain = found["improvement"]
                row[f"{NAMES[metric]} impr."] = "" if gain is None else f"{gain:+.0f}%"
        caption = f"{system_name(str(system))}. A star marks a cell that saw the source's labels."
        caption += " The paper's figures are in brackets." * bool(theirs)
        tables.append(Table(pl.DataFrame(list(rows.values())), caption, ALL_ROWS))
    return tables


def tests(significance: pl.DataFrame) -> list[Table]:
    """The tests that could be computed. Their notes are too long for a table."""
    table = significance.drop_nulls("p").select(pl.exclude("block_names", "note"))
    caption = "Friedman and two-sided Wilcoxon tests, with Holm's correction. A block is a system."
    return [Table(table, caption, ALL_ROWS)] if len(table) else []


def changes(ablation: pl.DataFrame) -> pl.DataFrame:
    """Each variant's cells, with the `change` in nDCG from the whole method."""
    whole = (
        pl.col("ndcg").filter(pl.col("variant") == WHOLE).first().over("system", "view", "detector", "seed")
    )
    return ablation.drop_nulls("ndcg").with_columns(change=pl.col("ndcg") - whole)


def ablations(ablation: pl.DataFrame) -> list[Table]:
    """Each variant's nDCG on each system, and its means."""
    cells, keys = changes(ablation), ["detector", "variant"]
    if cells.is_empty():
        return []
    systems = cells["system"].unique(maintain_order=True)
    table = cells.group_by(keys, maintain_order=True).agg(
        *(pl.col("ndcg").filter(pl.col("system") == each).mean().alias(f"nDCG {each}") for each in systems),
        pl.col("ndcg").mean().alias("mean nDCG"),
        pl.col("change").mean().round(3).replace(0, 0),  # and not -0
        pl.col("auc").mean().alias("mean AUC"),
    )
    by_seed = cells.group_by(*keys, "seed").agg(pl.col("change").mean())
    deviation = by_seed.group_by(keys).agg(pl.col("change").std().round(3).alias("spread of the change"))
    table = _without_empty(table.join(deviation, on=keys, maintain_order="left"))
    return [
        Table(
            table,
            f"P3 with one thing changed (views: {'+'.join(cells['view'].unique().sort())})",
        )
    ]


def synthetic(findings: StudyResults) -> list[Table]:
    """Results on scenarios 3 to 6, and how like the real data those are."""
    cells = findings.results.filter(pl.col("scenario") > 2, pl.col("skipped_reason").is_null())
    tables = []
    for metric in METRICS if len(cells) else ():
        means = [
            pl.col(metric).filter(scenario=number, protocol=protocol).mean().alias(f"S{number} {protocol}")
            for number in cells["scenario"].unique().sort()
            for protocol in TRANSFERS
        ]
        caption = (
            f"{NAMES[metric]} on the synthetic scenarios S3 to S6: the mean over systems, views and seeds"
        )
        tables.append(Table(cells.group_by("detector", maintain_order=True).agg(means), caption))
    if len(findings.fidelity):
        table = findings.fidelity.group_by("system", "scenario", "class", maintain_order=True).agg(
            pl.col("processes", "behaviours").mean().round().cast(pl.Int64),
            pl.col("frequency_correlation", "frequency_error", "copies").mean(),
        )
        table = table.with_columns(pl.col("scenario").replace_strict(SCENARIOS))
        tables.append(
            Table(table.rename(lambda name: name.replace("_", " ")), "Fidelity of the generators", ALL_ROWS)
        )
    return tables


def data_sets(findings: StudyResults) -> list[Table]:
    caption = (
        "The real data sets, with the nDCG of a random order and of the best order in which equal rows tie"
    )
    return [Table(findings.data_sets, caption, ALL_ROWS)] if len(findings.data_sets) else []


def skipped(findings: StudyResults) -> list[Table]:
    """The cells without a result, by their reason."""
    columns = "system", "view", "detector", "skipped_reason"
    cells = pl.concat([table.select(columns) for table in (findings.results, findings.ablation)]).drop_nulls()
    table = cells.group_by(reason="skipped_reason", maintain_order=True).agg(
        pl.len().alias("cells"),
        pl.col("system", "view", "detector").unique(maintain_order=True).str.join(" "),
    )
    return [Table(table, "Cells without a result")] if len(table) else []


def for_print(findings: StudyResults, significance: pl.DataFrame) -> list[Table]:
    """The tables of `tables.tex`."""
    return [
        *(overview(findings.results, metric) for metric in METRICS),
        *beside_the_paper(findings.results),
        *tests(significance),
        *ablations(findings.ablation),
        *synthetic(findings),
        *data_sets(findings),
    ]


def _without_empty(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(column for column in table if column.null_count() < len(table) or not len(table))
