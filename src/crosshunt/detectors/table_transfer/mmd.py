"""The MMD paper's model as an estimator."""

from threading import Lock
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from pydantic import NonNegativeInt

from crosshunt.bundle import Storable
from crosshunt.detectors.table_transfer.model import Activation, Alpha, Size, TableModel
from crosshunt.errors import UserError
from crosshunt.networks import Device
from crosshunt.networks.devices import one_thread, pick_device
from crosshunt.networks.mmd import ARCHITECTURES, Architecture, Domains, TransferNetwork, train_transfer
from crosshunt.networks.training import Schedule, seeded
from crosshunt.records.encoding import TableEncoder
from crosshunt.records.table import Labels, Table

LEAST_BATCHES = 20  # of an epoch, or a small source would get a handful of steps in all
_SCORING = Lock()  # torch has one count of threads, which two scorers would not put back


class StoredNetwork(Storable):
    """A `TransferNetwork` on the CPU. It is stored without the source's projection, which scores nothing."""

    def __init__(
        self,
        source_width: int,
        target_width: int,
        architecture: Architecture,
        activation: str,
        members: int,
        seed: int,
    ) -> None:
        self.design = [source_width, target_width, architecture, activation, members]
        with seeded(seed):
            self._module = TransferNetwork(source_width, target_width, architecture, activation, members)

    def fit(
        self, arrays: list[np.ndarray], schedule: Schedule, rows: int, device: str, **options: Any
    ) -> Self:
        """`arrays` are the fields of `Domains`, and `options` those of `train_transfer`."""
        place = pick_device(device)
        domains = Domains(*(torch.as_tensor(array, dtype=torch.float32, device=place) for array in arrays))
        with one_thread():
            train_transfer(self._module.to(place), domains, schedule, rows, **options)
        self._module.cpu()
        return self

    @torch.no_grad()
    def chances(self, rows: np.ndarray) -> np.ndarray:
        """(members, rows) chances of an attack for encoded target rows."""
        with _SCORING, one_thread():
            logits = [self._module(part) for part in torch.from_numpy(rows).split(2048)]
            return torch.cat(logits, dim=1).double().sigmoid().numpy()

    @torch.no_grad()
    def common(self, rows: np.ndarray, domain: str) -> np.ndarray:
        """Encoded rows of the `source` or the `target` in the first member's common space."""
        return self._module.get_submodule(domain)(torch.from_numpy(rows))[0].numpy()

    def to_state(self) -> dict[str, Any]:
        weights = {
            name: own for name, own in self._module.state_dict().items() if not name.startswith("source.")
        }
        return {"design": self.design, "weights": weights}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        source_width, target_width, architecture, activation, members = state["design"]
        restored = cls(source_width, target_width, architecture, activation, members, seed=0)
        restored._module.load_state_dict(
            restored._module.source.state_dict(prefix="source.") | state["weights"]
        )
        return restored


class PaperTransfer(TableModel):
    """The model as published: one network on min-max scaled columns, and a threshold of one half.

    `architecture` is `wide` (section 4.2.2, three epochs) or `deep` (section 4.2.1, four epochs).
    """

    def __init__(
        self,
        architecture: Size = "wide",
        activation: Activation = "relu",
        alpha: Alpha = 0.1,
        seed: NonNegativeInt = 0,
        device: Device = "auto",
    ) -> None:
        self.architecture = architecture
        self.activation = activation
        self.alpha = alpha
        self.seed = seed
        self.device = device

    def fit(
        self,
        target: Table,
        verdicts: Labels,
        source: Table | None = None,
        source_labels: Labels | None = None,
    ) -> Self:
        self.check_settings()
        attack = verdicts.of_both_classes("target")
        if source is None or source_labels is None:
            raise UserError("preset=paper needs a labelled source. Give source=PATH, or use preset=default.")
        source_attack = source_labels.of_both_classes("source")[source_labels.known]
        self.encoder_ = TableEncoder("minmax").fit(target.features)
        self._source_encoder = TableEncoder("minmax").fit(source.features)
        rows, known = self.encoder_.one_hot(target.features), verdicts.known
        source_rows = self._source_encoder.one_hot(source.features[source_labels.known])
        self.network_ = StoredNetwork(
            source_rows.shape[1],
            rows.shape[1],
            ARCHITECTURES[self.architecture],
            self.activation,
            1,
            self.seed,
        )
        arrays = [
            source_rows,
            source_attack,
            rows[known],
            attack[known],
            np.ones((1, known.sum())),
            rows[~known],
        ]
        schedule = Schedule(4 if self.architecture == "deep" else 3, 1024)
        epoch_rows = max(len(source_rows), LEAST_BATCHES * schedule.batch_size)
        # As if the labelled rows were repeated to fill a batch. Counted once, a few would be drowned.
        weight = min(known.sum() / schedule.batch_size, 1.0)
        self.network_.fit(
            arrays, schedule, epoch_rows, self.device, alpha=self.alpha, source_weight=weight, seed=self.seed
        )
        self.threshold_, self.simulated = 0.5, target.simulated
        self._note_rows(target.features[known], source.all_columns[source_labels.known])
        return self

    def spaces(
        self, frame: pd.DataFrame, domain: Literal["source", "target"]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A domain's rows as they enter the network, and in the common space. A saved model has no source."""
        rows = (self._source_encoder if domain == "source" else self.encoder_).one_hot(frame)
        return rows, self.network_.common(rows, domain)

    @classmethod
    def migrate(cls, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        return {name: value for name, value in state.items() if name != "source_encoder_"}

    @property
    def _reader(self) -> TableEncoder:
        return self.encoder_

    def _score(self, frame: pd.DataFrame) -> np.ndarray:
        return self.network_.chances(self.encoder_.one_hot(frame))[0]
