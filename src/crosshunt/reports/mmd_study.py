"""The report of `mmd_study`."""

import pandas as pd

from crosshunt.evaluation.mmd_study.study import ACTIVATIONS, DEFAULT, NO_SOURCE, PAPER, MmdResults
from crosshunt.reports import charts
from crosshunt.reports.charts import Figure
from crosshunt.reports.frame import Block, Report, Section, Table

CURVES = {
    "f1": "F1",
    "pr_auc": "PR-AUC",
    "precision": "Precision",
    "recall": "Recall",
    "accuracy": "Accuracy",
}
FIGURE_2 = ("accuracy", "precision", "recall", "f1")
KEY = (
    "default is crosshunt's model, and no-source the same without its source. paper is the published "
    "network. forest is a random forest on the target's labels alone. base (PCA), hemap, hetl and hemmd are "
    "the paper's linear baselines. Every figure is measured on the target's unlabelled rows."
)


def study_report(study: MmdResults) -> Report:
    means, done = study.means(), study.results.dropna(subset="f1")
    sections = []
    for group, own in means.groupby("group", sort=False):
        blocks: list[Block] = [
            _curves(own[~own["method"].isin(ACTIVATIONS)], metric, name) for metric, name in CURVES.items()
        ]
        sections.append(Section(f"Means of {group}", [KEY, *blocks, Table(own.drop(columns="group"))]))
    sections += _activations(done)
    by_task = done.pivot_table(index=["task", "labels"], columns="method", values="f1", sort=False)
    if {DEFAULT, NO_SOURCE} <= set(by_task):
        by_task["added by the source"] = by_task[DEFAULT] - by_task[NO_SOURCE]
    sections.append(Section("F1 by task", [Table(by_task.reset_index())]))
    spaces: list[Block] = [
        charts.points(space, f"{task}: {when}", "first component", "second component")
        for task, pair in study.spaces.items()
        for when, space in zip(
            ("before, each domain by its own PCA", "after, the common space"), pair, strict=True
        )
    ]
    if spaces:
        sections.append(
            Section("The latent space", ["The paper's model, at each task's most labels.", *spaces])
        )
    skipped = study.results.dropna(subset="skipped_reason")[
        ["task", "labels", "skipped_reason"]
    ].drop_duplicates()
    if len(skipped):
        sections.append(Section("Skipped", [Table(skipped)]))
    return Report(
        "Study of transfer between tables", _headline(study.summary()), sections, simulated=study.simulated
    )


def _activations(done: pd.DataFrame) -> list[Section]:
    """The paper's Figure 2, on the tasks that tried more than one activation."""
    tried = done.loc[done["method"].isin(ACTIVATIONS), "task"]
    rows = done[done["task"].isin(tried) & done["method"].isin([PAPER, *ACTIVATIONS])]
    figures: list[Block] = []
    for task, own in rows.groupby("task", sort=False):
        most = own[own["labels"] == own["labels"].max()]
        means = most.groupby("method", sort=False)[list(FIGURE_2)].mean()
        traces = [
            {"type": "bar", "name": method, "x": [CURVES[name] for name in FIGURE_2], "y": values}
            for method, values in means.iterrows()
        ]
        title = f"{task}, {most['labels'].iloc[0]} labels a class"
        figures.append(charts.figure(traces, title, yaxis={"range": [0, 1.02]}))
    words = (
        "The paper's network with each activation, as in its Figure 2. paper has ReLU, or the one you gave."
    )
    return [Section("Activations", [words, *figures])] if figures else []


def _headline(rows: pd.DataFrame) -> str:
    scores = ", ".join(f"{row.method} {row.f1:.3f}" for row in rows.itertuples())
    return f"Mean attack F1 on {rows['group'].iloc[0]} at {rows['labels'].iloc[0]} labels a class: {scores}."


def _curves(means: pd.DataFrame, metric: str, name: str) -> Figure:
    traces = [
        {"mode": "lines+markers", "name": method, "x": own["labels"], "y": own[metric]}
        | {"line": {"dash": "dot" if method == NO_SOURCE else "solid"}}  # it often lies on the default
        for method, own in means.groupby("method", sort=False)
    ]
    axis = {"type": "log", "tickvals": sorted(set(means["labels"]))}
    return charts.figure(traces, name, "labels a class (log scale)", xaxis=axis, yaxis={"range": [0, 1.02]})
