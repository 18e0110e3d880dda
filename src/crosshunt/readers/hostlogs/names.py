"""Attribute names that stay the same from day to day, yet tell one use of a program from another.

Users' verdicts hang on hashes of these names. A change here brings cleared behaviours back for review.
"""

import binascii
import re
from base64 import b64decode
from functools import lru_cache
from hashlib import blake2b
from ipaddress import IPv6Address, ip_address

import polars as pl

from crosshunt.readers.text.records import each_distinct

LONGEST_NAME = 300
LONGEST_TEXT = 1500  # of a command or a script, as a model reads it
REMEMBERED = 1 << 15
FIRST_DYNAMIC_PORT = 49152

_WINDOWS = re.compile(r"\\|\.exe\b", re.IGNORECASE)
# A pattern that starts with a set of characters is searched for many times faster than one with alternatives.
_SYSTEM_DRIVE = re.compile(
    r"[\\cC](?i:(?<=c)(?<![a-z].):|(?<=\\)(?:\?\?\\c:|\\\?\\c:|device\\harddiskvolume\d+))(?=\\)"
)
_SYSTEM_ROOT = re.compile(r"\\systemroot(?=\\)|%systemroot%|%windir%", re.IGNORECASE)
_HOME = re.compile(
    r"([\\/](?i:(?<=\\)users\\|(?<=/)(?:home|users)/))(?!(?i:public|default|shared)\b)[^\\/\"']{1,40}(?=[\\/])"
)
_USER_KEY = re.compile(r"(?i)^hku\\s-[\d-]+")
_FIRST_WORD = r"""^(?:"([^"]*)"?|'([^']*)'|(\S+))"""
_WORDS = re.compile(r" *[^ ]+| +")
_TEMPORARY = re.compile(r"(?i)([\\/]te?mp[\\/])([^\s\"';|&]+)")
_RANDOM_STEM = re.compile(r"(?i:^~?te?mp[.\w]{4})|\d[A-Za-z]|[A-Za-z]\d{3}|[a-z][A-Z]{2}|[A-Z]{2}[a-z][A-Z]")
_STEADY = re.compile(r" *[-/]?[A-Za-z]+")  # most words that are new
_CHANGING = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"(?<![^\\]\\)(?P<address>(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?![.\d_]))"
    r"|(?P<guid>[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
    r"|(?P<number>(?:0x[0-9a-fA-F]{1,16}|(?=[a-fA-F]{0,20}\d)[0-9a-fA-F]{8,128})(?![A-Za-z0-9+/]{8}|[A-Za-z0-9]))"
    r"|(?P<blob>[A-Za-z0-9+/]{48,}={0,2})"
    r"|(?<=[=:])(?P<token>[A-Za-z0-9+][A-Za-z0-9+/]{11,39}(?![A-Za-z0-9+/]))"
    r"|(?P<digits>\d+(?:\.\d+){2,}|\d{2,}(?![A-Za-z]))"
    r")|(?P<counter>\d{4,}|(?<=[A-Za-z]{12})\d+)"
)


@lru_cache(REMEMBERED)
def program_name(path: str) -> str:
    """A program's path, without what differs between users, machines and versions."""
    name = _steady_words(_steady_folders(path.strip().strip('"')), runs=True)
    return _shortened(name.lower() if _is_windows(path) else name)


def split_commands(commands: pl.DataFrame) -> pl.DataFrame:
    """The `program`, from the `command_line` if need be, and the `arguments` that follow it there."""
    program, line = pl.col("program").replace("", None), pl.col("command_line")
    start = line.str.head(program.str.len_chars() + 1).str.to_lowercase()
    is_whole = (start == program.str.to_lowercase()) | (start == program.str.to_lowercase() + " ")
    first = pl.when(program.is_null()).then(line).str.extract_groups(_FIRST_WORD).struct.unnest()
    lines = commands.select(program.cast(pl.String), line.cast(pl.String).fill_null("").str.strip_chars())
    return lines.select(
        pl.coalesce(program, first).replace("", None),
        # A path with spaces may stand there unquoted.
        arguments=pl.when(is_whole)
        .then(line.str.slice(program.str.len_chars()))
        .otherwise(line.str.replace(_FIRST_WORD, "")),
    )


def command_names(commands: pl.DataFrame) -> pl.DataFrame:
    """Each program's name `alone`, and if it has arguments, that name `with_arguments`."""
    program, typed = split_commands(commands.cast(pl.String))
    alone, arguments = each_distinct(program, program_name), each_distinct(typed, _arguments)
    is_windows = each_distinct(program, _is_windows, pl.Boolean).fill_null(False)
    whole = alone + " " + arguments.str.to_lowercase().zip_with(is_windows, arguments).replace("", None)
    long = (whole.str.len_chars() > LONGEST_NAME).arg_true()
    whole = whole.scatter(long, each_distinct(whole.gather(long), _shortened))
    return pl.DataFrame({"alone": alone, "with_arguments": whole})


