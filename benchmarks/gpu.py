"""The training loop on a GPU, beside a plain PyTorch loop: `python -m benchmarks.gpu [PART ...]`.

It needs only torch, NumPy and safetensors. A step's time is the median over epochs, after two to warm up.
"""

import sys
import time

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

from crosshunt.networks.architecture import Architecture
from crosshunt.networks.devices import pick_device
from crosshunt.networks.tokens import Basis
from crosshunt.networks.training import Schedule, Training, seeded, train_together
from crosshunt.networks.transvae import TransVAE

FEATURES = 13
LARGE = Architecture(256, 8, 4, feedforward=8, latent_dim=64, dropout=0.1, beta=0.1, norm_first=False)
FAST = {"capture": True, "bf16": True}
PATHS = {
    "data on the device, fused Adam": ({}, 1),
    "and a CUDA graph": ({"capture": True}, 1),
    "and bf16 (the default)": (FAST, 1),
    "five seeds at once, each": (FAST, 5),
    "one seed, `compile=true`": (FAST | {"compile": True}, 1),
    "five seeds, `compile=true`, each": (FAST | {"compile": True}, 5),
}


def table(rows, seed=0):
    """Made-up rows whose labels follow two rules, with one label in twenty flipped."""
    with seeded(seed):
        x = torch.rand(rows, FEATURES)
        rule = (x[:, 0] * x[:, 1] > 0.4) | (x[:, 2] > 0.8)
        return x, (rule ^ (torch.rand(rows) < 0.05)).float()


def transvae(design, seed=0):
    with seeded(seed):
        return TransVAE(Basis([np.linspace(0, 1, 9)] * FEATURES, [False] * FEATURES), design)


class Clock:
    """Notes the time at which each epoch starts."""

    def __init__(self, device):
        self.device, self.times = device, []

    def __call__(self, epoch):
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())

    def milliseconds(self, steps):
        return 1000 * np.median(np.diff(self.times)[2:]) / steps


def plain_loop(network, data, schedule, device):
    """The loop of PyTorch's tutorial. Returns a step's milliseconds."""
    loader = DataLoader(TensorDataset(*data), schedule.batch_size, shuffle=True)
    adam, clock = torch.optim.Adam(network.to(device).parameters(), schedule.learning_rate), Clock(device)
    for epoch in range(schedule.epochs):
        clock(epoch)
        for batch in loader:
            adam.zero_grad()
            network.loss(*(part.to(device) for part in batch)).backward()
            adam.step()
    network.eval()
    return clock.milliseconds(len(loader))


def our_loop(networks, data, schedule, device, **options):
    """Returns a step's milliseconds for each network."""
    data, clock = [part.to(device) for part in data], Clock(device)

    def training(seed, network):
        def loss(index):
            return network.loss(*(part[index] for part in data))

        timing = {"on_epoch": None if seed else clock}
        return Training(
            network.to(device), loss, len(data[0]), schedule, seed=seed, label="", **timing | options
        )

    train_together([training(seed, network) for seed, network in enumerate(networks)])
    return clock.milliseconds(len(data[0]) // schedule.batch_size * len(networks))


def steps(device, paths=PATHS):
    """DF-TransVAE at width 256, with 4 layers and 13 tokens."""
    for batch in (128, 1024):
        data, schedule = table(20 * batch), Schedule(8, batch, 1e-4)
        plain = plain_loop(transvae(LARGE), data, schedule, device)
        print(f"| {batch} | plain PyTorch | {plain:.2f} ms | |")
        for name, (options, seeds) in paths.items():
            start = time.perf_counter()
            ours = our_loop(
                [transvae(LARGE, seed) for seed in range(seeds)], data, schedule, device, **options
            )
            whole = time.perf_counter() - start
            print(f"| {batch} | {name} | {ours:.2f} ms | {plain / ours:.1f}x | ({whole:.0f} s in all)")


if __name__ == "__main__":
    gpu = pick_device("cuda")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    for part in sys.argv[1:] or ["steps"]:
        globals()[part](gpu)
