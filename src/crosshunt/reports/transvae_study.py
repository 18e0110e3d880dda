"""The report of the job `transvae_study`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from crosshunt.evaluation.transvae_study.methods import ABLATIONS, ONLY_QUOTED
from crosshunt.evaluation.transvae_study.study import APART, METRICS, Measured, in_words, summary
from crosshunt.reports import charts
from crosshunt.reports.frame import Block, Report, Section, Table
from crosshunt.reports.tables import roc_figure

COMPARED = ("model", "search", "baselines")
Found = list[Measured]


def study_report(found: Found, maps: Mapping[tuple[str, str], np.ndarray], simulated: bool) -> Report:
    """`maps` has the UMAP of each task and method that was drawn."""
    means, sections = summary(found), []
    for task, own in means.groupby("task", sort=False):
        runs = [each for each in found if each["task"] == task and each["part"] in COMPARED]
        sections += [_comparison(str(task), own, runs), *_maps(runs, maps), *_ablations(own), *_sweep(own)]
    splits = max(len(each["scores"]) for each in found)
    notice = (
        f"Figures are the mean ± standard deviation over {splits} splits."
        if splits > 1
        else "Figures are of one split."
    ) + " The baseline networks get the paper's inputs: numbers scaled from 0 to 1, and numbered categories."
    if "quoted" in set(means["figures"]):
        notice += (
            " Quoted figures are the paper's, on its own split. "
            f"{', '.join(ONLY_QUOTED)} are only quoted: they were not built or run here."
        )
    return Report("DF-TransVAE study", _headline(means), sections, [notice], simulated)


def _headline(means: pd.DataFrame) -> str:
    sentences = []
    for task, own in means[means["figures"] == "measured"].groupby("task", sort=False):
        best = [own[own["part"] == part].nlargest(1, "f1") for part in ("model", "baselines")]
        shown = [f"{row.f1:.4f} for {row.method}" for row in pd.concat(best).itertuples()]
        sentences.append(f"{task}: F1 is {', and at best among the baselines '.join(shown)}.")
    return " ".join(sentences)


def _figures(rows: pd.DataFrame, *columns: str) -> pd.DataFrame:
    def cell(mean: float, spread: float) -> str:
        return " ± ".join(f"{value:.4f}" for value in (mean, spread) if pd.notna(value))

    shown = {name: list(map(cell, rows[name], rows[f"{name}_sd"])) for name in METRICS}
    return rows[["method"]].assign(**shown, **{name: rows[name] for name in columns})


def _comparison(task: str, means: pd.DataFrame, runs: Found) -> Section:
    blocks: list[Block] = [Table(_figures(means[means["part"].isin([*COMPARED, "paper"])], "figures"))]
    blocks.insert(0, f"Each model trained on {runs[0]['training_rows']:,} rows.")
    if task.endswith(APART):
        blocks.insert(0, "Rows that agree in every column with few values stay on one side of each split.")
    if searched := [
        (run["method"], len(run["trials"]), in_words(run["chosen"])) for run in runs if run["trials"]
    ]:
        chosen = pd.DataFrame(searched, columns=["method", "trials", "settings"])
        blocks.append(Table(chosen, "What the searches chose, on rows that no split tests"))
    blocks.append(roc_figure({run["method"]: run["roc"] for run in runs if run["scores"]}))
    return Section(task, blocks)


def _maps(runs: Found, maps: Mapping[tuple[str, str], np.ndarray]) -> list[Section]:
    figures: list[Block] = []
    for run in runs:
        if (points := maps.get((run["task"], run["method"]))) is not None:
            groups = {name: points[run["attack"] == side] for side, name in enumerate(["benign", "attack"])}
            figures.append(charts.points(groups, run["method"]))
    words = (
        "What each network's last layer sees of the first split's test rows, coloured by their true label."
    )
    return [Section(f"{runs[0]['task']}: UMAP", [words, *figures])] if figures else []


def _ablations(means: pd.DataFrame) -> list[Section]:
    if "ablations" not in set(means["part"]):
        return []
    rows = means[means["part"].isin(["model", "ablations"])]
    rows = rows.assign(switches=[in_words(ABLATIONS.get(name, {})) for name in rows["method"]])
    return [Section(f"{rows['task'].iloc[0]}: ablations", [Table(_figures(rows, "switches"))])]


def _sweep(means: pd.DataFrame) -> list[Section]:
    rows = means[means["part"] == "sweep"]
    if rows.empty:
        return []
    widths = rows["method"].str.removeprefix("d_model=")
    traces = [
        {"name": name, "x": widths, "y": rows[name], "error_y": {"array": rows[f"{name}_sd"]}}
        for name in METRICS
    ]
    figure = charts.figure(traces, "By width", "d_model", xaxis={"type": "category"})
    return [Section(f"{rows['task'].iloc[0]}: the sweep of d_model", [figure])]
