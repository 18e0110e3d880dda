import numpy as np
import polars as pl
import pytest
from sklearn.metrics import ndcg_score, roc_auc_score

from crosshunt.metrics.ranking import auc, ndcg
from crosshunt.readers.labels import read_labels
from crosshunt.records.labels import attack_ids


@pytest.mark.parametrize("seed", range(25))
def test_grouped_rows_with_ties_give_scikit_learns_figures(seed):
    generator = np.random.default_rng(seed)
    scores, counts = generator.integers(0, 8, 30), generator.integers(1, 6, 30)
    attacks = generator.binomial(counts, 0.15)
    attacks[0] = 1
    labels = np.concatenate([np.arange(count) < hits for count, hits in zip(counts, attacks, strict=True)])
    each = scores.repeat(counts)
    assert ndcg(scores, attacks, counts) == pytest.approx(ndcg_score([labels], [each]))
    assert ndcg(each, labels) == pytest.approx(ndcg_score([labels], [each]))
    assert auc(scores, attacks, counts) == pytest.approx(roc_auc_score(labels, each))


def test_attacks_that_were_not_ranked_lower_the_other_convention():
    ideal = 1 + 1 / np.log2(3) + 1 / 2
    assert ndcg(np.array([2, 1]), np.array([1, 0]), all_attacks=3) == pytest.approx(1 / ideal)


def test_no_attack_gives_no_figure():
    assert np.isnan([ndcg(np.ones(3), np.zeros(3)), auc(np.ones(3), np.zeros(3))]).all()


def test_the_published_avf_scores_give_the_published_ndcg(shared):
    table = pl.read_csv(shared / "adapt/published-scores/cadets_pandex_event_avf.csv.gz", infer_schema=False)
    attacks = attack_ids(read_labels(shared / "adapt/pandex/cadets/cadets_pandex_merged.csv"))
    scores = -table["AVFScore"].str.strip_chars().cast(float).to_numpy()
    is_attack = table["Object_ID"].is_in(attacks.implode()).to_numpy()
    assert ndcg(scores, is_attack, all_attacks=len(attacks)) == pytest.approx(0.514, abs=5e-4)
