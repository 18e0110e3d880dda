"""Which files are one sensor's logs."""

import re
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Literal

Rule = Literal["auto", "one", "file"]

_DATE = r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?:[-_.t ]?[0-2]\d(?:[-_:.]?[0-5]\d){0,2}z?)?"
# Systems that forbid a colon in a file's name store it as one of these.
_COLON = re.compile("%3a|[\uf03a\uff1a\ua789]")
_CLOCK = r"[0-2]\d[-_:][0-5]\d[-_:][0-5]\d(?:_s\d+)?"
_EPOCH = r"1\d{9}(?:\d{3})?"
_STAMP = re.compile(rf"[-_.]?(?<!\d)(?:{_DATE}(?:_[0-9a-f]{{8}}(?=\.))?|{_CLOCK}|{_EPOCH})(?!\d)")
_SERIAL = re.compile(r"(?<!\d)\.\d{1,5}(?=\.[a-z]|$)|(?<![a-z])[-_.]?(?:part|chunk|shard)[-_]?\d+[-0-9a-f]*")
_EXTENSIONS = re.compile(
    r"(?:\.(?:gz|zst|xz|bz2|log|csv|tsv|txt|json|jsonl|parquet|snappy|labeled|binetflow))+$"
)
_CALENDAR_FOLDERS = re.compile(r"(?<![^/])(?:19|20)\d\d(?:/[0-3]\d){1,3}/")
_PERIOD_FOLDER = re.compile(r"|current|(?:year|month|day|hour|date|dt|[ymdh])=.*")


@lru_cache(1 << 16)
def capture_of(file: str, rule: Rule = "auto") -> str:
    """The capture of a file, given by its path below the folder that the user named.

    Under `auto` this is the path without what rotation adds: dates, clock times, serial numbers and
    extensions. So `2024-04-19/conn.01:00:00-02:00:00.log.gz` and `current/conn.log` are both `conn`.
    """
    if rule != "auto":
        return file if rule == "file" else "all"
    *folders, name = PurePosixPath(
        _CALENDAR_FOLDERS.sub("", re.sub(_COLON.pattern, ":", file, flags=re.I))
    ).parts
    kept = [_without(_STAMP, folder) for folder in folders]
    kept = [folder for folder in kept if not _PERIOD_FOLDER.fullmatch(folder.lower())]
    for pattern in (_STAMP, _SERIAL, _EXTENSIONS):
        name = _without(pattern, name)
    return "/".join(filter(None, [*kept, name.strip("-_. ")])) or "flows"


def _without(pattern: re.Pattern[str], text: str) -> str:
    return re.sub(pattern.pattern, "", text, flags=re.IGNORECASE)
