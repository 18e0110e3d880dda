"""The settings of the host networks under each preset."""

import math
from dataclasses import dataclass, replace

from crosshunt.networks.training import Schedule
from crosshunt.simulate.synthetic import Augment


@dataclass(frozen=True)
class Recipe:
    """How the networks are built and trained. Sizes and rates are the paper's, where it gives one."""

    epochs: int = 100
    batch_size: int = 128
    learning_rate: float = 1e-4
    pair_epochs: int = 100
    pair_learning_rate: float = 1e-4
    batches: tuple[int, int] | None = None
    """The fewest and the most in an epoch. Between them, or with None, it is a pass over the processes."""
    warm_start: bool = True
    """Begin with each attribute's frequency as the output."""
    validation_share: float = 0.0
    """Of the source's processes, held out of pretraining for the validation curve of Figure 7."""
    augment: Augment = "none"
    """The generators whose synthetic rows join the real ones under P3."""
    plain_pairs: bool = False
    """Draw every process as an anchor equally often, and sum Equation 15 over the whole batch."""
    share: float = 0.6
    """Of the total attribute score, to be held by the attributes that selection keeps."""
    max_width: int = 512
    """The networks read this many attributes at most, the commonest."""
    latent: int = 32
    clusters: int = 8
    replay: float = 0.5
    """Lambda of Equation 14: the weight of a source process while fine-tuning."""
    dropout: float = 0.1
    """While fine-tuning under P2."""
    attack_aware: bool = False
    """Train for ranking: on words of names too, each behaviour alike, the source's attacks as a group."""
    noise: float = 0.0
    """The share of attributes hidden from the pairs."""
    attention: bool = True
    selection: bool = True
    contrastive: bool = True
    siamese: bool = True

    def schedule(self, processes: int, *, pairs: bool = False) -> Schedule:
        """For the autoencoder alone, or for the steps that train on pairs."""
        draws = max(int(processes), 2)  # batch normalisation needs two
        if self.batches:
            fewest, most = self.batches
            draws = self.batch_size * min(max(math.ceil(processes / self.batch_size), fewest), most)
        if pairs:
            return Schedule(self.pair_epochs, self.batch_size, self.pair_learning_rate, draws=draws)
        return Schedule(self.epochs, self.batch_size, self.learning_rate, draws=draws)


PAPER = Recipe(warm_start=False, validation_share=0.1, augment="both", plain_pairs=True)
QUICK = Recipe(epochs=30, learning_rate=1e-2, pair_epochs=15, pair_learning_rate=5e-4, batches=(6, 10))
# Short on purpose: trained longer, the space keeps the clusters and forgets what tells attacks apart.
RANKING = replace(
    QUICK,
    epochs=10,
    batch_size=64,
    batches=(6, 6),
    share=1.0,
    clusters=32,
    attack_aware=True,
    noise=0.1,
)


def recipe_for(preset: str, protocol: str) -> Recipe:
    """The recipe that a job trains with."""
    if preset == "paper":
        return PAPER
    return RANKING if protocol == "p3" else QUICK
