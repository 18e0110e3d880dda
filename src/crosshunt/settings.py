"""Kedro's settings."""

import warnings
from pathlib import Path
from typing import Any

import yaml
from kedro.config import OmegaConfigLoader

from crosshunt import CONF
from crosshunt.datasets.catalog import Catalog
from crosshunt.errors import UserError
from crosshunt.hooks import RunHooks
from crosshunt.pipelines.parameters import as_path

_CATALOG_PATTERNS = ["catalog*", "catalog*/**", "**/catalog*"]
_DATA_DIR = "${globals:data_dir}"


class ConfigLoader(OmegaConfigLoader):
    """Lets the catalog follow `data_dir`, whether it is set on the command line or in a file."""

    def __init__(self, conf_source: str, **settings: Any) -> None:
        environment = "local" if Path(conf_source, "local").is_dir() else "base"
        super().__init__(conf_source, base_env="base", default_run_env=environment, **settings)
        self["parameters"] = self["parameters"]  # or every look would read their files again
        data_dir = as_path(self["parameters"]["data_dir"]).absolute()
        if {"{", "}"} & set(str(data_dir)):
            raise UserError(
                f"data_dir={data_dir}: Kedro's catalog cannot hold a path with braces. Use another."
            )
        self["globals"] = {**self["globals"], "data_dir": data_dir.as_posix()}

    def __getitem__(self, key: str) -> Any:
        """The catalog is read as plain YAML if it can be, since OmegaConf takes a tenth of a small job."""
        if key != "catalog" or key in self or self.env or self.config_patterns[key] != _CATALOG_PATTERNS:
            return super().__getitem__(key)
        files = sorted(Path(self.conf_source).rglob("catalog*"))
        if not files or any(
            file.parent != Path(self.conf_source, "base") or file.suffix != ".yml" for file in files
        ):
            return super().__getitem__(key)
        text = "\n".join(file.read_text(encoding="utf-8") for file in files)
        entries = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        for entry in entries.values():
            if "filepath" in entry:
                entry["filepath"] = entry["filepath"].replace(_DATA_DIR, self["globals"]["data_dir"])
        return super().__getitem__(key) if "${" in text.replace(f"filepath: {_DATA_DIR}", "") else entries


def configuration(data_dir: Path | None) -> ConfigLoader:
    """What a run with this `data_dir`, or with the configured one, would see."""
    given = {"data_dir": str(data_dir).replace("${", r"\${")} if data_dir else {}
    return ConfigLoader(CONF_SOURCE, runtime_params=given, **CONFIG_LOADER_ARGS)


# Kedro's notes to developers would bury the one line that a user's mistake puts on standard error.
warnings.filterwarnings("ignore", r"register_new_resolver\(\) is deprecated")
warnings.filterwarnings("ignore", "The node producing outputs .* 'partial' function")

CONF_SOURCE = str(CONF)
CONFIG_LOADER_CLASS = ConfigLoader
CONFIG_LOADER_ARGS = {"merge_strategy": {"parameters": "soft"}}
DATA_CATALOG_CLASS = Catalog
HOOKS = (RunHooks(),)

# Telemetry would leave the machine. Kedro-Viz's hooks would write into the folder where the user stands.
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry", "kedro-viz")
