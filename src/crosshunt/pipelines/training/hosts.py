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
    from crosshunt.simulate.synthetic import Augmentation


def set_up(
    source: Behaviours, target: Behaviours, preset: str, seed: int, device: str, protocol: Protocol
) -> TransferRanker:
    """The untrained ranker, once it is clear that there is something to carry over."""
    from crosshunt.detectors.ranker.estimator import TransferRanker, check_common_views

    check_common_views(source or target, target)
    return TransferRanker(preset, protocol, seed, device)


def fit(ranker: TransferRanker, source: Behaviours, target: Behaviours) -> TransferRanker:
    """P0 to P2, which use no labels."""
    return copy(ranker).fit(source, None, target)


def augment(
    source: Behaviours, labels: pl.DataFrame, target: Behaviours, method: Any, seed: int, device: str
) -> Augmentation:
    """With no source, the target stands in for it, here and in the steps that follow."""
    from crosshunt.simulate.synthetic import Augmentation

    return Augmentation.make(source or target, _attacks(source, labels), target, method, seed, device)


def pretrain(
    ranker: TransferRanker,
    source: Behaviours,
    target: Behaviours,
    synthetic: Augmentation,
    selection: AttributeSelection,
) -> SiameseTransfer:
    source, _, target = synthetic.apply(source or target, None, target)
    return ranker.networks().pretrain(source, target, selection)


def fine_tune(
    networks: SiameseTransfer, source: Behaviours, target: Behaviours, synthetic: Augmentation
) -> SiameseTransfer:
    source, _, target = synthetic.apply(source or target, None, target)
    return networks.fine_tune(source, target)


def refine(
    networks: SiameseTransfer,
    source: Behaviours,
    labels: pl.DataFrame,
    target: Behaviours,
    synthetic: Augmentation,
) -> SiameseTransfer:
    return networks.refine(*synthetic.apply(source or target, _attacks(source, labels), target))


def align(
    networks: SiameseTransfer,
    source: Behaviours,
    labels: pl.DataFrame,
    target: Behaviours,
    synthetic: Augmentation,
) -> SiameseTransfer:
    return networks.align(*synthetic.apply(source or target, _attacks(source, labels), target))


def assemble(
    ranker: TransferRanker,
    networks: SiameseTransfer,
    source: Behaviours,
    labels: pl.DataFrame,
    target: Behaviours,
) -> TransferRanker:
    """The model that is saved."""
    return copy(ranker).assemble(networks, source or None, _attacks(source, labels), target)


def load_model(target: Behaviours, data_dir: Path, model_path: Path | None) -> TransferRanker:
    from crosshunt.datasets.bundles import choose_model
    from crosshunt.detectors.ranker import TransferRanker

    return TransferRanker.load(
        choose_model("transfer_p3", data_dir, model_path, simulated_target=target.simulated)
    )


def weigh_evidence(ranker: TransferRanker, target: Behaviours, verdicts: pl.DataFrame) -> pl.DataFrame:
    """A row a behaviour: its score and the parts of it."""
    return ranker.evidence(target, dict(verdicts.select("behaviour_id", "attack").iter_rows()))


def _attacks(source: Behaviours, labels: pl.DataFrame) -> np.ndarray | None:
    from crosshunt.records.labels import count_attacks

    return count_attacks(source, labels) if source else None


def training_stage(protocol: Protocol) -> Pipeline:
    """`model` and `evidence`. Under P0 the source is read as `target`."""
    sides = ["target" if protocol == "p0" else "source", "target"]
    settings = ["params:preset", "params:seed", "params:device"]
    nodes = [Node(partial(set_up, protocol=protocol), sides + settings, "untrained", name="set_up")]
    labelled = ["source", "source_labels", "target"]
    if protocol == "p3":
        sides, pairs = [*sides, "synthetic"], [*labelled, "synthetic"]
        nodes += [
            Node(
                augment,
                [*labelled, "params:augment", *settings[1:]],
                "synthetic",
                name="augment_training_data",
            ),
            Node(pretrain, ["untrained", *sides, "selection"], "pretrained", name="pretrain_on_source"),
            Node(fine_tune, ["pretrained", *sides], "fine_tuned", name="fine_tune_on_target"),
            Node(refine, ["fine_tuned", *pairs], "refined", name="refine_by_contrast"),
            Node(align, ["refined", *pairs], "aligned", name="align_by_siamese_pairs"),
            Node(assemble, ["untrained", "aligned", *labelled], "model", name="assemble_ranker"),
        ]
    else:
        nodes.append(Node(fit, ["untrained", *sides], "model", name="train_autoencoder"))
    return Pipeline([*nodes, _weighing("model")])


def scoring_stage() -> Pipeline:
    """`evidence`, from a saved model."""
    load = Node(
        load_model, ["target", "params:data_dir", "params:model_path"], "chosen_model", name="load_model"
    )
    return Pipeline([load, _weighing("chosen_model")])


def _weighing(model: str) -> Node:
    return Node(weigh_evidence, [model, "target", "verdicts"], "evidence", name="weigh_evidence")
