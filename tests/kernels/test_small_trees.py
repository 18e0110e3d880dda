import lightgbm
import numpy as np
import pytest

from crosshunt.kernels.small_trees import SmallTrees


def trained(x, y, **settings):
    return lightgbm.train({"objective": "binary", "verbosity": -1, **settings}, lightgbm.Dataset(x, y), 20)


@pytest.mark.parametrize("settings", [{"num_leaves": 8}, {"num_leaves": 32}, {"min_data_in_leaf": 5000}])
def test_the_sum_is_lightgbms(settings):
    random = np.random.default_rng(0)
    x = (random.normal(size=(3000, 6)) * [1, 1e-3, 1e9, 1, 1, 1]).astype(np.float32)
    x[:, 3] = x[:, 3].round()
    model = trained(x, x[:, 0] * x[:, 3] + np.sign(x[:, 1] * x[:, 2]) > random.normal(size=3000), **settings)
    trees = SmallTrees.parse(model.model_to_string())
    cuts = trees.cuts[abs(trees.cuts) > 1e-30]  # LightGBM takes what is smaller for 0
    at_the_cuts = np.repeat(np.r_[cuts, np.nextafter(cuts, np.inf), 0, np.nan, np.inf], 6)
    x = np.vstack([x, at_the_cuts.reshape(-1, 6)]).astype(np.float32)
    assert np.array_equal(trees.total(x), model.predict(x, raw_score=True))


def test_other_trees_are_left_to_lightgbm():
    x = np.random.default_rng(0).normal(size=(3000, 2))
    assert SmallTrees.parse(trained(x, x[:, 0] % 0.1 > 0.05, num_leaves=64).model_to_string()) is None
    assert SmallTrees.parse(trained(np.where(x > 1, np.nan, x), x[:, 0] > 1).model_to_string()) is None
