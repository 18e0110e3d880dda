import numpy as np
from scipy.sparse import csr_array, random_array
from sklearn.linear_model import LogisticRegression

from crosshunt.detectors.regression import LOOSENESS, Examples, adapt, fit


def test_each_fit_is_scikit_learns():
    draw = np.random.default_rng(0)
    matrix = random_array((300, 40), density=0.2, format="csr", rng=draw)
    attack, weights = matrix @ draw.normal(size=40) > draw.normal(size=300), draw.random((300, 2))
    found = fit(matrix, attack, weights, np.zeros(300), steps=300)
    for own, coefficients in zip(weights.T, found.T, strict=True):
        expected = LogisticRegression(C=LOOSENESS, fit_intercept=False, tol=1e-8, max_iter=1000)
        np.testing.assert_allclose(coefficients, expected.fit(matrix, attack, own).coef_[0], atol=5e-3)


def test_a_word_that_the_target_uses_a_lot_loses_its_weight_but_no_row_excuses_itself():
    """Each of the target's rows has the first word, but the last, which alone has the second."""
    target = csr_array(np.array([[1.0, 0]] * 50 + [[0, 1.0]]))
    attacks = Examples(csr_array(np.eye(2)), np.ones(2, bool), np.ones(2), np.full(2, 3.0))
    keys = np.random.default_rng(0).integers(0, 2**64, 51, np.uint64)
    log_odds = adapt(target, keys, np.full(51, 3.0), attacks, steps=50).log_odds
    assert log_odds[:50].max() < -2
    assert log_odds[50] >= 3
