"""Where the table studies find their data sets."""

from pathlib import Path

from crosshunt.readers.text.files import subfolders


def data_sets_in(folder: Path) -> dict[str, Path]:
    """Each subfolder by its name. A file, or a folder without subfolders, is one data set."""
    return subfolders(folder) or {folder.resolve().name.split(".")[0]: folder}


def find_data_set(folder: Path, name: str) -> Path | None:
    """The data set of that name in any letter case. `NAME/START` is its file whose name starts so."""
    whole, _, start = name.lower().partition("/")
    path = next((path for own, path in data_sets_in(folder).items() if own.lower() == whole), None)
    if path is None or not start:
        return path
    return next((file for file in sorted(path.glob("*")) if file.name.lower().startswith(start)), None)
