"""Phrases as rows of hashed features. Stored priors depend on these hashes, so the recipe never changes."""

from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from crosshunt.detectors.prior.phrases import FIELDS

BUCKET_BITS = 20
BUCKETS = 1 << BUCKET_BITS
MOST_WORDS = 300
WORDS_NEAR_HEAD = 12
LONGEST_WORD = 30
SHORTNESS = 8  # added to a row's count of features before scaling, so that one word alone cannot decide much

# A switch, a word, an address, a network path, a URL, or a mark that joins or hides commands.
_WORD = r"(?:^|\s)[-/][a-z][a-z0-9]*|[a-z][a-z0-9]*|\d+\.\d+\.\d+\.\d+|\\\\|://|[|&>^%$`]"
_FOLDER = (
    r"te?mp|appdata|downloads|desktop|public|users"
    r"|programdata|program files|system32|syswow64|windows|microsoft\.net"
)
_ESCAPES = {"&amp;": "&", "&gt;": ">", "&lt;": "<"}  # as some shippers leave them
# The kinds of feature, each with how an explanation words it. The last four say where a phrase came from.
KINDS = {
    "head": "{a}",
    "word": "{a}",
    "pair": "{a} {b}",
    "folder": "in {a}",
    "origin": "from {a}",
    "origin and head": "{b} from {a}",
    "origin's folder": "from a program in {a}",
    "integrity": "{b} at {a} integrity",
}
_NUMBERS = {kind: number for number, kind in enumerate(KINDS)}
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)


@dataclass
class Features:
    """The features of distinct phrases. Phrases that differ only in numbers or rare marks are one row."""

    matrix: csr_array
    """(rows, BUCKETS), scaled so that a long row weighs little more than a short one."""
    keys: np.ndarray
    """(rows,) a hash of the features, in rising order."""
    own_keys: np.ndarray
    """(rows,) the same without the origin's."""
    row_of: np.ndarray
    """(phrases,) the row of each."""
    _cells: pl.DataFrame
    _words: pl.Series

    def __len__(self) -> int:
        return len(self.keys)

    def in_words(self, rows: np.ndarray, buckets: np.ndarray) -> pl.Series:
        """What each of these cells stands for. An act's kind is left to the sentence that tells the act."""
        wanted = pl.DataFrame({"row": rows.astype(np.uint32), "bucket": buckets.astype(np.uint32)})
        own = self._cells.filter(pl.col("row").is_in(wanted["row"].implode()))
        cells = wanted.join(own, on=["row", "bucket"], how="left", maintain_order="left")
        a, b = (self._words.gather(cells[side]).str.replace("^[A-Z_]+$", "") for side in "ab")
        forms = list(KINDS.values())
        named = zip(cells["kind"], a, b, strict=True)
        return pl.Series([forms[kind].format(a=a, b=b).strip() for kind, a, b in named], dtype=pl.String)


def features_of(phrases: pl.DataFrame) -> Features:
    """From a frame with the `FIELDS` of `phrases`."""
    fields = phrases.select(pl.col(FIELDS).cast(pl.String).fill_null(""))
    distinct = fields.unique(maintain_order=True).with_row_index("phrase")
    phrase_of = fields.join(distinct, on=FIELDS, how="left", maintain_order="left")["phrase"].to_numpy()

    cells, words = _named_cells(distinct)
    hashes = np.fromiter((crc32(word.encode()) for word in words.to_list()), np.uint64, len(words))
    parts = cells["kind"].to_numpy().astype(np.uint64), *(hashes[cells[side].to_numpy()] for side in "ab")
    mixed = np.zeros(len(cells), np.uint64)
    for part, mixer in zip(parts, _MIXERS, strict=True):
        mixed = (mixed ^ (mixed >> 32) ^ part) * mixer
    cells = cells.with_columns(
        bucket=pl.Series((mixed >> (64 - BUCKET_BITS)).astype(np.uint32)), hash=pl.Series(mixed)
    ).filter((pl.col("phrase").cast(pl.UInt64) * BUCKETS + pl.col("bucket")).is_first_distinct())

    keys = _sums(cells, len(distinct))
    keys, first, row_of = np.unique(keys, return_index=True, return_inverse=True)
    own_keys = _sums(cells.filter(pl.col("kind") < _NUMBERS["origin"]), len(distinct))[first]
    cells = cells.filter(pl.Series(first[row_of] == np.arange(len(distinct))).gather(cells["phrase"]))
    rows = row_of[cells["phrase"].to_numpy()].astype(np.int32)
    scale = (np.bincount(rows, minlength=len(keys)) + SHORTNESS) ** -0.5
    places = rows, cells["bucket"].to_numpy().astype(np.int32)
    matrix = csr_array((scale[rows].astype(np.float32), places), shape=(len(keys), BUCKETS))
    cells = cells.select("bucket", "kind", "a", "b", row=pl.Series(rows, dtype=pl.UInt32))
    return Features(matrix, keys, own_keys, row_of[phrase_of], cells, words)


