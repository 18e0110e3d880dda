"""The training loop on a GPU, beside a plain PyTorch loop: `python -m benchmarks.gpu [PART ...]`.

It needs only torch, NumPy and safetensors. A step's time is the median over epochs, after two to warm up.
"""

import sys
import time
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

from crosshunt.networks import alignment, autoencoder, mmd
from crosshunt.networks.architecture import Architecture
from crosshunt.networks.devices import pick_device
from crosshunt.networks.siamese import Pairs, Siamese
from crosshunt.networks.tokens import Basis
from crosshunt.networks.training import Schedule, Training, seeded, train, train_together
from crosshunt.networks.transvae import TransVAE

FEATURES = 13
ROWS = 2560  # of the other networks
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


def steps(device):
    """DF-TransVAE at width 256, with 4 layers and 13 tokens."""
    print("| Batch | Loop | Step | Speed-up |\n|---|---|---|---|")
    for batch in (128, 1024):
        data, schedule = table(20 * batch), Schedule(8, batch, 1e-4)
        plain = plain_loop(transvae(LARGE), data, schedule, device)
        print(f"| {batch} | plain PyTorch | {plain:.2f} ms | |")
        for name, (options, seeds) in PATHS.items():
            networks = [transvae(LARGE, seed) for seed in range(seeds)]
            ours = our_loop(networks, data, schedule, device, **options)
            print(f"| {batch} | {name} | {ours:.2f} ms | {plain / ours:.1f}x |")


def agreement(device):
    """The validation loss that each loop reaches from the same three starts."""
    data, schedule = table(12_800), Schedule(6, 128, 1e-4)
    held = [part.to(device) for part in table(8192, seed=1)]
    plain, fast, compiled, untrained = ([transvae(LARGE, seed) for seed in range(3)] for _ in range(4))
    for seed, network in enumerate(plain):
        with seeded(seed):
            plain_loop(network, data, schedule, device)
    our_loop(fast, data, schedule, device, **FAST)
    our_loop(compiled, data, schedule, device, **FAST, compile=True)
    loops = {"untrained": untrained, "plain PyTorch": plain, "default": fast, "`compile=true`": compiled}
    print("| Loop | Validation loss of each seed |\n|---|---|")
    with torch.no_grad():
        for name, networks in loops.items():
            print(f"| {name} | {', '.join(f'{n.to(device).eval().loss(*held):.4f}' for n in networks)} |")


def train_autoencoder(device, schedule):
    rows = (torch.rand(ROWS, 2000) < 0.01).to(device)
    network = autoencoder.Autoencoder(2000, 64).to(device)
    autoencoder.reconstruct(network, rows, np.ones(ROWS), schedule, seed=0, label="")


def train_siamese(device, schedule):
    rows, number = (torch.rand(ROWS, 2000) < 0.01).to(device), np.arange(ROWS)
    networks = autoencoder.Autoencoder(2000, 64).to(device), Siamese(64).to(device)
    pairs, terms = Pairs(number % 7, number % 2, device), ("contrast", "reconstruction", "siamese")
    alignment.align(*networks, rows, np.ones(ROWS), pairs, terms, schedule, seed=0, label="")


def train_mmd(device, schedule):
    source = torch.rand(ROWS, 120), torch.rand(ROWS).round()
    target = torch.rand(100, 80), torch.rand(100).round(), torch.ones(1, 100), torch.rand(ROWS, 80)
    domains = mmd.Domains(*(part.to(device) for part in (*source, *target)))
    network = mmd.TransferNetwork(120, 80, mmd.ARCHITECTURES["deep"]).to(device)
    mmd.train_transfer(network, domains, schedule, ROWS, alpha=1.0)


def plain_train(module, loss, rows, schedule, *, on_epoch, **options):
    """A plain loop round a network's own loss. Its data is already on the device, which favours this loop."""
    adam, device = torch.optim.Adam(module.parameters()), next(module.parameters()).device
    for epoch in range(schedule.epochs):
        on_epoch(epoch)
        for index in DataLoader(range(rows), schedule.batch_size, shuffle=True):
            adam.zero_grad()
            loss(index.to(device)).backward()
            adam.step()


def others(device):
    """The project's other networks, at batch 128, through the functions that train them."""

    def milliseconds(start, home, loop, device):
        clock = Clock(device)
        with seeded(0), patch.object(home, "train", partial(loop, on_epoch=clock)):
            start(device, Schedule(8, 128))
        return clock.milliseconds(ROWS // 128)

    print(
        "| Network | Plain PyTorch, GPU | This loop, GPU | Speed-up | This loop, CPU |\n|---|---|---|---|---|"
    )
    for name, start, home in (
        ("Autoencoder", train_autoencoder, autoencoder),
        ("Siamese, joint loss", train_siamese, alignment),
        ("MMD", train_mmd, mmd),
    ):
        runs = (plain_train, device), (train, device), (train, torch.device("cpu"))
        plain, ours, cpu = (milliseconds(start, home, *run) for run in runs)
        print(f"| {name} | {plain:.2f} ms | {ours:.2f} ms | {plain / ours:.1f}x | {cpu:.2f} ms |")


if __name__ == "__main__":
    gpu, parts = pick_device("cuda"), {part.__name__: part for part in (steps, agreement, others)}
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {torch.get_num_threads()} CPU threads")
    for name in sys.argv[1:] or parts:
        parts[name](gpu)
