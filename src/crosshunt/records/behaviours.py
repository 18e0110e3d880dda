"""Processes as the distinct rows of a process x attribute matrix."""

from binascii import hexlify
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl
from scipy.sparse import block_diag, csr_array

from crosshunt.bundle import Storable

VIEWS = ("event", "exec", "parent", "netflow")
"""The views that matrices and event logs share."""
ALL_VIEWS = (*VIEWS, "act")
"""Event logs also tell a process's notable acts, with what was acted on."""
MATCHES: dict[str, Any] = {
    "process": pl.UInt32,  # its row in `Behaviours.processes`
    "rule_id": pl.String,
    "title": pl.String,
    "level": pl.String,
    "author": pl.String,
    "techniques": pl.List(pl.String),
    "false_positives": pl.String,
    "fields": pl.String,  # the fields that matched, with their values
    "builtin": pl.Boolean,
    "count": pl.UInt32,  # of matching events
}
ACTS: dict[str, Any] = {"process": pl.UInt32, "name": pl.String, "object": pl.String, "detail": pl.String}
CONNECTIONS: dict[str, Any] = {
    "process": pl.UInt32,
    "time": pl.Datetime("us", "UTC"),
    "inbound": pl.Boolean,
    "local_address": pl.String,
    "local_port": pl.Int64,
    "remote_address": pl.String,
    "remote_port": pl.Int64,
    "port": pl.Int64,  # of the service, whichever side offers it
}
MAX_WORDS = 32

Ids = TypeVar("Ids", pl.Series, pl.Expr)


