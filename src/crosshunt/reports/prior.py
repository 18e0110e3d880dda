"""The report of the job `pretrain_hosts`."""

from collections.abc import Sequence

import polars as pl

from crosshunt.detectors.evidence import PARTS
from crosshunt.detectors.prior.model import Prior
from crosshunt.detectors.ranker.pretraining import FALSE_LEADS
from crosshunt.records.behaviours import Lab
from crosshunt.reports.frame import Report, Section, Table


def prior_report(prior: Prior, labs: Sequence[Lab], found: pl.DataFrame) -> Report:
    """What it learnt from, what it finds in a lab that it has not seen, and how it weighs the evidence."""
    attacks = prior.trained_on["attack_processes"]
    headline = f"Trained a prior on {attacks:,} attack processes in {len(labs)} lab{'s' * (len(labs) != 1)}."
    sizes = pl.DataFrame(
        {
            "lab": lab.name,
            "processes": len(lab.attack),
            "attack": int(lab.attack.sum()),
            "benign": int(lab.benign.sum()),
            "labelled": lab.labelled,
        }
        for lab in labs
    )
    weights = pl.DataFrame(
        {"part": name, "weight": weight, "a high value means that": PARTS[name]}
        for name, weight in prior.fusion.items()
    )
    sections = [Section("Labs", [Table(sizes)]), Section("Fusion", [Table(weights)])]
    notices = [f"{lab.name}: {notice}" for lab in labs for notice in lab.behaviours.notices]
    if len(found):
        share = found["found"].to_numpy().mean()
        headline += f" With labs left out, it finds {share:.0%} of attacks within {FALSE_LEADS} false leads."
        note = (
            f"An attack is a tree of attack processes. It is found if at most {FALSE_LEADS} benign "
            "behaviours score as high as its best. The regression saw neither lab of a row. The fusion's "
            "weights were learnt on all rows."
        )
        sections.insert(0, Section("With labs left out", [note, Table(found)]))
    else:
        notices.append(
            "No lab could be left out, so nothing was measured and the fusion has its starting weights."
        )
    return Report("A prior for host logs", headline, sections, notices, prior.simulated)
