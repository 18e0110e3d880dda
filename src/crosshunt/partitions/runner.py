"""Mapping a function over partitions, on this machine's threads or on Spark, with the same results."""

from __future__ import annotations

import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from math import inf
from pathlib import Path
from statistics import median
from tempfile import gettempdir
from typing import Literal, TypeVar
from uuid import uuid4

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")
Engine = Literal["local", "spark"]
MAX_THREADS = 8
OVERSIZED = 4  # times the median


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map in order on several threads, never far ahead of the consumer, so that memory stays flat."""
    threads = min(pl.thread_pool_size(), MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class Runner:
    """Runs on this machine. Work that grows with the logs passes between tasks as files in `scratch`."""

    is_local = True
    """Whether tasks share the caller's memory. If not, functions and items must pickle."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = Path(folder or gettempdir()).absolute()

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Each item's result, in order. A task may be run twice, so it must not mind that."""
        return in_threads(work, items)

    def map_sized(
        self, work: Callable[[Item], Result], items: Sequence[Item], sizes: Sequence[int]
    ) -> Iterator[Result]:
        """The same, but on this machine an item far larger than most has the memory to itself."""
        large = OVERSIZED * median(sizes) if self.is_local else inf
        for is_large, sized in groupby(zip(items, sizes, strict=True), lambda pair: pair[1] > large):
            together = [item for item, _ in sized]
            yield from map(work, together) if is_large else self.map(work, together)

    @cached_property
    def scratch(self) -> Path:
        """A folder that every task sees. It is made on first use, and `close` removes it."""
        scratch = self._folder / f".unfinished-{uuid4().hex}"
        scratch.mkdir(0o700 if self.is_local else 0o770, parents=True)
        return scratch

    def new_folder(self) -> Path:
        """A folder that every task sees, for a result. It is in `scratch` until `keep` is called."""
        folder = self.scratch / uuid4().hex
        folder.mkdir(0o770)
        return folder

    def keep(self, path: Path) -> Path:
        """Move a file or folder out of `scratch`, for the caller to store or delete."""
        return path.rename(self._folder / f".unfinished-{uuid4().hex}")

    def close(self) -> None:
        """Remove what the tasks have left."""
        if scratch := vars(self).pop("scratch", None):
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def open_runner(
    engine: Engine = "local", spark_master: str | None = None, data_dir: Path | None = None
) -> Iterator[Runner]:
    """A runner whose scratch folder lies in `data_dir`, or else in the system's temporary folder."""
    if engine == "local":
        runner = Runner(data_dir)
    else:
        from crosshunt.partitions.spark import SparkRunner, spark_context

        runner = SparkRunner(spark_context(spark_master), data_dir)
    try:
        yield runner
    finally:
        runner.close()
