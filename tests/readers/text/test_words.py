import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crosshunt.readers.text.words import is_attack, read_numbers


@pytest.mark.parametrize(
    ("labels", "truth"),
    [
        ("BENIGN|normal.|Normal Traffic|clean|0|0.0|False|none|Non-Attack|flow=From-Normal-V1", False),
        ("No Label|NeedManualLabel|unlabeled|Background|Unknown||-|?|-1|flow=To-Botnet", None),
        ("1|true|PortScan|Abnormal|normalizer|flow=From-Botnet-V1", True),
    ],
)
def test_what_a_label_says(labels, truth):
    assert {is_attack(label) for label in labels.split("|")} == {truth}


def test_calling_yes_benign_makes_no_an_attack():
    assert [is_attack(label, ["1"]) for label in ("1", "0")] == [False, True]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_come_back_from_each_countrys_spelling(cents, marks):
    texts = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    assert read_numbers(pl.Series(texts)).values.tolist() == [value / 100 for value in cents]


def test_lengths_of_time_missing_values_and_words():
    texts = ["00:00:42", "1 days 02:00:00.5", "26:00:00,5", "(5)", "n/a", None, "tcp", "1.2.3"]
    numbers = read_numbers(pl.Series(texts))
    np.testing.assert_array_equal(numbers.values, [42, 93600.5, 93600.5, -5, *[np.nan] * 4])
    assert numbers.unread.tolist() == [False] * 6 + [True] * 2