def exec_names(program: str | None, command_line: str | None) -> list[str]:
    """The names of one command."""
    names = command_names(pl.DataFrame({"program": [program], "command_line": [command_line]}))
    return list(filter(None, names.row(0)))


@lru_cache(REMEMBERED)
def object_name(path: str) -> str:
    """A file's path or a registry key, without what differs between users, machines and runs."""
    return text_name(_USER_KEY.sub(r"hku\\*", re.sub(r"(?i)controlset\d+", "currentcontrolset", path)))


def steady_text(text: str) -> str:
    """A command, a script or a value, in lower case and without what changes between runs."""
    return " ".join(_steady(text).replace('"', "").lower().split())


def text_name(text: str) -> str:
    """`steady_text`, with a hash in place of the end of a long one."""
    return _shortened(steady_text(text))


def decoded_text(command_line: str) -> str | None:
    """What the base64 arguments of a command say, if they hold plain text."""
    texts = map(_decoded, re.findall(r"(?<![\w+/\\.-])[A-Za-z0-9+/]{16,}={0,2}", command_line))
    return "\n".join(filter(None, texts)) or None


@lru_cache(REMEMBERED)
def address_name(address: str) -> str | None:
    """One spelling of an IP address. None for anything else."""
    try:
        parsed = ip_address(address.partition("%")[0])
    except ValueError:
        return None
    if isinstance(parsed, IPv6Address) and parsed.ipv4_mapped:
        parsed = parsed.ipv4_mapped
    return None if parsed.is_unspecified else str(parsed)


def port_name(port: int) -> str | None:
    """A service's port. Those that the system hands out share one name."""
    return None if port <= 0 else str(port) if port < FIRST_DYNAMIC_PORT else "dynamic port"


@lru_cache(REMEMBERED)
def domain_name(domain: str) -> str | None:
    """The last three labels of a name: those before them are often made up for each request."""
    labels = domain.lower().strip(".").split(".")[-3:]
    if len(labels) == 3:
        labels[0] = re.sub(r"\d+", "#", labels[0])
    return address_name(domain) or ".".join(labels)[:LONGEST_NAME] or None


@lru_cache(REMEMBERED)
def _arguments(text: str) -> str:
    return " ".join(_steady(text).replace('"', "").split())


def _steady(text: str) -> str:
    """Mask what changes between runs. Even a new command is mostly made of words that are remembered."""
    return "".join(map(_steady_words, _WORDS.findall(_steady_folders(text))))


def _steady_folders(text: str) -> str:
    """The patterns are slow to fail, so a plain search goes before each."""
    lowered = text.lower()
    if "c:\\" in lowered or "\\device\\" in lowered:
        text = _SYSTEM_DRIVE.sub("", text)
    if "systemroot" in lowered or "%windir%" in lowered:
        text = _SYSTEM_ROOT.sub(r"\\windows", text)
    return _HOME.sub(r"\1*", text) if "users" in lowered or "/home/" in lowered else text


@lru_cache(REMEMBERED)
def _steady_words(text: str, runs: bool = False) -> str:
    """No mask here reaches across a space. In a path that `runs`, a temporary file's own name is kept."""
    if len(text) < 48 and _STEADY.fullmatch(text):
        return text
    return _CHANGING.sub(_masked, _TEMPORARY.sub(lambda found: _temporary(found, runs), text))


def _temporary(found: re.Match[str], keep_last: bool) -> str:
    parts = re.split(r"([\\/])", found[2])
    for at in range(0, len(parts) - keep_last, 2):
        if _RANDOM_STEM.search(parts[at]):
            extension = re.search(r"\.[a-z][a-z0-9]{1,3}$", parts[at])
            parts[at] = "*" + (extension[0] if extension else "")
    return found[1] + "".join(parts)


def _masked(found: re.Match[str]) -> str:
    text = found[0]
    match found.lastgroup:
        case "address":
            return text
        case "guid":
            return "<guid>"
        case "blob" | "token":
            # Encoded text is a command like any other, so two different ones must not share a name.
            script = _decoded(text)
            if script is not None:
                return f"<encoded:{_digest(_steady(script))}>"
            if not (re.search(r"\d[A-Za-z]", text) and text != text.lower() and text != text.upper()):
                return re.sub(r"\d{4,}", "#", text)
            return "<random>" if found.lastgroup == "token" else f"<encoded:{_digest(text)}>"
        case _:
            return "#"


def _decoded(text: str) -> str | None:
    """The plain text that this is the base64 of, in one byte a letter or in PowerShell's two."""
    try:
        raw = b64decode(text + "==").replace(b"\0", b"")
    except binascii.Error:
        return None
    return raw.decode() if re.fullmatch(rb"[\t\n\r -~]+", raw) else None


@lru_cache(REMEMBERED)
def _is_windows(program: str) -> bool:
    return bool(_WINDOWS.search(program))


def _shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 20]} <more:{_digest(name)}>"


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()
