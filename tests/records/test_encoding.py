import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.preprocessing import minmax_scale, scale

from crosshunt.errors import UserError
from crosshunt.records.encoding import SCALINGS, TableEncoder

TRAINING = pd.DataFrame(
    {
        "Bytes Out": [1.0, 2, 3, np.inf],
        "proto": ["tcp", "tcp", "6", None],
        "flat": 7.0,
        "gap": [np.nan, 1, 2, 3],
    }
)


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ("minmax", minmax_scale),
        ("standard", scale),
        ("log", lambda x: scale(np.log1p(x))),
        ("quantile", lambda x: (rankdata(x) - 0.5) / len(x)),
    ],
)
def test_scalings_match_their_definitions(scaling, expected):
    values = np.random.default_rng(0).poisson(20, 200).astype(float)
    frame = pd.DataFrame({"x": values})
    assert TableEncoder(scaling).fit(frame).numbers(frame)[:, 0] == pytest.approx(expected(values), abs=1e-5)


@pytest.mark.parametrize("scaling", SCALINGS)
def test_odd_values_come_out_finite_and_survive_saving(scaling, tmp_path):
    encoder = TableEncoder(scaling).fit(TRAINING)
    encoder.save(tmp_path / "encoder.zip")
    encoded = TableEncoder.load(tmp_path / "encoder.zip").one_hot(TRAINING)
    assert np.isfinite(encoded).all()
    assert np.array_equal(encoded, encoder.one_hot(TRAINING))
    assert encoded[3, 0] == encoded[2, 0]
    assert encoded[0, 2] < encoded[1, 2]


def test_order_letter_case_and_unseen_categories_do_not_matter():
    encoder = TableEncoder().fit(TRAINING)
    later = pd.DataFrame({"gap": 1.0, "PROTO": ["TCP ", "sctp", 6.0], "extra": 0, "flat": 7, "bytes_out": 2})
    assert encoder.codes(later)[:, 0].tolist() == [1, 0, encoder.codes(TRAINING)[2, 0]]
    assert np.array_equal(encoder.ordinal(later)[0], encoder.ordinal(TRAINING)[1])


def test_missing_columns_and_text_among_numbers_are_named():
    encoder = TableEncoder().fit(TRAINING)
    with pytest.raises(UserError, match="'proto', 'gap'"):
        encoder.one_hot(TRAINING.drop(columns=["proto", "gap"]))
    with pytest.raises(UserError, match="'flat', record 1: 'x'"):
        encoder.one_hot(TRAINING.assign(flat=["1", "x", "2", "3"]))
