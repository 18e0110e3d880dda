import shutil

from kedro.config import OmegaConfigLoader

from crosshunt import CONF
from crosshunt.settings import ConfigLoader


def test_the_catalog_is_the_one_that_kedro_reads(tmp_path):
    conf = shutil.copytree(CONF, tmp_path / "conf")
    settings = ConfigLoader(str(conf), runtime_params={"data_dir": str(tmp_path / "a: #b")})
    assert settings["catalog"] == OmegaConfigLoader.__getitem__(settings, "catalog")
    (conf / "local" / "catalog.yml").write_text("mine: {type: MemoryDataset}\n")
    assert "mine" in settings["catalog"]
