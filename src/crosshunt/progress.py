"""Progress of long steps, as log lines that read well in a terminal and in a file."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")
logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 5.0


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, and log how many are done every few seconds. A quick step logs nothing."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    start = shown = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        now = time.monotonic()
        if now - shown < SECONDS_BETWEEN_LINES:
            continue
        shown = now
        if total:
            left = (now - start) * (total - done) / done
            logger.info("%s: %d of %d, about %.0f s left", label, done, total, left)
        else:
            logger.info("%s: %d done in %.0f s", label, done, now - start)
