"""The systems of a study: subfolders that have the same name under the source and the target."""

from collections.abc import Collection
from pathlib import Path

from crosshunt.errors import UserError, suggest
from crosshunt.readers.text.files import subfolders


def find_systems(source: Path, target: Path, wanted: Collection[str] | None = None) -> list[dict[str, Path]]:
    """Each side's folders by system, in lower case. Two paths without subfolders are one system."""
    sides = [_subfolders(side) for side in (source, target)]
    if not any(sides):
        sides = [{target.resolve().name.lower(): side} for side in (source, target)]
    if not sides[0].keys() & sides[1].keys():
        old, new = (", ".join(side) or "no subfolder" for side in sides)
        raise UserError(
            f"{source} and {target} have no system in common: the first has {old}, and the second {new}. "
            "Give each system a subfolder of the same name in both."
        )
    chosen = choose_systems({*sides[0], *sides[1]}, wanted)
    return [{name: side[name] for name in chosen if name in side} for side in sides]


def choose_systems(known: Collection[str], wanted: Collection[str] | None) -> list[str]:
    """`wanted`, or else all."""
    for name in wanted or ():
        if name.lower() not in known:
            raise UserError(f"systems: there is no '{name}'. {suggest(name, known)}")
    return sorted({name.lower() for name in wanted or known})


def _subfolders(side: Path) -> dict[str, Path]:
    return {name.lower(): path for name, path in subfolders(side).items() if not name.startswith("__")}
