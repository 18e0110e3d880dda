"""Flow logs read in parts, each by whichever machine a runner gives it to."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from crosshunt.errors import UserError
from crosshunt.partitions.runner import Runner
from crosshunt.readers.flows.logs import FlowLogs
from crosshunt.readers.flows.reader import Parsed, Part, Share, Then

Result = TypeVar("Result")
TASK_BYTES = 64 << 20
KEPT_TOGETHER = 400_000  # flows


class Task(NamedTuple):
    """A stretch of one file."""

    file: str
    capture: str
    reader: bytes
    """Pickled, which is done once for all of a file's stretches."""
    part: Part


class Damage(UserError):
    """A file could not be read to its end. The others are read all the same."""


def tasks_of(logs: FlowLogs) -> Iterator[tuple[Task, float]]:
    """Every stretch in order, with about how many bytes it has."""
    for name, reader in logs.readers.items():
        pickled, parts = pickle.dumps(reader), reader.parts()
        for part in parts:
            yield Task(name, logs.files[name].capture, pickled, part), reader.file.disk.size / len(parts)


def parse_task(task: Task, then: Then, without: Collection[str]) -> Iterator[Parsed | UserError]:
    """The stretch's chunks. An error is the last, and is `Damage` if only this file is lost."""
    try:
        reader = pickle.loads(task.reader)  # which opens its file again
    except (UserError, OSError) as error:
        yield UserError(
            f"{str(error).rstrip('.')}, on an executor. Every worker needs the logs at this path."
        )
        return
    chunks, parsing = reader.chunks(task.part), False
    try:
        for chunk in chunks:
            parsing = True
            yield reader.parse([(task.file, chunk)], then, without)
            parsing = False
    except UserError as error:
        yield error if parsing else Damage(str(error))


def keep_flows(
    logs: FlowLogs, runner: Runner, keep: Callable[[list[Parsed]], Result]
) -> Iterator[tuple[list[Share], Result]]:
    """Give all flows to `keep`, several chunks at a time and where they were parsed, and keep the accounts.

    Each result comes in order, after the shares of the chunks that it was made of.
    """
    if runner.is_local:
        chunks = (parsed for _, parsed in logs.stream(without=()))
        for together in _together(chunks):
            yield _shares(together), keep(together)
        return
    logs.start()
    for kept, errors in runner.map(partial(_keep_tasks, keep), _bundled(tasks_of(logs))):
        for together, result in kept:
            for parsed in together:
                logs.count(parsed)
            yield _shares(together), result
        for name, error in errors:
            if not isinstance(error, Damage):
                raise error
            logs.damage[name] = error
    for together in _together(logs.tie_up()):
        for parsed in together:
            logs.count(parsed)
        yield _shares(together), keep(together)
    logs.finish()


def _together(chunks: Iterable[Parsed]) -> Iterator[list[Parsed]]:
    together: list[Parsed] = []
    for parsed in chunks:
        together.append(parsed)
        if sum(one.flows for one in together) >= KEPT_TOGETHER:
            yield together
            together = []
    yield from [together] if together else []


def _shares(together: list[Parsed]) -> list[Share]:
    return [share._replace(in_period=None) for parsed in together for share in parsed.shares]


def _bundled(tasks: Iterable[tuple[Task, float]]) -> list[list[Task]]:
    bundles: list[list[Task]] = []
    room = 0.0
    for task, size in tasks:
        if room < size or not bundles:
            bundles.append([])
            room = TASK_BYTES
        bundles[-1].append(task)
        room -= size
    return bundles


def _keep_tasks(
    keep: Callable[[list[Parsed]], Result], tasks: list[Task]
) -> tuple[list[tuple[list[Parsed], Result]], list[tuple[str, UserError]]]:
    """What was kept, after its chunks with their accounts alone; and each error, after its file."""
    errors = []

    def chunks() -> Iterator[Parsed]:
        for task in tasks:
            for parsed in parse_task(task, None, ()):
                if isinstance(parsed, UserError):
                    errors.append((task.file, parsed))
                else:
                    yield parsed

    def accounts(together: list[Parsed]) -> list[Parsed]:
        return [replace(one, result=None, labels=None, shares=_shares([one])) for one in together]

    return [(accounts(together), keep(together)) for together in _together(chunks())], errors
