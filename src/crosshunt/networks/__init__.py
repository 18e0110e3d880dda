"""Torch modules, losses and the one training loop. These need only torch and NumPy."""

from typing import Literal

# Here, so that an estimator can name it without importing torch.
Device = Literal["auto", "cpu", "cuda"]
