"""The training loop, on a CPU and, where there is one, on a GPU."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from crosshunt.errors import UserError
from crosshunt.networks import checkpoints
from crosshunt.networks.devices import pick_device
from crosshunt.networks.training import Schedule, Training, seeded, train, train_together

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
ROWS = 203


class Problem:
    """A small regression, and a network for it."""

    def __init__(self, device, dropout=0.0, seed=0):
        with seeded(seed):
            self.x = torch.randn(ROWS, 6).to(device)
            layers = nn.Linear(6, 32), nn.Tanh(), nn.Dropout(dropout), nn.Linear(32, 1)
            self.module = nn.Sequential(*layers).to(device)
        self.y = self.x[:, :1] * self.x[:, 1:2] + self.x[:, 2:3]

    def loss(self, index):
        return (self.module(self.x[index]) - self.y[index]).square().mean()

    def validate(self):
        return self.loss(slice(None))

    def training(self, schedule, **options):
        return Training(self.module, self.loss, ROWS, schedule, **{"seed": 1, "label": "test"} | options)

    def train(self, schedule, **options):
        return train_together([self.training(schedule, **options)])[0]

    def weights(self):
        return nn.utils.parameters_to_vector(self.module.parameters()).detach()


@pytest.mark.parametrize("decoupled", [False, True])
def test_steps_equal_those_of_torchs_own_adam(device, decoupled):
    ours, batches = Problem(device), []
    theirs = copy.deepcopy(ours)
    schedule = Schedule(3, 32, 1e-2, weight_decay=0.1, decoupled=decoupled, betas=(0.5, 0.99))

    def loss(index):
        batches.append(index)
        return ours.loss(index)

    train(ours.module, loss, ROWS, schedule, seed=0, label="test", rates={ours.module[0]: 1e-3})

    groups = [
        {"params": theirs.module[0].parameters(), "lr": 1e-3},
        {"params": theirs.module[3].parameters()},
    ]
    adam = (torch.optim.AdamW if decoupled else torch.optim.Adam)(groups, 1e-2, (0.5, 0.99), weight_decay=0.1)
    for index in batches:
        adam.zero_grad()
        theirs.loss(index).backward()
        adam.step()
    torch.testing.assert_close(ours.weights(), theirs.weights())


@pytest.mark.parametrize(("rows", "sizes"), [(10, [4, 4, 2]), (9, [4, 5]), (3, [3]), (1, [1])])
def test_an_epoch_has_each_row_once_and_no_batch_of_one(device, rows, sizes):
    problem, batches = Problem(device), []

    def loss(index):
        batches.append(index.tolist())
        return problem.loss(index)

    train(problem.module, loss, rows, Schedule(1, 4), seed=0, label="test")
    assert [len(batch) for batch in batches] == sizes
    assert sorted(np.concatenate(batches)) == list(range(rows))


def test_rows_are_drawn_in_proportion_to_their_weights(device):
    problem, batches = Problem(device), []

    def loss(index):
        batches.append(index)
        return problem.loss(index)

    train(problem.module, loss, 3, Schedule(1, 1000, draws=8000), seed=0, label="test", weights=[1, 0, 3])
    assert torch.cat(batches).bincount().tolist() == pytest.approx([2000, 0, 6000], rel=0.06)


def test_history_holds_the_mean_over_rows(device):
    problem = Problem(device)
    history = problem.train(Schedule(4, 50, learning_rate=0.0), validate=problem.validate, capture=True)
    assert history.train == pytest.approx([problem.validate().item()] * 4, rel=1e-5)
    assert history.validation == pytest.approx(history.train, rel=1e-5)


def test_the_seed_decides_the_result_and_the_callers_random_numbers_are_kept(device):
    first, again, other = (Problem(device, dropout=0.3) for _ in range(3))
    torch.manual_seed(5)
    expected = torch.rand(3, device=device)
    torch.manual_seed(5)
    for problem, seed in ((first, 1), (again, 1), (other, 2)):
        problem.train(Schedule(3, 32), seed=seed, capture=True)
    assert torch.equal(torch.rand(3, device=device), expected)
    assert torch.equal(first.weights(), again.weights())
    assert not torch.equal(first.weights(), other.weights())


def test_patience_stops_training_and_the_best_epoch_is_kept(device):
    problem, losses, seen = Problem(device), iter([3, 1, 2, 2, 0]), []

    def validate():
        assert not problem.module.training and not torch.is_grad_enabled()
        seen.append(problem.weights())
        return next(losses)

    history = problem.train(Schedule(10, 32, patience=2), validate=validate, capture=True)
    assert history.validation == [3, 1, 2, 2]
    assert torch.equal(problem.weights(), seen[1])


def test_annealing_moves_a_weight_by_the_sum_of_its_rates(device):
    # With a constant gradient, each of Adam's steps is exactly the learning rate.
    module = nn.Linear(1, 1, bias=False).to(device)
    nn.init.zeros_(module.weight)
    schedule = Schedule(10, 2, 0.01, anneal=True)
    train(module, lambda _: -module.weight.sum(), 20, schedule, seed=0, label="test", capture=True)
    done = (np.arange(100) + 0.5) / 100
    rates = 0.01 * np.minimum(done / 0.05, np.cos(np.pi * done / 2) ** 2)
    assert module.weight.item() == pytest.approx(rates.sum(), rel=1e-3)


def test_a_captured_step_sees_what_on_epoch_changes(device):
    problem = Problem(device)
    history = problem.train(
        Schedule(5, 32, 0.0), on_epoch=lambda epoch: problem.y.fill_(100 * epoch), capture=True
    )
    assert np.sqrt(history.train) == pytest.approx([0, 100, 200, 300, 400], abs=1)


def test_a_loss_that_reads_values_back_and_changes_shape_still_trains(device):
    problem = Problem(device)

    def loss(index):
        return problem.loss(index[problem.y[index, 0] > problem.y[index].min().item()])

    history = train(problem.module, loss, ROWS, Schedule(30, 32, 2e-2), seed=0, label="test")
    assert history.train[-1] < history.train[0] / 4


def test_networks_trained_together_end_as_they_would_alone(device):
    schedules = [Schedule(6, 32), Schedule(4, 16, anneal=True), Schedule(6, 32)]
    alone, together = ([Problem(device, 0.3, seed) for seed in range(3)] for _ in range(2))

    def trainings(problems):
        pairs = enumerate(zip(problems, schedules, strict=True))
        return [p.training(s, seed=i, validate=p.validate, capture=True, bf16=True) for i, (p, s) in pairs]

    assert train_together(trainings(together)) == [train_together([each])[0] for each in trainings(alone)]
    assert all(torch.equal(a.weights(), b.weights()) for a, b in zip(alone, together, strict=True))


def test_an_interrupted_training_resumes_to_the_same_result(device, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    whole, broken, resumed = (Problem(device, dropout=0.3) for _ in range(3))
    schedule, epochs = Schedule(6, 32, 1e-2, anneal=True), []
    options = {"checkpoint": tmp_path / "new" / "run.safetensors", "capture": True}

    def interrupt(epoch):
        if epoch == 3:
            raise KeyboardInterrupt

    expected = whole.train(schedule, validate=whole.validate, capture=True)
    with pytest.raises(KeyboardInterrupt):
        broken.train(schedule, validate=broken.validate, on_epoch=interrupt, **options)
    assert resumed.train(schedule, validate=resumed.validate, on_epoch=epochs.append, **options) == expected
    assert epochs == [3, 4, 5]
    assert torch.equal(resumed.weights(), whole.weights())


@pytest.mark.parametrize("cause", ["damaged", "another training"])
def test_a_checkpoint_that_does_not_fit_is_not_resumed_from(tmp_path, caplog, monkeypatch, cause):
    monkeypatch.setattr(checkpoints.logger, "handlers", [caplog.handler])
    path, cpu = tmp_path / "run.safetensors", torch.device("cpu")
    Problem(cpu).train(Schedule(2, 32), checkpoint=path, seed=1 if cause == "damaged" else 2)
    if cause == "damaged":
        path.write_bytes(path.read_bytes()[:-9])
    assert Problem(cpu).train(Schedule(2, 32), checkpoint=path) == Problem(cpu).train(Schedule(2, 32))
    assert cause in caplog.text


def test_a_loss_that_is_not_finite_is_an_error(device):
    problem = Problem(device)
    problem.y[0] = torch.inf
    with pytest.raises(UserError, match="test: the loss is not a finite number in epoch 1"):
        problem.train(Schedule(2, 32))


def test_a_small_network_trains_on_one_thread_and_the_callers_settings_are_kept():
    before, seen = torch.get_num_threads(), []
    torch.set_num_threads(2)
    try:
        Problem(torch.device("cpu")).train(
            Schedule(1, 32), on_epoch=lambda _: seen.append(torch.get_num_threads())
        )
        assert (seen, torch.get_num_threads()) == ([1], 2)
        assert torch.tensor(1e-30) * 1e-10 > 0
    finally:
        torch.set_num_threads(before)


def test_training_does_not_import_the_compiler():
    code = (
        "import sys, torch; from crosshunt.networks.training import *; m = torch.nn.Linear(1, 1);"
        "train(m, lambda i: m.weight.sum(), 4, Schedule(1, 2), seed=0, label='');"
        "assert 'torch._dynamo' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}; {code}"], check=True)


def test_a_missing_gpu_or_a_wrong_name_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert pick_device("auto").type == "cpu"
    with pytest.raises(UserError, match=r"device=cuda, but .* Use device=cpu"):
        pick_device("cuda")
    with pytest.raises(UserError, match="Did you mean 'cuda'"):
        pick_device("cude")


@gpu
def test_replayed_steps_equal_plain_steps():
    plain, replayed = (Problem(pick_device("cuda"), dropout=0.3) for _ in range(2))
    schedule = Schedule(6, 32, 1e-2, anneal=True)
    assert replayed.train(schedule, capture=True).train == pytest.approx(
        plain.train(schedule).train, rel=1e-5
    )
    torch.testing.assert_close(replayed.weights(), plain.weights())


@gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_bf16_reaches_the_loss_of_float32(compiled):
    exact, fast = (Problem(pick_device("cuda")) for _ in range(2))
    schedule = Schedule(20, 32, 1e-2, anneal=True)
    exact.train(schedule)
    fast.train(schedule, capture=True, bf16=True, compile=compiled)
    assert not torch.equal(fast.weights(), exact.weights())
    assert fast.validate().item() == pytest.approx(exact.validate().item(), rel=0.05)


@gpu
def test_running_out_of_device_memory_names_the_setting():
    problem = Problem(pick_device("cuda"))
    with pytest.raises(UserError, match="Lower batch_size"):
        train(
            problem.module,
            lambda _: torch.empty(2**40, device="cuda"),
            ROWS,
            Schedule(1, 8),
            seed=0,
            label="",
        )
