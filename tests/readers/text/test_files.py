import os

from crosshunt.readers.text.files import DATA_DIR_MARK, open_files


def names(folder):
    return [file.name for file in open_files(folder)]


def test_results_are_passed_over_but_not_the_users_numbered_folders(tmp_path):
    for folder in ("02_dc01", "03_files", "03_primary", "08_reporting"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.log").touch()
    (tmp_path / DATA_DIR_MARK).touch()
    assert names(tmp_path) == ["02_dc01/a.log", "03_files/a.log"]


def test_a_linked_file_counts_once_and_a_broken_link_is_reported(tmp_path, caplog):
    (tmp_path / "today.log").touch()
    (tmp_path / "latest.log").symlink_to("today.log")
    (tmp_path / "gone.log").symlink_to("nowhere")
    assert names(tmp_path) == ["today.log"]
    assert "gone.log: the link leads nowhere" in caplog.text


def test_a_name_that_is_not_utf8_becomes_text(tmp_path):
    (tmp_path / os.fsdecode(b"r\xe9seau.csv")).touch()
    assert names(tmp_path) == [r"r\xe9seau.csv"]
