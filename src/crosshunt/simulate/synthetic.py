"""Synthetic processes that a cGAN or a VAE has learnt from real ones."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Literal, Self, get_args

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack, vstack

from crosshunt.bundle import Storable
from crosshunt.records.behaviours import Behaviours, pooled_attributes

Method = Literal["cgan", "vae"]
Augment = Literal["none", "cgan", "vae", "both"]

MAX_PROCESSES = 5000  # of a class. Synthetic rows repeat less than real ones, and so cost detectors more
MAX_WIDTH = 512
MAX_TRAINING_ROWS = 20_000
ATTACK_COPIES = 4  # synthetic attacks that augmentation adds for each known one


@dataclass
class Labelled(Storable):
    """Behaviours, and how many processes of each are attacks."""

    behaviours: Behaviours
    attacks: np.ndarray

    @classmethod
    def unlabelled(cls, side: Behaviours) -> Self:
        """With no known attack."""
        return cls(side, np.zeros(len(side), int))

    @classmethod
    def from_rows(
        cls, matrix: csr_array, attributes: pl.DataFrame, counts: np.ndarray, attacks: np.ndarray
    ) -> Self:
        """From rows that may be equal, each standing for `counts` nameless processes."""
        processes = pl.DataFrame({"behaviour": np.repeat(np.arange(len(counts)), counts)})
        merged = Behaviours.from_matrix(processes, matrix, attributes)
        totals = np.bincount(merged.row_of[np.cumsum(counts) - 1], attacks, len(merged)).astype(int)
        return cls(merged.anonymous(), totals)  # the order of the processes would give their classes away

    def __add__(self, other: Self) -> Self:
        if not other.behaviours:
            return self
        sides = self.behaviours, other.behaviours
        columns = pooled_attributes(*sides)
        return self.from_rows(
            vstack([side.aligned(columns) for side in sides], "csr"),
            columns,
            np.concatenate([side.counts for side in sides]),
            np.concatenate([self.attacks, other.attacks]),
        )

    def through(self, view: str) -> Self:
        """The processes that have an attribute in `view`, seen through it alone."""
        whole = self.behaviours
        if view not in whole.views:
            return self.unlabelled(Behaviours.empty())
        present = (whole.patterns(view) > 0)[whole.row_of]
        seen = whole.take(present).only([view])
        shares = (self.attacks / whole.counts)[whole.row_of[present]]
        return type(self)(seen, np.bincount(seen.row_of, shares).round().astype(int))


def imitate(
    real: Labelled, method: Method, sizes: tuple[int, int] | None = None, seed: int = 0, device: str = "auto"
) -> Labelled:
    """Train a generator by class, and draw `sizes` benign and attack processes, or as many as are real.

    Attributes that always occur together are one column to the network. It reads the `MAX_WIDTH` commonest
    columns, and the rest are drawn independently at their class's frequency.
    """
    import torch

    from crosshunt.networks.devices import pick_device
    from crosshunt.networks.generators import GENERATORS
    from crosshunt.networks.training import seeded

    random, where = np.random.default_rng(seed), pick_device(device)
    by_class = np.stack([real.behaviours.counts - real.attacks, real.attacks])
    totals = by_class.sum(axis=1)
    drawn = np.minimum(totals if sizes is None else np.multiply(sizes, totals > 0), MAX_PROCESSES)
    distinct, column_of = _distinct_columns(real.behaviours)
    frequencies = by_class @ distinct / np.maximum(totals, 1)[:, None]

    classes, rows = np.nonzero(by_class)
    kept = np.lexsort([-by_class[classes, rows], -classes])[:MAX_TRAINING_ROWS]
    classes, rows = classes[kept], rows[kept]
    cells = torch.from_numpy(distinct[rows][:, :MAX_WIDTH].astype(np.uint8).toarray())
    wanted = np.repeat([0, 1], drawn)
    with seeded(seed):
        generator = GENERATORS[method](torch.from_numpy(frequencies[:, :MAX_WIDTH])).to(where)
        generator.fit(cells.to(where), classes, by_class[classes, rows], seed=seed)
        modelled = csr_array(generator.sample(torch.from_numpy(wanted).to(where)).cpu().numpy())
    rest = vstack(
        [_independent(size, own[MAX_WIDTH:], random) for size, own in zip(drawn, frequencies, strict=True)]
    )
    matrix = csr_array(hstack([modelled, rest], "csr")[:, column_of])
    made = Labelled.from_rows(matrix, real.behaviours.attributes, np.ones(len(wanted), int), wanted)
    return replace(made, behaviours=replace(made.behaviours, simulated=real.behaviours.simulated))


def fidelity(real: Labelled, made: Labelled) -> list[dict[str, Any]]:
    """For each class: how well attribute frequencies are kept, and the share of copies of real rows.

    `frequency_error` is the summed absolute difference of the frequencies, over the sum of the real ones.
    """
    copies = np.isin(made.behaviours.ids, real.behaviours.ids)
    matrix, rows = made.behaviours.aligned(real.behaviours.attributes), []
    for name, old, new in (
        ("benign", real.behaviours.counts - real.attacks, made.behaviours.counts - made.attacks),
        ("attack", real.attacks, made.attacks),
    ):
        if old.any() and new.any():
            before, after = old / old.sum() @ real.behaviours.matrix, new / new.sum() @ matrix
            with np.errstate(invalid="ignore", divide="ignore"):
                rows.append(
                    {
                        "class": name,
                        "processes": int(new.sum()),
                        "behaviours": int(np.count_nonzero(new)),
                        "frequency_correlation": float(np.corrcoef(before, after)[0, 1])
                        if len(before) > 1
                        else np.nan,
                        "frequency_error": float(np.abs(after - before).sum() / before.sum()),
                        "copies": float(new[copies].sum() / new.sum()),
                    }
                )
    return rows


@dataclass
class Augmentation(Storable):
    """Synthetic rows for training. The source's are made by class, and the target's without any label."""

    source: Labelled | None = None
    target: Labelled | None = None

    @classmethod
    def make(
        cls,
        source: Behaviours,
        attacks: np.ndarray | None,
        target: Behaviours,
        method: Augment,
        seed: int = 0,
        device: str = "auto",
    ) -> Self:
        """From each generator, a synthetic process for each real behaviour, and `ATTACK_COPIES` for each
        known attack."""
        methods = [each for each in get_args(Method) if method in (each, "both")]
        if not methods:
            return cls()

        def made(side: Labelled) -> Labelled:
            sizes = len(side.behaviours), ATTACK_COPIES * side.attacks.sum()
            return reduce(add, (imitate(side, each, sizes, seed, device) for each in methods))

        return cls(made(_labelled(source, attacks)), made(Labelled.unlabelled(target)))

    def apply(
        self, source: Behaviours, attacks: np.ndarray | None, target: Behaviours
    ) -> tuple[Behaviours, np.ndarray | None, Behaviours]:
        """The arguments of a `fit`, with the synthetic rows added."""
        if self.source is None or self.target is None:
            return source, attacks, target
        old, new = _labelled(source, attacks) + self.source, Labelled.unlabelled(target) + self.target
        return old.behaviours, None if attacks is None else old.attacks, new.behaviours


def _labelled(side: Behaviours, attacks: np.ndarray | None) -> Labelled:
    return Labelled.unlabelled(side) if attacks is None else Labelled(side, attacks)


def _distinct_columns(side: Behaviours) -> tuple[csr_array, np.ndarray]:
    """The matrix of distinct columns, commonest first, and which of them each attribute is."""
    keys = side.ids @ side.matrix.astype(np.uint64)
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(-side.attribute_counts[first], kind="stable")
    return side.matrix[:, first[order]], np.argsort(order)[which]


def _independent(size: int, frequencies: np.ndarray, random: np.random.Generator) -> csr_array:
    """`size` rows of rare attributes, without a dense matrix of chances."""
    columns = np.repeat(np.arange(len(frequencies)), random.binomial(size, frequencies.clip(0, 1)))
    rows = random.integers(max(size, 1), size=len(columns))
    return csr_array((np.ones(len(columns), bool), (rows, columns)), shape=(size, len(frequencies)))
