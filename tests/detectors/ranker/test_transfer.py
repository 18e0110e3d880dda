"""The Siamese paper's method under its own recipe."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import entropy

from crosshunt.detectors.ranker.recipes import PAPER
from crosshunt.detectors.ranker.transfer import SiameseTransfer
from crosshunt.records.behaviours import attribute_keys
from crosshunt.simulate.hosts import simulate_host

SHORT = replace(PAPER, epochs=4, pair_epochs=1, batches=(3, 3))


@pytest.fixture(scope="module")
def sides():
    return simulate_host(1, 1500)[0], simulate_host(2, 1500)[0]


def test_an_epoch_of_the_paper_is_a_pass_over_the_processes():
    schedule = PAPER.schedule(17_569)
    assert schedule.epochs * -(-schedule.draws // schedule.batch_size) == 13_800


def test_selection_follows_the_papers_equations_and_spares_the_targets_own_attributes(sides):
    source, target = sides
    networks = SiameseTransfer(recipe=SHORT)
    selection = networks.select(source)
    scores = selection.scores
    entropies = entropy([scores["frequency"], 1 - scores["frequency"]])
    np.testing.assert_allclose(
        scores["entropy"], (entropies - entropies.min()) / np.ptp(entropies), atol=1e-9
    )
    kept = scores.filter("kept")["score"]
    assert kept[:-1].sum() < 0.6 * scores["score"].sum() <= kept.sum()
    own = set(target.attribute_keys) - set(source.attribute_keys)
    assert own
    columns = networks.pretrain(source, target, selection).columns_
    assert set(columns) == own | set(attribute_keys(scores.filter("kept")))


def test_the_papers_network_starts_knowing_nothing_and_has_a_validation_curve(sides):
    source, _ = sides
    networks = SiameseTransfer("p0", replace(SHORT, learning_rate=1e-2))
    untrained = networks.untrained([source], None, attention=True)
    assert untrained.score(source) ** 2 == pytest.approx(len(untrained.columns_) / 4, rel=0.2)
    curves = networks.fit(source, None, source).curves_
    assert len(curves["Pretraining, validation"]) == len(curves["Pretraining"]) == 4
    assert curves["Pretraining, validation"][-1] < curves["Pretraining, validation"][0] / 2


def test_the_paper_trains_on_the_rows_of_both_generators(sides):
    source, target = sides
    made = SiameseTransfer().augment(source, None, target)
    assert len(made.source.behaviours.processes) == 2 * len(source)
    assert len(made.target.behaviours.processes) == 2 * len(target)
