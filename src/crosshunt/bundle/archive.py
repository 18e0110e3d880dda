"""The one stored format: a zip of JSON, safetensors and Parquet. Opening one runs no code from it.

`manifest.json` says what the bundle holds and what wrote it. `state.json` is the object as a tree, in which
every value that JSON lacks is a pair `{"is": kind, "of": content}`. An object is stored under its stable
name. Changing a released class's fields needs a new `FORMAT`, and a step in the class's `migrate`.
"""

import dataclasses
import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache, partial
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, Self

import numpy as np

from crosshunt import __version__
from crosshunt.bundle.names import class_named, name_in_format_1, name_of
from crosshunt.errors import UserError

FORMAT = 2
LIBRARIES = (
    "kedro",
    "lightgbm",
    "numpy",
    "pandas",
    "polars",
    "pyarrow",
    "scikit-learn",
    "scipy",
    "shap",
    "torch",
)


class Storable:
    """An object that a bundle can hold. Its state is its public attributes, unless it says otherwise."""

    def to_state(self) -> dict[str, Any]:
        """What to store."""
        if dataclasses.is_dataclass(self):
            return _fields(self)
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild the object from what was stored."""
        restored = cls.__new__(cls)
        vars(restored).update(state)
        return restored

    @classmethod
    def migrate(cls, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        """Today's state, from one that an earlier format stored."""
        return state

    def save(self, path: str | Path) -> None:
        """Write this object as one bundle."""
        save_bundle(self, Path(path))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a bundle that holds an object of this class."""
        found = load_bundle(Path(path))
        if not isinstance(found, cls):
            raise UserError(f"{path}: this bundle holds a {type(found).__name__}, not a {cls.__name__}.")
        return found


@cache
def library_versions() -> dict[str, str]:
    """The installed versions of crosshunt and of the libraries that shape its results."""
    found = {name: package.version for name in LIBRARIES for package in metadata.distributions(name=name)}
    return {"crosshunt": __version__, **found}


def save_bundle(value: Any, path: Path) -> None:
    """Write `value` to `path`. The manifest notes whether it has `simulated` set."""
    from safetensors.numpy import save

    manifest = {
        "format": FORMAT,
        "holds": type(value).__name__,
        "simulated": bool(getattr(value, "simulated", False)),
        "libraries": library_versions(),
    }
    packer = _Packer()
    state = json.dumps(packer.pack(value))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest, indent=2))
        archive.writestr("state.json", state)
        archive.writestr("arrays.safetensors", save(packer.arrays))
        for name, content in packer.files.items():
            archive.writestr(name, content)


def read_manifest(path: Path) -> dict[str, Any]:
    """What a bundle holds and what wrote it, without loading it."""
    with _opened(path) as (_, manifest):
        return manifest


def load_bundle(path: Path) -> Any:
    """Read what `save_bundle` wrote."""
    from safetensors.numpy import load

    with _opened(path) as (archive, manifest):
        arrays = load(archive.read("arrays.safetensors"))
        unpack = partial(_unpack, arrays=arrays, archive=archive, stored_format=manifest["format"])
        return json.loads(archive.read("state.json"), object_hook=unpack)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    if not path.is_file():
        raise UserError(f"{path}: no such file. Give the path of a saved bundle, such as model.zip.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 100 * path.stat().st_size:
                raise ValueError("it unpacks to over 100 times its size")
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] > FORMAT:
                raise UserError(
                    f"{path}: bundle format {manifest['format']} is later than this crosshunt's ({FORMAT}). "
                    "Upgrade crosshunt to open it."
                )
            yield archive, manifest
    except (UserError, MemoryError):
        raise
    except Exception as error:  # each of the three formats has errors of its own, and all mean the same here
        raise UserError(
            f"{path}: damaged, or not a crosshunt bundle ({error}). Use another copy, or train again."
        ) from error


class _Packer:
    """Turns a value into a JSON tree, and sets its arrays and frames aside."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.files: dict[str, bytes] = {}

    def pack(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.pack(item) for item in value]
        kind, content = self._split(value)
        return {"is": kind, "of": content}

    def _split(self, value: Any) -> tuple[str, Any]:
        # Classes are told apart by name, so that saving imports no library that the job did not use.
        library, name = type(value).__module__.partition(".")[0], type(value).__name__
        if library == "crosshunt" and (isinstance(value, Storable) or dataclasses.is_dataclass(value)):
            state = value.to_state() if isinstance(value, Storable) else _fields(value)
            return "object", [name_of(type(value)), self.pack(state)]
        if isinstance(value, dict):
            return "dict", [[self.pack(key), self.pack(item)] for key, item in value.items()]
        if isinstance(value, tuple):
            return "tuple", self.pack(list(value))
        if isinstance(value, datetime):
            return "time", value.isoformat()
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OU":
                return "objects", [self.pack(value.tolist()), value.dtype.str]
            key = str(len(self.arrays))
            self.arrays[key] = np.asarray(value, order="C")
            return "array", key
        if library == "torch" and hasattr(value, "detach"):
            return "tensor", self.pack(value.detach().cpu().numpy())
        if name == "csr_array":
            return "sparse", self.pack([value.data, value.indices, value.indptr, value.shape])
        if (library, name) in {("polars", "DataFrame"), ("pandas", "DataFrame"), ("pyarrow", "Table")}:
            return library, self._parquet(value, library)
        if (library, name) == ("pandas", "Series"):
            return "series", [self.pack(value.to_frame("values")), self.pack(value.name)]
        raise TypeError(f"A bundle cannot hold a {library} {name}.")

    def _parquet(self, frame: Any, library: str) -> str:
        buffer = io.BytesIO()
        if library == "polars":
            frame.write_parquet(buffer, compression="lz4", statistics=False)
        elif library == "pandas":
            frame.to_parquet(buffer)
        else:
            import_module("pyarrow.parquet").write_table(frame, buffer)
        name = f"frame{len(self.files)}.parquet"
        self.files[name] = buffer.getvalue()
        return name


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def _unpack(
    pair: dict[str, Any], arrays: dict[str, np.ndarray], archive: zipfile.ZipFile, stored_format: int
) -> Any:
    content = pair["of"]
    match pair["is"]:
        case "object":
            *name, state = content
            return _restore(name_in_format_1(*name) if stored_format == 1 else name[0], state, stored_format)
        case "dict":
            return dict(content)
        case "tuple":
            return tuple(content)
        case "time":
            return datetime.fromisoformat(content)
        case "objects":
            return np.array(content[0], dtype=content[1])
        case "array":
            return arrays[content]
        case "tensor":
            return import_module("torch").from_numpy(content)
        case "sparse":
            matrix = import_module("scipy.sparse").csr_array(tuple(content[:3]), shape=content[3])
            matrix.check_format()
            return matrix
        case "polars" | "pandas" as library:
            return import_module(library).read_parquet(io.BytesIO(archive.read(content)))
        case "pyarrow":
            return import_module("pyarrow.parquet").read_table(io.BytesIO(archive.read(content)))
        case "series":
            return content[0]["values"].rename(content[1])
    raise ValueError(f"unknown kind of value {pair['is']!r}")


def _restore(name: str, state: dict[str, Any], stored_format: int) -> Any:
    cls = class_named(name)
    if not issubclass(cls, Storable):
        return cls(**state)
    return cls.from_state(cls.migrate(state, stored_format) if stored_format < FORMAT else state)
