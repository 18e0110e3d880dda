"""HyperLogLog: the count of distinct values, to about 1.04 / sqrt(2 ** precision)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
from numba import uint64

from crosshunt.bundle import Storable
from crosshunt.kernels.compiled import kernel, leading_zeros
from crosshunt.kernels.keys import hash_rows, hash_spans, spans_of

OWN_HASH = "crosshunt"
Values: TypeAlias = np.ndarray | pa.Array | Sequence[str] | Sequence[bytes] | Sequence[int]


def hash_values(values: Any) -> np.ndarray:
    """Hash bytes, text as UTF-8, or whole numbers (or rows of them) as 8 little-endian bytes each."""
    if not (isinstance(values, np.ndarray) and values.dtype.kind in "iu"):
        column = values if isinstance(values, pa.Array) else pa.array(values)
        if not pa.types.is_integer(column.type):
            return hash_spans(*spans_of(column))
        values = column.to_numpy()
    return hash_rows(values.astype(np.uint64, order="C").reshape(len(values), math.prod(values.shape[1:])))


def hash_bytes(value: bytes) -> int:
    """The same hash for one value: the `hashfunc` of a sketch that is handed to datasketch."""
    return int(hash_values([value])[0])


@dataclass
class HyperLogLog(Storable):
    """Its registers are laid out as datasketch's are, so the two can be exchanged."""

    precision: int = 14
    registers: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int8), repr=False)
    hashing: str = OWN_HASH
    """The name of the hash that filled the registers. Only sketches of one hash can be merged."""
    hash_bits: int = 64

    def __post_init__(self) -> None:
        if not 4 <= self.precision <= 16:
            raise ValueError(f"precision is {self.precision}, but must be from 4 to 16.")
        if not len(self.registers):
            self.registers = np.zeros(1 << self.precision, np.int8)
        if self.registers.shape != (1 << self.precision,):
            raise ValueError(f"precision {self.precision} needs {1 << self.precision} registers.")

    def update(self, values: Values) -> Self:
        """Add a column of values."""
        if self.hashing != OWN_HASH:
            raise ValueError(f"This sketch was filled with {self.hashing}. Update it in datasketch.")
        _raise_registers(self.registers, hash_values(values), self.precision)
        return self

    def merge(self, other: HyperLogLog) -> Self:
        """Become the sketch of both sets."""
        if (self.precision, self.hashing) != (other.precision, other.hashing):
            raise ValueError("Only sketches of the same precision and hash can be merged.")
        np.maximum(self.registers, other.registers, out=self.registers)
        return self

    def count(self) -> float:
        """The estimate of Ertl's "New cardinality estimation algorithms for HyperLogLog sketches".

        It has no bias where the classic estimate switches from linear counting.
        """
        size, top = len(self.registers), self.hash_bits - self.precision
        ranks = np.bincount(self.registers, minlength=top + 2).tolist()
        if ranks[0] == size:
            return 0.0
        empty = ranks[0] / size
        sigma = empty + sum(empty ** (2**k) * 2 ** (k - 1) for k in range(1, 40))
        harmonic = size * sigma + sum(ranks[k] * 2.0**-k for k in range(1, top + 2))
        return size * size / (2 * math.log(2) * harmonic)

    def to_datasketch(self, hashfunc: Callable[[bytes], int] | None = None) -> Any:
        """A copy that datasketch can go on updating. A custom hash needs its `hashfunc` again."""
        import datasketch
        from datasketch.hashfunc import sha1_hash32, sha1_hash64

        known = {_name(function): function for function in (hash_bytes, sha1_hash32, sha1_hash64)}
        hashfunc = hashfunc or known.get(self.hashing)
        if hashfunc is None:
            raise ValueError(f"Pass hashfunc: this sketch was filled with {self.hashing}.")
        kind = datasketch.HyperLogLogPlusPlus if self.hash_bits == 64 else datasketch.HyperLogLog
        return kind(reg=self.registers.copy(), hashfunc=hashfunc)

    @classmethod
    def from_datasketch(cls, sketch: Any) -> HyperLogLog:
        """A copy of a datasketch `HyperLogLog` or `HyperLogLogPlusPlus`."""
        return cls(
            sketch.p, np.array(sketch.reg, np.int8), _name(sketch.hashfunc), sketch.max_rank + sketch.p
        )


def _name(hashfunc: Callable[[bytes], int]) -> str:
    return OWN_HASH if hashfunc is hash_bytes else f"{hashfunc.__module__}.{hashfunc.__qualname__}"


@kernel
def _raise_registers(registers: np.ndarray, hashes: np.ndarray, precision: int) -> None:
    for hashed in hashes:
        register = hashed & uint64(len(registers) - 1)
        rank = leading_zeros(hashed >> uint64(precision)) - precision + 1
        registers[register] = max(registers[register], rank)
