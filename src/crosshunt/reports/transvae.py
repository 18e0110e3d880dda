"""The report of the job `transvae`."""

import numpy as np
import pandas as pd

from crosshunt.detectors.transvae import TransVAEClassifier
from crosshunt.evaluation.tables import Evaluation
from crosshunt.records.table import Table as Rows
from crosshunt.reports import charts
from crosshunt.reports.frame import Report, Section, Table
from crosshunt.reports.tables import accuracy_sections, columns_section, flagged, predictions_section

SHOWN_FEATURES = 15


def transvae_report(
    model: TransVAEClassifier,
    source: Rows,
    target: Rows | None,
    predictions: pd.DataFrame,
    evaluation: Evaluation,
    test: Evaluation,
) -> Report:
    """`evaluation` measures the predictions, and `test` the source's test rows."""
    predicted, headline = source if target is None else target, flagged(predictions, evaluation)
    sections = [
        predictions_section(predictions, predicted, model.threshold_),
        *_drivers(model, predicted, predictions),
        *accuracy_sections(evaluation),
    ]
    if target is not None:
        sections.append(Section("On the source's test rows", accuracy_sections(test)[0].blocks))
        headline += f" On the source's test rows, attack F1 is {test['metrics']['f1']:.3f}."
    tables = {"Source": source} | ({} if target is None else {"Target": target})
    sections += [_training(model), columns_section(tables)]
    notices = [] if target is not None else ["No target was given, so the source's test rows are predicted."]
    if test["repeated"] >= 0.05:
        notices.append(
            f"{test['repeated']:.0%} of the source's test rows are copies of training rows. "
            "Expect lower figures on new data."
        )
    return Report("DF-TransVAE", headline, sections, notices, source.simulated)


def _drivers(model: TransVAEClassifier, table: Rows, predictions: pd.DataFrame) -> list[Section]:
    alerts = predictions.loc[predictions["predicted"] == 1, "record"]
    if alerts.empty or model.explain == 0:
        return []
    drawn = alerts.sample(min(len(alerts), 200), random_state=model.seed).to_numpy()
    means = model.contributions(table.take(drawn).all_columns).mean().nlargest(SHOWN_FEATURES)
    title = f"Mean contribution to {len(drawn)} predicted attacks"
    figure = charts.bars(means.index, {"contribution": means}, title, "log-odds")
    words = (
        "A feature's contribution is how far it raises a row's log-odds above those of the average "
        "benign row. The column drivers names each row's largest."
    )
    return [Section("What drove the predictions", [words, figure])]


def _training(model: TransVAEClassifier) -> Section:
    curves = {
        f"{name}, member {member}" if len(model.losses_) > 1 else name: (np.arange(len(losses)) + 1, losses)
        for member, history in enumerate(model.losses_, start=1)
        for name, losses in history.items()
    }
    words = (
        "Eight tenths of the labelled rows trained the model, and one tenth tests it. The other tenth chose "
        "the epoch and, if calibrate is on, the calibration and the threshold. "
        f"Rows that score at least {model.threshold_:.3f} are predicted attacks."
    )
    used = pd.DataFrame({"settings": [", ".join(f"{k}={v}" for k, v in model.settings_.items())]})
    return Section("Training", [words, charts.lines(curves, "Loss", "epoch", "loss"), Table(used)])
