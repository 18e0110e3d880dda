"""Train the host networks under a protocol, and weigh the evidence on the target."""

from __future__ import annotations

from copy import copy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.pipeline import Node, Pipeline

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from crosshunt.detectors.ranker import TransferRanker
    from crosshunt.detectors.ranker.transfer import Protocol, SiameseTransfer
    from crosshunt.records.behaviours import Behaviours
    from crosshunt.selection.attributes import AttributeSelection
    from crosshunt.simulate.synthetic import Augment, Augmentation


def set_up(
    source: Behaviours | None, target: Behaviours, protocol: Protocol, **settings: Any
) -> TransferRanker:
    """The untrained ranker, once it is clear that there is something to carry over."""
    from crosshunt.detectors.ranker.estimator import TransferRanker, check_sides

    check_sides(source, None, target)
    return TransferRanker(protocol=protocol, **settings)


def fit(ranker: TransferRanker, source: Behaviours, target: Behaviours) -> TransferRanker:
    """P0 to P2, which use no labels."""
    return copy(ranker).fit(source, None, target)


def augment(
    ranker: TransferRanker,
    source: Behaviours | None,
    labels: pl.DataFrame,
    target: Behaviours,
    method: Augment | None,
) -> Augmentation | None:
    """The first of the networks' steps. Each gives None where the networks could not change the score.

    With no source, the target stands in for it.
    """
    attacks = _attacks(source, labels)
    if not ranker.needs_networks(attacks, target):
        return None
    return ranker.networks().augment(source or target, attacks, target, method)


def pretrain(
    ranker: TransferRanker,
    source: Behaviours | None,
    target: Behaviours,
    synthetic: Augmentation | None,
    selection: AttributeSelection | None,
) -> SiameseTransfer | None:
    if synthetic is None:
        return None
    source, _, target = synthetic.apply(source or target, None, target)
    return ranker.networks().pretrain(source, target, selection)


def fine_tune(
    networks: SiameseTransfer | None, source: Behaviours | None, target: Behaviours, synthetic: Augmentation
) -> SiameseTransfer | None:
    return networks and networks.fine_tune(*synthetic.apply(source or target, None, target)[::2])


def refine(
    networks: SiameseTransfer | None,
    source: Behaviours | None,
    labels: pl.DataFrame,
    target: Behaviours,
    synthetic: Augmentation,
) -> SiameseTransfer | None:
    return networks and networks.refine(*synthetic.apply(source or target, _attacks(source, labels), target))


def align(
    networks: SiameseTransfer | None,
    source: Behaviours | None,
    labels: pl.DataFrame,
    target: Behaviours,
    synthetic: Augmentation,
) -> SiameseTransfer | None:
    return networks and networks.align(*synthetic.apply(source or target, _attacks(source, labels), target))


def assemble(
    ranker: TransferRanker,
    networks: SiameseTransfer | None,
    source: Behaviours | None,
    labels: pl.DataFrame,
    target: Behaviours,
    data_dir: Path,
    prior: str | Path | None,
) -> TransferRanker:
    """The model that is saved."""
    ranker = copy(ranker)
    ranker.prior = chosen_prior(prior or "builtin", data_dir)
    return ranker.assemble(networks, source, _attacks(source, labels), target)


def load_model(
    target: Behaviours, data_dir: Path, model_path: Path | None, prior: str | Path | None
) -> TransferRanker:
    """A saved model, with its own prior unless another is named."""
    from crosshunt.datasets.bundles import choose_model
    from crosshunt.detectors.ranker.estimator import TransferRanker, load_prior

    ranker = TransferRanker.load(
        choose_model("transfer_p3", data_dir, model_path, simulated_target=target.simulated)
    )
    if prior is not None:
        ranker.prior = chosen_prior(prior, data_dir)
        ranker.prior_ = load_prior(ranker.prior)
    return ranker


def weigh_evidence(
    ranker: TransferRanker,
    target: Behaviours,
    verdicts: pl.DataFrame,
    intel: Path | None = None,
    memory: np.ndarray | None = None,
) -> pl.DataFrame:
    """A row a behaviour: its score and the parts of it."""
    from crosshunt.readers.intel import read_intel

    judged = dict(verdicts.select("behaviour_id", "attack").iter_rows())
    return ranker.evidence(target, judged, intel=read_intel(intel) if intel else None, memory=memory)


def chosen_prior(prior: str | Path, data_dir: Path) -> str | Path:
    """A folder stands for the newest prior in it."""
    from crosshunt.datasets.bundles import choose_model

    if isinstance(prior, str):
        return prior
    return choose_model("pretrain_hosts", data_dir, prior, simulated_target=False)


def _attacks(source: Behaviours | None, labels: pl.DataFrame) -> np.ndarray | None:
    from crosshunt.records.labels import count_attacks

    return count_attacks(source, labels) if source else None


def training_stage(protocol: Protocol) -> Pipeline:
    """`model` and `evidence`. Under P0 the source is read as `target`."""
    sides = ["target" if protocol == "p0" else "source", "target"]
    settings = {name: f"params:{name}" for name in ("preset", "seed", "device")}
    inputs = dict(zip(("source", "target"), sides, strict=True)) | settings
    nodes = [Node(partial(set_up, protocol=protocol), inputs, "untrained", name="set_up")]
    labelled = ["source", "source_labels", "target"]
    if protocol == "p3":
        sides, pairs = [*sides, "synthetic"], [*labelled, "synthetic"]
        nodes += [
            Node(
                augment, ["untrained", *labelled, "params:augment"], "synthetic", name="augment_training_data"
            ),
            Node(pretrain, ["untrained", *sides, "selection"], "pretrained", name="pretrain_on_source"),
            Node(fine_tune, ["pretrained", *sides], "fine_tuned", name="fine_tune_on_target"),
            Node(refine, ["fine_tuned", *pairs], "refined", name="refine_by_contrast"),
            Node(align, ["refined", *pairs], "aligned", name="align_by_siamese_pairs"),
            Node(
                assemble,
                ["untrained", "aligned", *labelled, "params:data_dir", "params:prior"],
                "model",
                name="assemble_ranker",
            ),
        ]
    else:
        nodes.append(Node(fit, ["untrained", *sides], "model", name="train_autoencoder"))
    return Pipeline([*nodes, _weighing("model", intel=protocol == "p3")])


def scoring_stage() -> Pipeline:
    """`evidence`, from a saved model."""
    load = Node(
        load_model,
        ["target", "params:data_dir", "params:model_path", "params:prior"],
        "chosen_model",
        name="load_model",
    )
    return Pipeline([load, _weighing("chosen_model")])


def _weighing(model: str, intel: bool = True) -> Node:
    return Node(
        weigh_evidence,
        [model, "target", "verdicts"] + ["params:intel"] * intel,
        "evidence",
        name="weigh_evidence",
    )
