import json
import zipfile
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from scipy.sparse import csr_array

from crosshunt.bundle import FORMAT, load_bundle, save_bundle
from crosshunt.bundle.names import class_named, name_of, stored_classes
from crosshunt.detectors.ranker import TransferRanker
from crosshunt.errors import UserError
from crosshunt.networks.training import Schedule


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.zip"


def rewrite(path, member, value):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | {member: json.dumps(value)}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_every_kind_of_value_comes_back(path):
    plain = {
        "is": (1, None, [float("inf"), "é"]),
        2: Schedule(3, 4),
        "when": datetime(2024, 1, 2, tzinfo=UTC),
    }
    arrays = [np.arange(6).reshape(2, 3).T, np.array(["a", "bc"]), np.array(2.5), np.zeros((0, 2), bool)]
    columns = {"a": [1, 2], "b": ["x", None]}
    frames = [pl.DataFrame(columns), pd.DataFrame(columns), pa.table(columns), pd.Series([1.5], name="s")]
    save_bundle([plain, arrays, frames, csr_array(np.eye(2)), torch.ones(2, 1)], path)
    loaded = load_bundle(path)
    assert loaded[0] == plain
    for before, after in zip(arrays, loaded[1], strict=True):
        np.testing.assert_array_equal(after, before, strict=True)
    assert all(before.equals(after) for before, after in zip(frames, loaded[2], strict=True))
    assert loaded[3].toarray().tolist() == [[1, 0], [0, 1]]
    assert loaded[4].tolist() == [[1], [1]]


@pytest.mark.parametrize(
    "damage",
    [lambda whole: whole[:-30], lambda whole: whole.replace(b"\x07" * 9, b"\x08" * 9, 1), lambda _: b""],
)
def test_a_damaged_bundle_is_refused(path, damage):
    save_bundle(np.full(99, 7, np.uint8), path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match="damaged"):
        load_bundle(path)


def test_a_later_format_is_refused(path):
    save_bundle(1, path)
    rewrite(path, "manifest.json", {"format": FORMAT + 1})
    with pytest.raises(UserError, match="Upgrade crosshunt"):
        load_bundle(path)


@pytest.mark.parametrize(
    "named", [("pathlib", "Path"), ("crosshunt.bundle", "Path"), ("crosshunt.bundle", "load_bundle")]
)
@pytest.mark.parametrize("stored_format", [1, FORMAT])
def test_a_bundle_can_name_only_stored_classes(path, named, stored_format):
    save_bundle(1, path)
    name = named if stored_format == 1 else [".".join(named)]
    rewrite(path, "manifest.json", {"format": stored_format})
    rewrite(path, "state.json", {"is": "object", "of": [*name, {"is": "dict", "of": []}]})
    with pytest.raises(UserError, match="not a stored class"):
        load_bundle(path)


def test_a_bundle_names_no_module(path):
    save_bundle(Schedule(1, 1), path)
    assert json.loads(zipfile.ZipFile(path).read("state.json"))["of"][0] == "tables.schedule"


@pytest.mark.parametrize("name", stored_classes())
def test_each_stable_name_leads_to_its_class_and_back(name):
    assert name_of(class_named(name)) == name


def test_a_bundle_of_another_kind_is_refused(path):
    save_bundle(Schedule(1, 1), path)
    with pytest.raises(UserError, match="holds a Schedule, not a TransferRanker"):
        TransferRanker.load(path)
