"""LAUREL's JSON, turned back into the audit records that it was made from."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import unquote_to_bytes

import polars as pl

from crosshunt.readers.hostlogs.auditd import AF_INET, AF_INET6, Auditd
from crosshunt.readers.layouts import Match
from crosshunt.readers.text.json_records import load_object
from crosshunt.readers.text.records import WHOLE

_TEXTS = {"exe", "comm", "name", "cwd", "saddr", "proctitle", "key"}


class Laurel(Auditd):
    """The same events as from auditd's own log."""

    def asks(self, match: Match) -> tuple[Collection[str], Collection[str]]:
        return ["host"], [WHOLE]

    def read(self, records: pl.DataFrame, match: Match) -> Iterator[pl.DataFrame]:
        texts = ["\n".join(_lines(load_object(text or "") or {})) for text in records[f":{WHOLE}"]]
        return super().read(records.with_columns(text=pl.Series(texts, dtype=pl.String)), match)


def _lines(event: dict[str, Any]) -> Iterator[str]:
    for kind, content in event.items():
        for record in content if isinstance(content, list) else [content]:
            if isinstance(record, dict) and kind.isupper():
                yield f"type={kind} msg=audit({event.get('ID')}): {' '.join(_pairs(kind, record))}"


def _pairs(kind: str, record: dict[str, Any]) -> Iterator[str]:
    for key, value in record.items():
        if key == "ARGV_STR" and "ARGV" not in record:
            key, value = "ARGV", str(value).split(" ")
        if key == "ARGV" and isinstance(value, list):
            if kind == "PROCTITLE":
                yield "proctitle=" + _text("%00".join(map(str, value)))
            else:
                spell = _text if kind == "EXECVE" else lambda number: number.removeprefix("0x")
                yield from (f"a{at}={spell(str(argument))}" for at, argument in enumerate(value))
        elif isinstance(value, dict):
            yield from _pairs(kind, value) if key in ("msg", "SADDR") else ()
        elif key == "addr" and kind == "SOCKADDR":
            with suppress(ValueError, OverflowError):
                yield "saddr=" + _socket(str(value), int(record.get("port", 0)))
        elif value is not None:
            plain = str(value).removeprefix("0x").replace("0o", "0", 1).replace(" ", "_").replace("\n", "_")
            yield f"{key}={_text(str(value)) if key in _TEXTS else plain}"


def _text(value: str) -> str:
    """As the kernel writes it: in quotes, or in hexadecimal if it has a space, a quote or a control."""
    raw = unquote_to_bytes(value)
    return (
        f'"{raw.decode()}"' if all(0x20 < byte < 0x7F and byte != 0x22 for byte in raw) else raw.hex().upper()
    )


def _socket(address: str, port: int) -> str:
    packed = ip_address(address).packed
    family, gap = (AF_INET, b"") if len(packed) == 4 else (AF_INET6, bytes(4))
    return (family.to_bytes(2, "little") + port.to_bytes(2, "big") + gap + packed).hex().upper()
