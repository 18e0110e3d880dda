"""Synthetic scenarios and augmentation."""

import numpy as np
import pytest

from crosshunt.records.labels import count_attacks
from crosshunt.simulate import synthetic
from crosshunt.simulate.hosts import simulate_host
from crosshunt.simulate.synthetic import Augmentation, Labelled, fidelity, imitate


@pytest.fixture(scope="module")
def real():
    host, labels = simulate_host(1, 1500)
    return Labelled(host, count_attacks(host, labels))


@pytest.mark.parametrize(("method", "width"), [("cgan", 512), ("vae", 512), ("vae", 10)])
def test_a_scenario_keeps_class_sizes_and_frequencies_without_merely_copying(
    real, method, width, monkeypatch
):
    monkeypatch.setattr(synthetic, "MAX_WIDTH", width)
    made = imitate(real, method, device="cpu")
    assert (len(made.behaviours.processes), made.attacks.sum()) == (1507, 7)
    assert made.behaviours.processes["behaviour"].is_sorted()
    benign = fidelity(real, made)[0]
    assert benign["frequency_error"] < 0.15
    assert benign["copies"] < 0.95


def test_fidelity_of_a_part_by_hand(real):
    host = real.behaviours
    half = host.take(np.arange(0, 1500, 2))
    (row,) = fidelity(real, Labelled.unlabelled(half))
    cells = host.matrix.toarray()[host.row_of[:1500]]
    before, after = cells.mean(axis=0), cells[::2].mean(axis=0)
    assert row["copies"] == 1
    assert row["frequency_error"] == pytest.approx(np.abs(after - before).sum() / before.sum(), rel=1e-4)
    assert row["frequency_correlation"] == pytest.approx(np.corrcoef(before, after)[0, 1], rel=1e-4)


def test_augmentation_adds_attacks_to_the_source_alone_and_keeps_the_real_ones(real):
    source, target = real.behaviours, simulate_host(2, 500)[0]
    made = Augmentation.make(source, real.attacks, target, "vae", device="cpu")
    old, attacks, new = made.apply(source, real.attacks, target)
    assert attacks.sum() == 7 + 7 * synthetic.ATTACK_COPIES
    assert (attacks[np.searchsorted(old.ids, source.ids)] >= real.attacks).all()
    assert len(new.processes) == len(target.processes) + len(target)
    assert not made.target.attacks.any()


def test_a_view_holds_the_processes_that_have_it(real):
    host = real.behaviours
    connected = host.matrix[:, host.columns_of("netflow")].sum(axis=1) > 0
    seen = real.through("netflow")
    assert seen.behaviours.views == ["netflow"]
    assert len(seen.behaviours.processes) == host.counts[connected].sum()
    assert seen.attacks.sum() == real.attacks[connected].sum() == 2
