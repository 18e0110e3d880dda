"""The one stored format. `archive` reads and writes it, and `names` says what it calls each class."""

from crosshunt.bundle.archive import (
    FORMAT,
    Storable,
    library_versions,
    load_bundle,
    read_manifest,
    save_bundle,
)

__all__ = ["FORMAT", "Storable", "library_versions", "load_bundle", "read_manifest", "save_bundle"]
