"""Find rules, compile them once, and link filters and correlations to the rules that they name."""

import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from uuid import uuid4

import orjson

from crosshunt.errors import UserError
from crosshunt.rules.rule import BEHAVIOUR, Rule

BUILTIN = Path(__file__).with_name("builtin")
COMPILED = BUILTIN / "compiled.json"
LARGEST_FILE, LARGEST_SET = 16 << 20, 256 << 20
CACHES_KEPT = 8
_SUFFIXES = (".yml", ".yaml")
_COMPILER = ("rule.py", "patterns.py", "conditions.py", "parsing.py")


def load_rules(path: str | Path | None = None, cache_dir: str | Path | None = None) -> list[Rule]:
    """crosshunt's own rules, and those in a file, folder or zip. What was compiled is kept in `cache_dir`."""
    given = [] if path is None else _compiled(rule_files(Path(path).expanduser()), cache_dir)
    return _linked([*(rule for rule in builtin_rules() if rule.source.category != BEHAVIOUR), *given])


@cache
def builtin_rules() -> list[Rule]:
    """crosshunt's own rules, as `python -m crosshunt.rules` compiled them."""
    return _from_json(COMPILED.read_bytes())


def compile_builtin() -> bytes:
    """What `COMPILED` should hold: a line for each rule."""
    from crosshunt.rules.parsing import compile_rules

    rules = [replace(rule, builtin=True, author="crosshunt") for rule in compile_rules(rule_files(BUILTIN))]
    return b"[\n" + b",\n".join(map(orjson.dumps, rules)) + b"\n]\n"


def rule_files(path: Path) -> dict[str, bytes]:
    """The content of each YAML file, by its name below `path`."""
    try:
        if path.is_dir():
            found = {file.relative_to(path).as_posix(): file for file in path.rglob("*.[yY]*")}
            files = {
                name: _read(file) for name, file in found.items() if _is_rule_file(name) and file.is_file()
            }
        elif zipfile.is_zipfile(path):
            files = _unzipped(path)
        else:
            files = {path.name: _read(path)}
    except (OSError, zipfile.BadZipFile, RuntimeError, EOFError) as error:
        raise UserError(f"{path}: the rules cannot be read: {error}.") from error
    if not files:
        raise UserError(f"{path}: holds no .yml or .yaml file, so no Sigma rule.")
    return dict(sorted(files.items()))


def _read(file: Path) -> bytes:
    if file.stat().st_size > LARGEST_FILE:
        raise UserError(f"{file}: a file of rules may hold at most {LARGEST_FILE >> 20} MB.")
    return file.read_bytes()


def _unzipped(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if _is_rule_file(member.filename)]
        if sum(member.file_size for member in members) > LARGEST_SET:
            raise UserError(f"{path}: its rules unpack to more than {LARGEST_SET >> 20} MB.")
        return {member.filename: archive.read(member) for member in members}


def _is_rule_file(name: str) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(name).parts)
    return name.lower().endswith(_SUFFIXES) and not hidden


def _compiled(files: Mapping[str, bytes], cache_dir: str | Path | None) -> list[Rule]:
    if cache_dir is not None:
        stored = Path(cache_dir) / f"{_fingerprint(files)}.json"
        with suppress(OSError, ValueError, TypeError, KeyError):  # absent or damaged
            return _from_json(stored.read_bytes())
    from crosshunt.rules.parsing import compile_rules

    rules = compile_rules(files)
    if cache_dir is not None:
        with suppress(OSError, orjson.JSONEncodeError):  # a run does not need its cache
            _store(stored, orjson.dumps(rules))
    return rules


def _fingerprint(files: Mapping[str, bytes]) -> str:
    digest = blake2b(version("pysigma").encode(), digest_size=16)
    compiler = {name: Path(__file__).with_name(name).read_bytes() for name in _COMPILER}
    for name, content in (*compiler.items(), *files.items()):
        digest.update(f"{name!a} {len(content)} ".encode() + content)
    return digest.hexdigest()


def _store(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid4().hex}")
    partial.write_bytes(content)
    partial.replace(path)
    own = path.parent.glob("[0-9a-f]" * len(path.stem) + ".json")
    for old in sorted(own, key=lambda file: file.stat().st_mtime)[:-CACHES_KEPT]:
        old.unlink()


def _from_json(content: bytes) -> list[Rule]:
    return [Rule.from_json(stored) for stored in orjson.loads(content)]


def positions(rules: list[Rule]) -> dict[str, int]:
    """Where each rule stands, by its id and by its name, in lower case."""
    return {name.lower(): at for at, rule in enumerate(rules) for name in (rule.id, rule.name) if name}


def _linked(rules: list[Rule]) -> list[Rule]:
    """Copies of a rule go, filters join their rules, and a correlation comes after what it refers to."""
    distinct: dict[str, list[Rule]] = {}
    for rule in rules:
        same_id = distinct.setdefault(rule.id, [])
        if rule.fault or not any(replace(other, file=rule.file) == rule for other in same_id):
            same_id.append(rule)
    rules = [rule for same_id in distinct.values() for rule in same_id]

    linked = [rule for rule in rules if not rule.correlation and (rule.fault or not rule.is_filter)]
    for exception in (rule for rule in rules if rule.is_filter and not rule.fault):
        named = {name.lower() for name in exception.refers_to}
        applies = [
            at
            for at, rule in enumerate(linked)
            if rule.test and exception.source.covers(rule.source)
            if not named or named & {rule.id.lower(), rule.name.lower()}
        ]
        for at in applies:
            linked[at] = replace(linked[at], test=["and", [linked[at].test, exception.test]])
        if not applies:
            linked.append(replace(exception, test=None, fault="it filters no rule of its log source"))

    waiting = [rule for rule in rules if rule.correlation]
    while waiting:
        known = {name for name, at in positions(linked).items() if not linked[at].fault}
        lacking = [[name for name in rule.refers_to if name.lower() not in known] for rule in waiting]
        if all(lacking):
            return linked + [
                replace(
                    rule, correlation=None, fault=f"it refers to {names[0]}, which is absent or cannot run"
                )
                for rule, names in zip(waiting, lacking, strict=True)
            ]
        linked += [rule for rule, names in zip(waiting, lacking, strict=True) if not names]
        waiting = [rule for rule, names in zip(waiting, lacking, strict=True) if names]
    return linked
