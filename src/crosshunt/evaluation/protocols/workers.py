"""Runs a study's steps on all cores. A step that fails, or kills its process, spoils no other."""

import logging
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Self, cast

from joblib import cpu_count
from joblib.externals.loky.backend.process import LokyProcess

from crosshunt.errors import UserError
from crosshunt.evaluation.protocols.cache import Cache
from crosshunt.progress import progress

logger = logging.getLogger(__name__)

Step = Callable[[], Any]
Batch = Mapping[str, Step]
"""Steps by their cache keys. One worker runs them in order, so they can share what they train."""

THREADS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


@dataclass(frozen=True)
class Failure:
    """Why a step has no result. It is not cached, so the next run tries again."""

    reason: str


class Workers:
    """`count` processes of one thread each: by default one a core. With 0, steps run in this process."""

    def __init__(self, count: int | None, cache: Cache) -> None:
        self.count, self.cache = cpu_count() if count is None else count, cache
        self._processes: dict[Connection, LokyProcess] = {}
        self._idle: list[Connection] = []
        self._busy: dict[Connection, dict[str, Step]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pipe, process in self._processes.items():
            pipe.close()
            if pipe in self._busy:
                process.terminate()

    def run(self, batches: Iterable[Batch], label: str) -> dict[str, Any]:
        """Each step's result or `Failure`, by its key. Batches start in their order."""
        results: dict[str, Any] = {}
        waiting = []
        for batch in batches:
            new = {key: self.cache.get(key) for key in batch if key not in results}
            results |= new
            if missing := {key: batch[key] for key, value in new.items() if value is None}:
                waiting.append(missing)
        total = sum(map(len, waiting))
        if total < len(results):
            logger.info("%s: %d of %d were done by an earlier run", label, len(results) - total, len(results))
        here = ((key, _attempt(step)) for batch in waiting for key, step in batch.items())
        for key, value in progress(self._spread(waiting) if self.count else here, label, total):
            results[key] = value
            if not isinstance(value, Failure):
                self.cache.put(key, value)
        return results

    def _spread(self, waiting: list[dict[str, Step]]) -> Iterator[tuple[str, Any]]:
        """A worker answers step by step, so a crash names its step. An executor would lose its whole pool."""
        while waiting or self._busy:
            while len(self._idle) < min(self.count - len(self._busy), len(waiting)):
                self._idle.append(self._start())
            while waiting and self._idle:
                pipe, batch = self._idle.pop(), waiting.pop(0)
                self._busy[pipe] = batch
                with suppress(ConnectionError):  # it shows when the answer is read
                    pipe.send(list(batch.values()))
            for pipe in cast(list[Connection], wait(self._busy)):
                batch = self._busy[pipe]
                key = next(iter(batch))
                del batch[key]
                try:
                    value = pipe.recv()
                except (EOFError, ConnectionError):
                    value = Failure("failed: its process died, by a crash or for lack of memory")
                    waiting[:0] = [batch] if batch else []
                    del self._busy[pipe]
                if pipe in self._busy and not batch:
                    del self._busy[pipe]
                    self._idle.append(pipe)
                yield key, value

    def _start(self) -> Connection:
        ours, theirs = Pipe()
        # loky's processes take an environment, and do not run the caller's script again.
        self._processes[ours] = LokyProcess(target=_serve, args=(theirs,), env=dict.fromkeys(THREADS, "1"))
        self._processes[ours].start()
        theirs.close()
        return ours


def _serve(pipe: Connection) -> None:
    """A worker's life, which ends when the study closes the pipe or is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        while True:
            for step in pipe.recv():
                pipe.send(_attempt(step))


def _attempt(step: Step) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter(
                "default" if sys.warnoptions else "ignore"
            )  # thousands of cells would repeat them
            return step()
    except UserError as error:
        return Failure(str(error))
    except (Exception, SystemExit) as error:  # a plug-in may raise anything
        return Failure(" ".join(f"failed: {type(error).__name__}: {error}".split())[:300])
