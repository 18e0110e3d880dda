"""The study's page."""

from collections.abc import Callable, Sequence

import polars as pl

from crosshunt.evaluation.protocols.cells import UNTRAINED
from crosshunt.evaluation.protocols.significance import (
    ALPHA,
    METRICS,
    TRANSFERS,
    best_detector,
    ranked_detectors,
    real,
)
from crosshunt.evaluation.protocols.study import StudyResults
from crosshunt.reports.frame import Block, Report, Section
from crosshunt.reports.study import figures, tables


def study_report(findings: StudyResults, significance: pl.DataFrame) -> Report:
    """A section appears if the study measured something for it."""
    results, portraits = findings.results, findings.portraits
    overviews: list[Callable[[pl.DataFrame, str], Block]] = (
        [figures.protocol_means, tables.overview] if len(real(results)) else []
    )
    parts: dict[str, tuple[str, Sequence[Block]]] = {
        "Overview": (
            "P0 trains on the source and ranks it. P1 ranks the target with that model. P2 adapts the "
            "detector to the target, and P3 fits it on the Siamese network's outputs. Improvement is the "
            "paper's: the mean of the relative gains from P1 to P2 and from P2 to P3. A detector that sees "
            "labels is scored out of fold under P0."
            + " One seed shows no spread: pass seeds=3 or more."
            * (results["seed"].n_unique() == 1),
            [draw(results, metric) for draw in overviews for metric in METRICS],
        ),
        "By system and view": (
            "The paper's figures are context, not a like-for-like target: its second scenario has other "
            "sizes than the public Bovia files, and it does not say how it orders ties, which are averaged "
            "here.",
            [*tables.beside_the_paper(results)],
        ),
        "Protocols": (
            "A point is a detector on one system and view. Above the line, P3 is better. P0 ranks other "
            "data than P3.",
            [
                figure
                for against in ("P0", "P1", "P2")
                for metric in METRICS
                for figure in figures.protocol_scatter(results, metric, against)
            ],
        ),
        "Significance": (_blocks(significance), _significance(results, significance)),
        "Ablation": (
            "A part helps where the bar for leaving it out is negative. The source's rows are augmented by "
            "class, and the target's without labels.",
            [*figures.ablation_bars(findings.ablation), *tables.ablations(findings.ablation)],
        ),
        "Synthetic scenarios": (
            "These results enter no test and no mean above. Scenarios 3 and 5 imitate the source itself, so "
            "they flatter a detector that saw its labels. Frequency error is the summed absolute error of "
            "the attribute frequencies over their sum. Copies is the share of synthetic processes that "
            "equal a real row.",
            [*tables.synthetic(findings)],
        ),
        "Learning curves": (
            "The attention autoencoder's loss on the source, as in the paper's Figure 7. Under "
            "preset=paper a tenth of the processes is held out for the validation curve.",
            [
                figures.learning_curves(system, found)
                for (system, kind), found in sorted(portraits.items())
                if kind == "curves"
            ],
        ),
        "Attribute scores": (
            "Selection keeps the source's attributes to the right of the dashed line.",
            [
                figures.density(system, found)
                for (system, kind), found in sorted(portraits.items())
                if kind == "scores"
            ],
        ),
        "Embeddings": (
            "Sampled behaviours of each scenario, through the networks that P3 trained for the real target. "
            "Crosses hold attacks.",
            [
                figure
                for (system, kind), found in sorted(portraits.items())
                if kind in figures.METHODS
                for figure in figures.embeddings(system, kind, found)
            ],
        ),
        "Data": (
            "A single view holds the processes that have an attribute in it.",
            [*tables.data_sets(findings), *tables.skipped(findings)],
        ),
    }
    sections = [Section(title, [text, *blocks]) for title, (text, blocks) in parts.items() if blocks]
    notices = [*_failures(findings), *dict.fromkeys(findings.notices)]
    return Report(
        "Detectors under the protocols P0 to P3",
        _headline(findings, significance),
        sections,
        notices,
        findings.simulated,
    )


def _headline(findings: StudyResults, significance: pl.DataFrame) -> str:
    results = findings.results
    ran = results["skipped_reason"].null_count()
    sentences = [f"{ran:,} of {len(results):,} cells ran, under preset={findings.setup.preset}."]
    if not ran:
        sentences.append(f"The commonest reason: {results['skipped_reason'].mode().min()!s}.")
    if best := best_detector(results):
        sentences.append(
            f"Best on the targets under P3: {best['detector']}, with a mean nDCG of {best['ndcg']:.2f}."
        )
    cells = [real(results).filter(detector="aae", protocol=each)["ndcg"].to_numpy() for each in TRANSFERS]
    if all(map(len, cells)):
        steps = ", ".join(f"{each} {own.mean():.2f}" for each, own in zip(TRANSFERS, cells, strict=True))
        sentences.append(f"In this run, the attention autoencoder's mean nDCG is {steps}.")
    if len(untrained := findings.ablation.filter(variant=UNTRAINED).drop_nulls("ndcg")):
        sentences.append(f"Untrained, it scores {untrained['ndcg'].to_numpy().mean():.2f}.")
    if len(significance):
        sentences.append(_verdict(significance))
    return " ".join(sentences)


def _verdict(significance: pl.DataFrame) -> str:
    systems, tested = significance["blocks"].to_numpy().max(), significance.drop_nulls("p")
    passed = (
        f"{(tested['p_holm'] < ALPHA).sum()} of {len(tested)} tests reach p < .05 after Holm's correction"
    )
    if systems < 2:
        return "One system is too few blocks to reach p < .05, so nothing is tested."
    # Wilcoxon's least two-sided p is 2 / 2^n.
    return passed + (
        f"; {systems} systems are too few blocks for a Wilcoxon test to reach it."
        if 2 ** (1 - float(systems)) >= ALPHA
        else "."
    )


def _blocks(significance: pl.DataFrame) -> str:
    systems = sorted({name for names in significance["block_names"] for name in names.split("+") if name})
    return (
        f"The blocks are the systems: {', '.join(systems)}. Views, seeds and synthetic copies of one "
        "capture are not independent, so views and seeds are averaged within a block, and only real "
        "scenarios count. "
        "Friedman's test covers P1 to P3, since P0 ranks other data."
    )


def _significance(results: pl.DataFrame, significance: pl.DataFrame) -> list[Block]:
    if significance.is_empty():
        return []
    blocks: list[Block] = [_verdict(significance)]
    for metric in METRICS:
        if (table := ranked_detectors(results, metric)).width > 2 and len(table) > 1:
            blocks.append(figures.critical_difference_diagram(table, f"{tables.NAMES[metric]} under P3"))
    notes = significance.drop_nulls("note").group_by("test", "note", maintain_order=True).len()
    return [
        *blocks,
        *tables.tests(significance),
        *(
            f"{test.capitalize()}, {count} rows of significance.csv: {note}."
            for test, note, count in notes.rows()
        ),
    ]


def _failures(findings: StudyResults) -> list[str]:
    failed = findings.results.filter(pl.col("skipped_reason").str.starts_with("failed: "))
    each = failed.group_by("detector", maintain_order=True).agg(pl.len(), pl.col("skipped_reason").first())
    return [
        f"{name} failed in {count} cells, first with: {reason.removeprefix('failed: ')}"
        for name, count, reason in each.rows()
    ]
