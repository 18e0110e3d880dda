import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from crosshunt.errors import UserError
from crosshunt.readers.hosts import read_hosts
from crosshunt.readers.labels import find_labels, read_labels
from crosshunt.readers.text import files
from crosshunt.records.labels import attack_ids

CLEAN = 'Object_ID,"sh -c a,b",,80\np1,1,0,0\np2,0,1,1\np3,0,0,0\n'
EXPECTED = {"p1": {("exec", "sh -c a,b")}, "p2": {("exec", ""), ("exec", "80")}, "p3": set()}


def attributes_of(behaviours):
    described = [behaviours.describe(row) for row in range(len(behaviours))]
    return {
        process: {(view, name) for view, names in described[row].items() for name in names}
        for process, row in behaviours.processes.select("process_id", "behaviour").iter_rows()
    }


def read(folder, content, name="ProcessExec.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_hosts(folder)


def resaved(**dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", ",\n"),
        "," + CLEAN.replace("\n", "\n,"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("p2", ",,,\np2") + ",,,\n",
        CLEAN.replace("Object_ID", ""),
        CLEAN.replace("sh -c", "SH -C").replace("Object_ID", "uuid"),
        CLEAN.replace(",1", ", TRUE").replace(",0", ", FALSE"),
        "Exported matrix\n\n" + CLEAN,
        "Exported matrix,,,\n,,,\n" + CLEAN.replace("Object_ID", ""),
        "sep=;\n" + resaved(delimiter=";"),
        resaved(delimiter="\t"),
        resaved(delimiter="|"),
        resaved(quoting=csv.QUOTE_ALL),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, content):
    assert attributes_of(read(tmp_path, content, "PROCESSEXEC.CSV")) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN[:-5], r"line 4: 2 cells, but the header has 4\. Was the file cut short"),
        (CLEAN[:-2], r"line 4, column 4 .* cut short"),
        (CLEAN.replace("p2,0", "p2,2"), r"line 3, column 2 \('sh -c a,b'\): the cell is '2'"),
        (CLEAN.replace("p2,0", "p2,0,0"), "line 3: 5 cells"),
        (CLEAN.replace("p2", ""), "line 3: the process id is empty"),
        (CLEAN.partition("\n")[2], "Is the header missing"),
        (CLEAN.partition("\n")[0], "no process"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"Object_ID,caf\xe9\np1,1\n", "encoding=cp1252"),
        (CLEAN.replace("p2,0", "p2,\uff10"), "line 3, column 2"),
        ("a,b,c\n0,1,0\n1,1,0\n0,0,1\n", "not process ids"),
        ("", "empty"),
    ],
)
def test_bad_input_names_its_place_and_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("seed", range(10))
def test_views_of_different_processes_join_on_the_id(tmp_path, seed, monkeypatch):
    monkeypatch.setitem(files.File.blocks.__kwdefaults__, "size", 50)
    generator, expected = np.random.default_rng(seed), {}
    for view in ("exec", "parent", "netflow"):
        ids = [f"p{number}" for number in generator.integers(0, 60, 40)]  # some repeat
        table = pd.DataFrame(generator.random((40, 5)) < 0.3, ids, list("abcde")).astype(int)
        table.to_csv(tmp_path / f"Process{view}.csv", lineterminator=["\n", "\r\n"][seed % 2])
        for process, row in table.iterrows():
            expected.setdefault(process, set()).update((view, name) for name in row.index[row == 1])
    behaviours = read_hosts(tmp_path)
    assert attributes_of(behaviours) == expected
    assert len(behaviours) == len(set(map(frozenset, expected.values())))


def test_process_all_gives_what_the_separate_views_give(shared, tmp_path):
    folder = shared / "adapt/pandex/clearscope"
    (tmp_path / "ProcessAll.csv.gz").symlink_to(folder / "ProcessAll.csv.gz")
    whole = read_hosts(folder)
    assert attributes_of(read_hosts(tmp_path)) == attributes_of(whole)
    assert len(whole.processes) == 102
    assert whole.views == ["event", "exec", "netflow"]


@pytest.mark.parametrize(
    ("system", "attacks"),
    [("pandex/5dir", 8), ("pandex/cadets", 13), ("bovia/5dir", 14), ("bovia/clearscope", 4)],
)
def test_every_process_of_any_view_is_read(shared, system, attacks):
    folder = shared / "adapt" / system
    ids = {name for file in folder.glob("Process*") for name in pd.read_csv(file, usecols=[0]).iloc[:, 0]}
    assert set(read_hosts(folder).processes["process_id"]) == ids - {"abc", "def"}
    assert len(attack_ids(find_labels(folder))) == attacks


def test_a_folder_of_several_systems_is_refused(shared):
    with pytest.raises(UserError, match="several systems"):
        read_hosts(shared / "adapt/pandex")


def test_verdicts_are_read_as_a_spreadsheet_saves_them(tmp_path):
    path = tmp_path / "verdicts.csv"
    path.write_text("\ufeffMy review;;\nVerdict;Process_ID;Note\n Attack ;p1;x\n;;\nBENIGN;'=p2;\n;p3;open\n")
    assert read_labels(path).rows() == [("p1", None, True), ("=p2", None, False)]
    path.write_text("process_id,verdict\np1,atack\n")
    with pytest.raises(UserError, match="line 2: 'atack'"):
        read_labels(path)