def _named_cells(phrases: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """`phrase`, `kind` and the one or two words `a` and `b` of every feature, as rows of the series."""
    named: dict[str, pl.Series] = {}
    for path, folder in (("head", "folder"), ("origin", "origin_folder")):
        paths = phrases.select(pl.col(path).unique())
        stems, folders = paths.select(stem=_stem(path), folder=_folder(path))
        place = phrases[path].cast(pl.Enum(paths[path])).to_physical()
        named |= {path: stems.gather(place), folder: folders.gather(place)}
    phrases = phrases.with_columns(**named)
    words = _words(phrases)
    spoken = words["word"].unique()
    texts = [pl.Series([""]), spoken, spoken.str.strip_prefix("-"), *phrases.select(*named, "integrity")]
    known = pl.concat(text.unique().alias("word") for text in texts).unique().sort()

    def numbered(text: Any) -> Any:
        return text.cast(pl.Enum(known)).to_physical().cast(pl.UInt32)

    phrases = phrases.with_columns(numbered(pl.col(*named, "integrity")))
    nothing, word, head = pl.lit(0, pl.UInt32), pl.col("word"), pl.col("head")
    words = words.with_columns(numbered(word), phrases["head"].gather(words["phrase"]))
    bare = numbered(known.str.strip_prefix("-").zip_with(known.is_in(spoken.implode()), known))
    words = words.with_columns(before=word.shift(), bare=bare.gather(words["word"]))
    wordless = phrases.join(words, on="phrase", how="anti")
    listed = [
        (phrases, "head", head, nothing),
        (phrases, "word", head, nothing),
        (phrases, "folder", pl.col("folder"), nothing),
        (wordless, "pair", head, nothing),
        (words, "word", pl.col("bare"), nothing),
        (words.filter(pl.col("place") > 0), "pair", pl.col("before"), word),
        (words.filter(pl.col("place") < WORDS_NEAR_HEAD), "pair", head, word),
        (phrases, "origin", pl.col("origin"), nothing),
        (phrases, "origin and head", pl.col("origin"), head),
        (phrases, "origin's folder", pl.col("origin_folder"), nothing),
        (phrases, "integrity", pl.col("integrity"), head),
    ]
    cells = [
        frame.with_columns(kind=pl.lit(_NUMBERS[kind], pl.UInt8), a=a, b=b).select("phrase", "kind", "a", "b")
        for frame, kind, a, b in listed
    ]
    return pl.concat(cells).filter(pl.col("a") != nothing), known


def _words(phrases: pl.DataFrame) -> pl.DataFrame:
    """`phrase`, and each `word` with its `place`."""
    text, word = pl.col("text").str.replace_many(_ESCAPES), pl.col("word")
    words = phrases.select("phrase", word=text.str.extract_all(_WORD).list.head(MOST_WORDS))
    words = words.explode("word").with_columns(word.str.strip_chars_start()).filter(word != "exe")
    steady = (
        pl.when(word.str.len_bytes() > LONGEST_WORD)
        .then(pl.lit("(a long word)"))
        .when(word.str.contains(r"^\d"))
        .then(pl.lit("(an address)"))
        .otherwise(word.str.replace("^/", "-"))
    )
    number = pl.int_range(pl.len())
    start = pl.when(pl.col("phrase").ne_missing(pl.col("phrase").shift())).then(number).forward_fill()
    return words.with_columns(word=steady, place=number - start)


def _stem(path: str) -> pl.Expr:
    return pl.col(path).str.extract(r"([^\\]*)$").str.strip_suffix(".exe")


def _folder(path: str) -> pl.Expr:
    """The innermost folder that has a meaning."""
    folders = pl.col(path).str.extract(r"^\\?([^\\].*)\\")
    known = folders.str.extract_all(_FOLDER).list.last().replace({"syswow64": "system32", "tmp": "temp"})
    return pl.when(folders.is_null()).then(pl.lit("")).otherwise(known.fill_null("another folder"))


def _sums(cells: pl.DataFrame, phrases: int) -> np.ndarray:
    sums = np.zeros(phrases, np.uint64)
    np.add.at(sums, cells["phrase"].to_numpy(), cells["hash"].to_numpy())
    return sums
