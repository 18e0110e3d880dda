"""The error that stands for a mistake in what the user gave."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class UserError(ValueError):
    """A mistake that the user can mend. Its message names the place, the cause and the way out."""


class NothingLogged(UserError):
    """The logs are sound, but hold nothing from the period. To a scheduled hunt this is no mistake."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or all of them if none is near."""
    choices = sorted(known)
    near = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(choices)}."


def require(module: str, extra: str = "") -> ModuleType:
    """Import a dependency that may be missing, or name the command that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        wanted = f"'.[{extra}]'" if extra else "."
        raise UserError(
            f"This needs the package {error.name}. In crosshunt's folder, run: pip install {wanted}"
        ) from error
    except (OSError, ValueError) as error:  # LightGBM's and XGBoost's wheels come without OpenMP
        for library, command in {"libomp": "brew install libomp", "libgomp": "apt install libgomp1"}.items():
            if library in str(error):
                raise UserError(f"{module} needs the system's {library}. Run: {command}") from error
        raise