@dataclass(eq=False)
class Behaviours(Storable):
    """What a set of processes did. Rows and columns are in an order that does not depend on the files'."""

    matrix: csr_array
    """(behaviours, attributes), ones as float32. Rows are distinct, and every column is used."""
    attributes: pl.DataFrame
    """`view` and `name` of each column."""
    ids: np.ndarray
    """(behaviours,) uint64: a hash of the row's views and names, the same in any log on any day."""
    processes: pl.DataFrame
    """A row a process: `process_id`, `behaviour` (its matrix row), and whatever else its reader knows."""
    notices: list[str] = field(default_factory=list)
    """What the user should know about the reading, such as what was skipped."""
    simulated: bool = False
    matches: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=MATCHES))
    """A row for each process and rule that it matched. They are no part of a behaviour's id."""
    acts: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=ACTS))
    """A row for each process and notable act, with the object and the detail as the log has them."""
    files: list[dict[str, Any]] = field(default_factory=list)
    """For each file that was read: `file`, `layout`, and in `fields` the column of each field found."""
    connections: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=CONNECTIONS))
    """The first connections of each process with each peer and service."""

    @classmethod
    def migrate(cls, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        return state | {
            "matches": pl.DataFrame(schema=MATCHES),
            "acts": pl.DataFrame(schema=ACTS),
            "files": [],
            "connections": pl.DataFrame(schema=CONNECTIONS),
        }

    @classmethod
    def from_pairs(
        cls,
        processes: pl.DataFrame,
        pairs: pl.DataFrame,
        notices: Sequence[str] = (),
        simulated: bool = False,
    ) -> Self:
        """Build from `pairs` of `process` (a row number of `processes`) and attribute (`view`, `name`)."""
        pairs = pairs.drop_nulls(["view", "name"])
        views, names = (_numbered(pairs[part]) for part in ("view", "name"))
        cells = views * (names.max(initial=0) + 1) + names
        example = np.full(cells.max(initial=0) + 1, -1, np.int32)
        example[cells] = np.arange(len(cells), dtype=np.int32)
        attributes = pairs.select("view", "name")[example[example >= 0]]
        columns = (np.cumsum(example >= 0, dtype=np.int32) - 1)[cells]
        matrix = csr_array(
            (np.ones(len(cells), bool), (pairs["process"].to_numpy(), columns)),
            shape=(len(processes), len(attributes)),
        )
        behaviours = cls.from_matrix(processes, matrix, attributes.cast(pl.String), notices, simulated)
        if "object" in pairs.columns:
            acts = pairs.filter(view="act").select(*ACTS).cast(pl.Schema(ACTS)).sort(*ACTS, nulls_last=True)
            behaviours.acts = acts.unique(["process", "name"], keep="first", maintain_order=True)
        return behaviours

    @classmethod
    def from_matrix(
        cls,
        processes: pl.DataFrame,
        matrix: csr_array,
        attributes: pl.DataFrame,
        notices: Sequence[str] = (),
        simulated: bool = False,
    ) -> Self:
        """Build from a matrix with a row a process, or with the rows that `processes["behaviour"]` names.

        Equal rows merge, as do columns of one view and name.
        """
        used = np.zeros(matrix.shape[1], bool)
        used[matrix.indices] = True
        kept = attributes.filter(used).select("view", "name").unique().sort("view", "name")
        column = np.maximum(_positions(attributes, kept), 0).astype(np.int32)

        # Random 64-bit column keys tell rows apart in one pass. Results do not depend on their values.
        keys = np.random.default_rng().integers(0, 1 << 64, matrix.shape[1], dtype=np.uint64)
        rows, row_of = _distinct(_row_sums(matrix, keys))
        matrix = matrix[rows]
        matrix = csr_array(
            (np.ones(matrix.nnz, np.float32), column[matrix.indices], matrix.indptr),
            shape=(len(rows), len(kept)),
        )
        matrix.sum_duplicates()
        matrix.data[:] = 1

        ids, first, merged = np.unique(_row_ids(matrix, kept), return_index=True, return_inverse=True)
        behaviour = merged[row_of].astype(np.uint32)
        if "behaviour" in processes.columns:
            behaviour = behaviour[processes["behaviour"].to_numpy()]
        processes = processes.with_columns(behaviour=pl.Series(behaviour))
        return cls(matrix[first], kept, ids, processes, list(notices), simulated)

    @classmethod
    def empty(cls) -> Self:
        """No processes."""
        pairs = pl.DataFrame(schema={"process": pl.UInt32, "view": pl.String, "name": pl.String})
        return cls.from_pairs(pl.DataFrame(schema={"process_id": pl.String}), pairs)

    @classmethod
    def joined(cls, one: Self, other: Self) -> Self:
        """The processes of both, in that order."""
        shifted = other.processes.with_columns(pl.col("behaviour") + len(one))
        both = cls.from_matrix(
            pl.concat([one.processes, shifted], how="diagonal_relaxed"),
            block_diag([one.matrix, other.matrix], format="csr"),
            pl.concat([one.attributes, other.attributes]),
            simulated=one.simulated or other.simulated,
        )
        later = pl.col("process") + len(one.processes)
        both.matches = pl.concat([one.matches, other.matches.with_columns(later)])
        both.acts = pl.concat([one.acts, other.acts.with_columns(later)])
        return both

    def __len__(self) -> int:
        """The number of distinct behaviours."""
        return self.matrix.shape[0]

    @cached_property
    def row_of(self) -> np.ndarray:
        """(processes,) the matrix row of each process."""
        return self.processes["behaviour"].to_numpy()

    @cached_property
    def counts(self) -> np.ndarray:
        """(behaviours,) how many processes have each."""
        return np.bincount(self.row_of, minlength=len(self))

    @cached_property
    def occasions(self) -> np.ndarray:
        """(processes,) a number for each hour on each host. A process with no time has one of its own."""
        own = pl.int_range(pl.len())
        if "first_seen" not in self.processes.columns:
            return self.processes.select(own).to_series().to_numpy()
        hour = pl.col("first_seen").dt.truncate("1h").to_physical().fill_null(own)
        return self.processes.select(pl.struct("host", hour).hash()).to_series().to_numpy()

    @cached_property
    def first_processes(self) -> np.ndarray:
        """(behaviours,) the row in `processes` of each one's first process."""
        first = np.zeros(len(self), np.uint32)
        first[self.row_of[::-1]] = np.arange(len(self.processes))[::-1]
        return first

    @cached_property
    def attribute_counts(self) -> np.ndarray:
        """(attributes,) how many processes have each."""
        return self.counts.astype(float) @ self.matrix

    @cached_property
    def behaviour_ids(self) -> pl.Series:
        """`ids` as users see them. The letter in front stops a spreadsheet from reading one as a number."""
        return _as_shown(self.ids)

    @cached_property
    def plain_ids(self) -> pl.Series:
        """The `behaviour_ids` that the rows would have without their notable acts."""
        plain = np.flatnonzero((self.attributes["view"] != "act").to_numpy())
        if len(plain) == len(self.attributes):
            return self.behaviour_ids
        matrix = self.matrix[:, plain].sorted_indices()
        only_acts = np.diff(matrix.indptr) == 0
        return _as_shown(np.where(only_acts, self.ids, _row_ids(matrix, self.attributes[plain])))

    @cached_property
    def attribute_keys(self) -> np.ndarray:
        """(attributes,) uint64, which stand for the names where no text may be kept."""
        return attribute_keys(self.attributes)

    @property
    def is_from_logs(self) -> bool:
        """Whether event logs describe its processes, as matrices do not."""
        return "command_line" in self.processes.columns

    @property
    def views(self) -> list[str]:
        """The views that have attributes."""
        present = set(self.attributes["view"].unique())
        return [view for view in ALL_VIEWS if view in present]

    def columns_of(self, view: str) -> np.ndarray:
        """The positions of one view's attributes."""
        return np.flatnonzero((self.attributes["view"] == view).to_numpy())

    def patterns(self, view: str) -> np.ndarray:
        """(behaviours,) uint64, equal where behaviours agree on `view`, in any log. 0 if it is empty."""
        keys = self.attribute_keys * (self.attributes["view"] == view).to_numpy()
        return _row_sums(self.matrix, keys)

    def only(self, views: Collection[str]) -> Self:
        """The same processes, seen through these views alone."""
        if set(self.views) <= set(views):
            return self
        keep = np.flatnonzero(self.attributes["view"].is_in(list(views)).to_numpy())
        seen = self.from_matrix(self.processes, self.matrix[:, keep], self.attributes[keep])
        return replace(
            self, matrix=seen.matrix, attributes=seen.attributes, ids=seen.ids, processes=seen.processes
        )

    def take(self, processes: np.ndarray) -> Self:
        """The processes at these positions, or under this mask."""
        positions = np.arange(len(self.processes), dtype=np.uint32)[processes]
        kept = self.processes[positions]
        rows, row_of = np.unique(kept["behaviour"].to_numpy(), return_inverse=True)
        kept = kept.with_columns(behaviour=pl.Series(row_of))
        taken = self.from_matrix(kept, self.matrix[rows], self.attributes, self.notices, self.simulated)
        moved = pl.DataFrame({"old": positions}).with_row_index("process")
        matches, acts, connections = (
            moved.join(frame, left_on="old", right_on="process").drop("old")
            for frame in (self.matches, self.acts, self.connections)
        )
        return replace(taken, matches=matches, acts=acts, files=self.files, connections=connections)

    def anonymous(self) -> Self:
        """The same behaviours and counts, without what the logs say of each process."""
        processes = self.processes.select("behaviour").sort("behaviour")
        return type(self)(self.matrix, self.attributes, self.ids, processes, simulated=self.simulated)

    def aligned(self, attributes: pl.DataFrame | np.ndarray) -> csr_array:
        """The matrix under other columns, given by view and name or by key. The rest are dropped."""
        if isinstance(attributes, np.ndarray):
            position = _key_positions(self.attribute_keys, attributes)
        else:
            position = _positions(self.attributes, attributes)
        if (position >= 0).all():  # nothing is dropped, so the cells only get new column numbers
            columns = position.astype(np.int32)[self.matrix.indices]
            return csr_array(
                (self.matrix.data.copy(), columns, self.matrix.indptr), (len(self), len(attributes))
            )
        mine = np.flatnonzero(position >= 0)
        return self.matrix @ _moving(mine, position[mine], (len(position), len(attributes)))

    @cached_property
    def with_words(self) -> Self:
        """The same rows, with an attribute for each word in a program's name, so that names can be alike."""
        name, view = pl.col("name"), pl.col("view")
        own = self.attributes.with_row_index("column")
        words = (
            own.filter(view.is_in(["exec", "parent"]))
            .with_columns(name.str.extract_all(r"\p{L}[\p{L}\d]+").list.unique(maintain_order=True))
            .with_columns(name.list.head(MAX_WORDS))
            .explode("name")
            .drop_nulls()
            .with_columns(name=pl.format("word: {}", name))
        )
        links = pl.concat([own, words])
        attributes = links.select("view", "name").unique().sort("view", "name")
        matrix = self.matrix @ _moving(
            links["column"].to_numpy(), _positions(links, attributes), (len(own), len(attributes))
        )
        matrix.data[:] = 1
        return replace(self, matrix=matrix, attributes=attributes)

    def describe(self, row: int) -> dict[str, list[str]]:
        """One behaviour's attribute names by view, rarest first."""
        columns = self.matrix.indices[self.matrix.indptr[row] : self.matrix.indptr[row + 1]]
        own = self.attributes[columns[np.argsort(self.attribute_counts[columns], kind="stable")]]
        names: dict[str, list[str]] = {view: [] for view in ALL_VIEWS}
        for view, name in own.iter_rows():
            names[view].append(name)
        return {view: found for view, found in names.items() if found}

    def summary(self, row: int, most: int = 3, worded: Callable[[str], str] = str) -> str:
        """One line on a behaviour: the rarest few attributes of each view, each as `worded` gives it."""
        parts = []
        for view, names in self.describe(row).items():
            shown = ", ".join(worded(name)[:120] or "(unnamed)" for name in names[:most])
            parts.append(f"{view}: {shown}" + (f" and {len(names) - most} more" if len(names) > most else ""))
        return "; ".join(parts) or "no attributes"

    def is_among(self, process_ids: Collection[str] | pl.Series) -> np.ndarray:
        """(processes,) whether each process has one of these ids."""
        wanted = id_key(pl.Series(list(process_ids), dtype=pl.String))
        if wanted.is_empty():
            return np.zeros(len(self.processes), bool)
        return self._id_hashes.is_in(wanted.hash().implode()).to_numpy()

    @cached_property
    def _id_hashes(self) -> pl.Series:
        return id_key(self.processes["process_id"]).hash()

    def count_among(self, process_ids: Collection[str] | pl.Series) -> np.ndarray:
        """(behaviours,) how many of these processes have each."""
        return np.bincount(self.row_of[self.is_among(process_ids)], minlength=len(self))

    def ranks(self, scores: np.ndarray) -> np.ndarray:
        """(behaviours,) one more than the number of processes with a higher score."""
        level = np.unique(-scores, return_inverse=True)[1]
        sizes = np.bincount(level, self.counts).astype(np.int64)
        return (1 + np.cumsum(sizes) - sizes)[level]

    def per_process(self, evidence: pl.DataFrame) -> pl.DataFrame:
        """Spread a frame with a row a behaviour over the processes, highest `score` first, and rank them."""
        table = evidence.with_columns(
            self.behaviour_ids, rank=pl.Series(self.ranks(evidence["score"].to_numpy()))
        )
        table = table.select("behaviour_id", "score", "rank", pl.exclude("behaviour_id", "score", "rank"))
        processes = self.processes.sort(table["rank"].gather(self.row_of), "behaviour", maintain_order=True)
        columns = [
            processes.select("process_id"),
            table[processes["behaviour"]],
            processes.drop("process_id", "behaviour"),
        ]
        return pl.DataFrame([column for frame in columns for column in frame])


@dataclass
class Lab(Storable):
    """The logs of one place, which a prior learns from."""

    name: str
    behaviours: Behaviours
    attack: np.ndarray
    benign: np.ndarray
    """(processes,) as is `attack`. A process that is neither is left out."""
    labelled: bool = True
    """False where attacks lie unmarked among the rest."""

    def having(self, processes: np.ndarray) -> np.ndarray:
        """(behaviours,) whether any process under this mask has it."""
        return np.bincount(self.behaviours.row_of, processes, len(self.behaviours)) > 0

    def mixed_with(self, other: "Lab", processes: np.ndarray) -> "Lab":
        """This lab, and the other's processes under this mask."""
        both = Behaviours.joined(self.behaviours, other.behaviours.take(processes))
        attack, benign = (
            np.append(getattr(self, name), getattr(other, name)[processes]) for name in ("attack", "benign")
        )
        return Lab(self.name, both, attack, benign, self.labelled)


def id_key(ids: Ids) -> Ids:
    """Process ids as they are compared. Tools write a GUID in either case, with or without braces."""
    return ids.str.strip_chars("{}").str.to_lowercase()


def pooled_attributes(*sides: Behaviours) -> pl.DataFrame:
    """Every attribute of any side, with the number of `processes`, `behaviours` and `sides` that have it."""
    each = [
        side.attributes.with_columns(
            processes=side.attribute_counts,
            behaviours=np.bincount(side.matrix.indices, minlength=len(side.attributes)),
        )
        for side in sides
    ]
    return pl.concat(each).group_by("view", "name").agg(pl.all().sum(), sides=pl.len()).sort("view", "name")


def _as_shown(ids: np.ndarray) -> pl.Series:
    digits = np.frombuffer(hexlify(ids.astype(">u8").tobytes()), "S16")
    return ("b" + pl.Series(digits).cast(pl.String)).alias("behaviour_id")


def _key_positions(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each of `keys` stands in `among`, or -1."""
    places = pl.int_range(len(among), eager=True)
    return (
        pl.Series(keys).replace_strict(pl.Series(among), places, default=-1, return_dtype=pl.Int64).to_numpy()
    )


def _moving(old: np.ndarray, new: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """The matrix by which a product moves the columns `old` to `new`."""
    return csr_array((np.ones(len(old), np.float32), (old.astype(np.int32), new.astype(np.int32))), shape)


def _positions(attributes: pl.DataFrame, among: pl.DataFrame) -> np.ndarray:
    """Where each of `attributes` stands in `among`, or -1."""
    joined = attributes.join(
        among.select("view", "name").with_row_index("at"),
        on=["view", "name"],
        how="left",
        maintain_order="left",
    )
    return joined["at"].cast(pl.Int64).fill_null(-1).to_numpy()


def _row_sums(matrix: csr_array, keys: np.ndarray) -> np.ndarray:
    """Each row's sum of its columns' keys, modulo 2**64."""
    return csr_array((np.ones(matrix.nnz, np.uint64), matrix.indices, matrix.indptr), matrix.shape) @ keys


def _numbered(texts: pl.Series) -> np.ndarray:
    """A number for each text, counting the distinct ones from 0."""
    if texts.dtype != pl.Categorical:
        texts = texts.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    codes = texts.to_physical().to_numpy()
    used = np.zeros(codes.max(initial=0) + 1, bool)
    used[codes] = True
    return (np.cumsum(used, dtype=np.int32) - 1)[codes]


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One position of each distinct value, and which of them each value is."""
    distinct, which = np.unique(values, return_inverse=True)
    positions = np.empty(len(distinct), np.intp)
    positions[which] = np.arange(len(values))
    return positions, which


def attribute_keys(attributes: pl.DataFrame) -> np.ndarray:
    """(attributes,) uint64: a hash of each `view` and `name`, which never changes."""
    digests = (
        blake2b(f"{view}\0{name}".encode(), digest_size=8).digest()
        for view, name in attributes.select("view", "name").iter_rows()
    )
    return np.frombuffer(b"".join(digests), "<u8")


def _row_ids(matrix: csr_array, attributes: pl.DataFrame) -> np.ndarray:
    """Users store these ids in their verdicts, so the recipe must never change."""
    keys = memoryview(attribute_keys(attributes)[matrix.indices])
    digests = (
        blake2b(keys[start:end], digest_size=8).digest() for start, end in pairwise(matrix.indptr.tolist())
    )
    return np.frombuffer(b"".join(digests), "<u8")
