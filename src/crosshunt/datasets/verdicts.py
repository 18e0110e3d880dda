"""The verdicts that last from run to run."""

from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset


class StoredVerdicts(AbstractDataset):
    """Loads every stored verdict. Saving adds to them, so the file has no versions."""

    def __init__(self, filepath: str, metadata: dict[str, Any] | None = None) -> None:
        self._filepath, self.metadata = Path(filepath), metadata

    def load(self) -> Any:
        from crosshunt.incidents.verdict_file import VerdictFile

        return VerdictFile(self._filepath).read()

    def save(self, data: Any) -> None:
        from crosshunt.incidents.verdict_file import VerdictFile

        VerdictFile(self._filepath).add(data)

    def _exists(self) -> bool:
        return self._filepath.exists()

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self._filepath}
