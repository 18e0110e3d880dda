"""Torch modules, losses and the one training loop. These need only torch and NumPy."""
