"""The catalog, whose values in memory are handed on as they are."""

from typing import Any, ClassVar

from kedro.framework.context import CatalogCommandsMixin
from kedro.io import AbstractDataset, DataCatalog, MemoryDataset
from kedro.io.data_catalog import _LazyDataset

_UNSET = object()


class Held(MemoryDataset):
    """Unlike Kedro's own, it holds None as a value, and neither copies nor imports pandas to see how to."""

    def __init__(self, value: Any = _UNSET) -> None:
        super().__init__(copy_mode="assign")
        if value is not _UNSET:
            self._data = value


class Catalog(DataCatalog, CatalogCommandsMixin):
    """Parameters, and what passes between nodes without a file, are `Held`."""

    default_runtime_patterns: ClassVar = {"{default}": {"type": "crosshunt.datasets.catalog.Held"}}

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value if isinstance(value, AbstractDataset | _LazyDataset) else Held(value))
