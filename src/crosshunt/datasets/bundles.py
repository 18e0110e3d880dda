"""Records and models in the bundle format, and the choice of a saved model for a scoring job."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

from kedro_datasets._typing import JSONPreview

from crosshunt.datasets.versioned import Versioned, saved_versions
from crosshunt.errors import UserError

logger = logging.getLogger(__name__)
PARTS = "parts"


class Bundle(Versioned):
    """Anything that `crosshunt.bundle` holds. Later nodes get the saved object itself: never change it."""

    def read(self, path: Path) -> Any:
        from crosshunt.bundle import load_bundle

        return load_bundle(path)

    def write(self, data: Any, path: Path) -> None:
        from crosshunt.bundle import save_bundle

        save_bundle(data, path)
        self.kept = data

    def preview(self) -> JSONPreview:
        from crosshunt.bundle import read_manifest

        return JSONPreview(json.dumps(read_manifest(Path(self._get_load_path()))))


class BundleInFolder(Bundle):
    """An `InFolder`, or None. Saving moves its folder beside the bundle."""

    def read(self, path: Path) -> Any:
        data = super().read(path)
        if data is not None:
            data.folder = path.with_name(PARTS)
        return data

    def write(self, data: Any, path: Path) -> None:
        super().write(data, path)
        if data is not None:
            shutil.move(data.folder, path.with_name(PARTS))
            data.folder = self.own_path.with_name(PARTS)


def choose_model(job: str, data_dir: Path, model_path: Path | None, *, simulated_target: bool) -> Path:
    """`model_path`, or else `job`'s newest bundle. Real data is never scored by a model of simulated data."""
    from crosshunt.bundle import read_manifest

    if model_path is not None:
        inside = (
            sorted(model_path.glob(pattern))
            for pattern in (f"**/{job}/model.zip/[0-9]*/model.zip", "**/[0-9]*/model.zip", "model.zip")
        )
        return next((paths[-1] for paths in inside if paths), model_path)
    folder = data_dir / "06_models" / job
    saved = saved_versions(folder / "model.zip")
    alike = (path for path in saved if read_manifest(path)["simulated"] == simulated_target)
    if chosen := next(alike, saved[0] if saved and simulated_target else None):
        logger.info("Scoring with %s", chosen)
        return chosen
    whose = "" if simulated_target else " on your own data"
    cause = "only models trained on simulated data" if saved else "no saved model"
    raise UserError(f"{folder} holds {cause}. Run the job {job}{whose} first, or give model_path.")
