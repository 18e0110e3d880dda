from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest
from scipy.sparse import random_array
from scipy.stats import entropy
from sklearn.metrics.pairwise import cosine_distances
from sklearn.preprocessing import normalize

from benchmarks.quality import hosts as host_quality
from crosshunt.detectors.evidence import PARTS
from crosshunt.detectors.ranker import TransferRanker
from crosshunt.detectors.ranker.likeness import nearest
from crosshunt.detectors.ranker.recipes import PAPER
from crosshunt.detectors.ranker.transfer import SiameseTransfer
from crosshunt.metrics.ranking import ndcg
from crosshunt.records.behaviours import Behaviours, attribute_keys
from crosshunt.records.labels import count_attacks
from crosshunt.simulate.hosts import simulate_host

BUNDLES = Path(__file__).parents[2] / "bundles"


def host(seed):
    behaviours, labels = simulate_host(seed, 1500)
    return behaviours, count_attacks(behaviours, labels)


@pytest.fixture(scope="module")
def sides():
    return *host(1), *host(2)


@pytest.fixture(scope="module")
def ranker(sides):
    return TransferRanker().fit(*sides[:3])


def test_the_parts_add_up_to_a_score_that_finds_the_attacks(ranker, sides):
    *_, target, truth = sides
    evidence = ranker.evidence(target)
    np.testing.assert_allclose(evidence.select(*PARTS).to_numpy().sum(axis=1), evidence["score"], atol=1e-4)
    assert ndcg(evidence["score"].to_numpy(), truth, target.counts) > 0.9


def test_the_seed_decides_the_ranking(ranker, sides):
    scores = [TransferRanker(seed=seed).fit(*sides[:3]).score(sides[2]).tolist() for seed in (0, 1)]
    assert scores[0] == ranker.score(sides[2]).tolist() != scores[1]


def test_a_source_with_other_names_counts_for_nothing(sides):
    source, _, target, _ = sides
    renamed = source.attributes.with_columns(name=pl.format("other{}", pl.int_range(pl.len())))
    foreign = Behaviours.from_matrix(source.processes, source.matrix, renamed)
    labels = foreign.count_among(source.processes["process_id"][-7:])
    with_source, alone = (
        TransferRanker().fit(foreign, labels, target),
        TransferRanker().fit(None, None, target),
    )
    assert with_source.score(target).tolist() == alone.score(target).tolist()


def test_verdicts_pin_behaviours_and_lift_an_attacks_children(ranker, sides):
    target = sides[2]
    names = [target.describe(row) for row in range(len(target))]
    implant = next(row for row, found in enumerate(names) if found["exec"][0].startswith("/tmp"))
    children = [row for row, found in enumerate(names) if found["parent"] == names[implant]["exec"]]
    cleared = next(
        row for row in np.argsort(-ranker.score(target)).tolist() if row not in [implant, *children]
    )
    verdicts = {target.behaviour_ids[implant]: True, target.behaviour_ids[cleared]: False}
    order = np.argsort(-ranker.evidence(target, verdicts)["score"].to_numpy()).tolist()
    assert (order[0], order[-1]) == (implant, cleared)
    assert set(order[1 : 1 + len(children)]) == set(children)


def test_selection_follows_the_papers_equations_and_spares_the_targets_own_attributes(sides):
    source, _, target, _ = sides
    networks = SiameseTransfer(recipe=replace(PAPER, epochs=5))
    selection = networks.select(source)
    scores = selection.scores
    entropies = entropy([scores["frequency"], 1 - scores["frequency"]])
    np.testing.assert_allclose(
        scores["entropy"], (entropies - entropies.min()) / np.ptp(entropies), atol=1e-9
    )
    kept = scores.filter("kept")["score"]
    assert kept[:-1].sum() < 0.6 * scores["score"].sum() <= kept.sum()
    columns = set(networks.pretrain(source, target, selection).columns_)
    own = set(target.attribute_keys) - set(source.attribute_keys)
    assert own
    assert columns == own | set(attribute_keys(scores.filter("kept")))


@pytest.mark.parametrize("processes", [1, 2])
def test_a_host_of_one_behaviour_is_ranked(processes):
    pairs = pl.DataFrame({"process": range(processes), "view": "event", "name": "EVENT_READ"})
    tiny = Behaviours.from_pairs(pl.DataFrame({"process_id": list("ab")[:processes]}), pairs)
    assert TransferRanker().fit(tiny, np.array([1]), tiny).score(tiny).tolist() == [0]


def test_nearest_matches_scikit_learn_over_dense_and_sparse_columns():
    vectors, references = (
        normalize(random_array((rows, 900), density=0.03, format="csr", rng=rows)) for rows in (70, 50)
    )
    distances, which = nearest(vectors, references)
    expected = cosine_distances(vectors, references)
    np.testing.assert_allclose(distances, expected.min(axis=1), atol=1e-5)
    assert which.tolist() == expected.argmin(axis=1).tolist()


def test_a_model_saved_by_the_first_release_scores_as_it_did():
    stored = pl.read_csv(BUNDLES / "transfer_p3.scores.csv")
    evidence = TransferRanker.load(BUNDLES / "transfer_p3.zip").evidence(
        Behaviours.load(BUNDLES / "behaviours.zip")
    )
    np.testing.assert_allclose(evidence.select(stored.columns), stored, atol=5e-3)


def test_such_a_model_loses_its_tables_of_names_when_it_is_saved_again(tmp_path):
    TransferRanker.load(BUNDLES / "transfer_p3.zip").save(tmp_path / "model.zip")
    old, new = (ZipFile(path).namelist() for path in (BUNDLES / "transfer_p3.zip", tmp_path / "model.zip"))
    assert any(name.endswith(".parquet") for name in old)
    saved = ZipFile(tmp_path / "model.zip")
    tables = [pl.read_parquet(saved.read(name)) for name in new if name.endswith(".parquet")]
    assert not [table for table in tables if "name" in table.columns]


@pytest.mark.usefixtures("shared")
def test_quality_on_the_six_adapt_tasks():
    tasks = host_quality.TASKS
    labelled = np.array([host_quality.measure(task, seed=0) for task in tasks])
    assert labelled.mean() >= 0.8
    assert (labelled >= [host_quality.avf(task) for task in tasks]).all()
    assert np.mean([host_quality.measure(task, source="unlabelled") for task in tasks]) >= 0.62
    plain, taught = (
        np.mean([host_quality.reviewed(task, 0, on) for task in tasks], axis=0) for on in (False, True)
    )
    assert taught[3] > 0.9 or taught[3] >= max(0.75, plain[3] + 0.1)
    assert taught[9] >= 0.9
