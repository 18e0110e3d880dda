"""What hunts remember from run to run."""

from typing import Any

from crosshunt.datasets.verdicts import StoredVerdicts


class StoredMemory(StoredVerdicts):
    """Loads a function that reads the memory, so that a hunt with none opens nothing. Saving adds to it."""

    def load(self) -> Any:
        from crosshunt.incidents.memory import MemoryFile

        return MemoryFile(self._filepath).read

    def save(self, data: Any) -> None:
        from crosshunt.incidents.memory import MemoryFile

        if data.days:
            MemoryFile(self._filepath).add(data)
