import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from crosshunt.errors import UserError
from crosshunt.readers.tables import read_table
from crosshunt.readers.tables.known import known_layouts

CLEAN = "size,rate,cipher,label\n1200,0.5,AES,0\n30,inf,None,1\n7,,AES,\n"


def read(tmp_path, text, *args, **settings):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return read_table(tmp_path / "t.csv", *args, **settings)


def made_up(rows=100, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": rng.integers(0, 9, rows).astype(float),
            "rate": np.where(
                rng.random(rows) < 0.2, np.nan, rng.normal(size=rows) * 10.0 ** rng.integers(-9, 9)
            ),
            "note": rng.choice(['a "b"', "c,d;e", "é\nf", "None"], rows),
            "label": rng.integers(0, 2, rows),
        }
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Export of Monday\n\n" + CLEAN.replace("\n30", "\n,,,\n-,--,,\n\n30"),
        "size;rate;cipher;LABEL\n1.200;0,5;AES;0\n30;Infinity;None;1\n7;NA;aes;\n",
        'size, rate, cipher, Label\n"1,200", 0.5, AES, 0.0\n30, inf, None, 1.0\n7, -, AES, nan\n',
        CLEAN.replace("\n30", "\nsize,rate,cipher,label\n30"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    table, labels = read(tmp_path, text)
    assert table.features["size"].tolist() == [1200, 30, 7]
    np.testing.assert_array_equal(table.features["rate"], [0.5, np.inf, np.nan])
    assert table.features["cipher"].tolist() == ["AES", "None", "AES"]
    assert labels.attack.tolist() == [0, 1, -1]


@pytest.mark.parametrize("seed", range(5))
def test_a_folder_of_mixed_files_gives_back_the_frame(tmp_path, seed):
    frame = made_up(seed=seed)
    frame[:30].to_csv(tmp_path / "a.CSV", index=False, sep=",;\t|,"[seed])
    frame[30:60].iloc[:, ::-1].to_csv(tmp_path / "b.csv.gz", index=False)
    frame[60:].to_parquet(tmp_path / "c.parquet", index=False)
    (tmp_path / "README.txt").write_text("About these files")
    table, labels = read_table(tmp_path)
    pd.testing.assert_frame_equal(table.features.astype({"note": str}), frame.drop(columns="label"))
    assert labels.attack.tolist() == frame["label"].tolist()


def test_what_names_a_row_or_gives_the_label_away_is_left_out(tmp_path):
    frame = made_up()
    frame = frame.assign(
        n=range(100),
        token=[f"k{i * 7}" for i in range(100)],
        peer=[f"10.0.0.{i % 9}" for i in range(100)],
        when=[f"2024-01-{i % 9 + 1:02} 10:00" for i in range(100)],
        start=1.7e9 + frame["size"],
        seen=45_355 + frame["size"] / 24,
        kind=np.where(frame["label"], np.where(frame["size"] > 4, "scan", "flood"), "fine"),
        event_id=frame["size"] + 4624,
        response_time=frame["size"] / 3,
        ip_reputation=frame["size"] / 9,
    )
    table, _ = read(tmp_path, frame.to_csv(index=False), keep=["token"], drop=["note"])
    assert table.left_out == {
        "note": "named in drop_columns",
        "n": "an identifier",
        "peer": "an address",
        "when": "a time",
        "start": "a time",
        "seen": "a time",
        "kind": "another label",
    }
    assert list(table.features) == ["size", "rate", "token", "event_id", "response_time", "ip_reputation"]


def test_a_label_hidden_in_one_column_is_not_read_from_the_other(tmp_path):
    header = ",".join([*known_layouts()["unsw-nb15"].signature, "attack_cat", "label"])
    table, labels = read(tmp_path, f"{header}\n1,1,1,1,1,DoS,1\n2,2,2,2,2,DoS,\n3,3,3,3,3,Normal,0\n")
    assert labels.attack.tolist() == [1, -1, 0]
    assert not {"attack_cat", "label"} & set(table.all_columns)


def test_any_label_column_and_benign_value_can_be_named(tmp_path):
    text = "x,Result\n1,OK\n2,worm\n3,ok.\n"
    assert read(tmp_path, text, "result", "ok")[1].attack.tolist() == [0, 1, 0]
    with pytest.raises(UserError, match=r"benign=VALUE.*OK, worm"):
        _ = read(tmp_path, text, "result")[1].attack
    with pytest.raises(UserError, match="no row of 'Result' has the value 'fine'"):
        read(tmp_path, text, "result", "fine")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,status,y2\n1,normal,5\n2,dos,5\n", "no label column.*likely ones are: status"),
        ("x,label\n", "no rows"),
        ("1,2,0\n3,4,1\n", "Add a header row"),
        (
            "x,label\n" + "".join(f"{i * 2},0\n" for i in range(40)) + "1O,1\n",
            "'x', record 40: '1O' is not a number",
        ),
        ("PAR1 and no more", "damaged or cut short"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


def test_files_of_a_folder_share_their_columns_and_can_share_a_header(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"5,6,1\n"))
    (tmp_path / "b.csv").write_text("x,z,label\n1,2,0\n")
    assert read_table(tmp_path)[0].features.to_dict("list") == {"x": [5, 1], "z": [6, 2]}
    (tmp_path / "c.csv").write_text("x,w,label\n1,2,0\n")
    with pytest.raises(UserError, match=r"c\.csv: its columns differ.*z, w"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("name", "rows", "features", "attacks"),
    [
        ("nsl-kdd", 148_517, 41, 71_463),
        ("unsw-nb15", 82_332, 42, 45_332),
        ("cic-ids2017", 13_007, 77, 2_371),
        ("cic-ids2017-improved", 43_419, 83, 38_419),
        ("dapt2020", 10_765, 78, 21),
        ("cybersecurity-intrusion", 9_537, 9, 4_264),
        ("ugransome", 149_043, 13, 106_482),
    ],
)
def test_public_tables_need_no_settings(shared, name, rows, features, attacks):
    table, labels = read_table(shared / "tables" / name)
    assert (table.layout, table.features.shape, labels.attack.sum()) == (name, (rows, features), attacks)
    assert set(known_layouts()[name].meanings) - set(table.meanings) <= {"protocol"}


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ('x,ports,label\n0.488,"22,80",0\n1.488,"21,23",1\n', [0.488, 1.488]),
        ('x,ports,label\n1.488,"22,80",0\n2.5,"21,23",1\n', [1.488, 2.5]),
        ("x;y;label\n1.191;0,5;0\n983;1;1\n", [1191, 983]),
        ("x;y;label\n1,191;0.5;0\n983;1;1\n", [1191, 983]),
        ("x;label\n1,191;0\n0,983;1\n", [1.191, 0.983]),
        ("x,label\n(0.18),0\n0.98-,1\n", [-0.18, -0.98]),
        ("x,label\n1,0\n2,1\nTotal,1\n", [1, 2]),
    ],
)
def test_numbers_are_read_as_they_were_meant(tmp_path, text, numbers):
    assert read(tmp_path, text)[0].features["x"].tolist() == numbers


def test_a_mark_that_nothing_explains_is_asked_about(tmp_path):
    text = "x;label\n983;0\n1.191;1\n"
    with pytest.raises(UserError, match=r"record 1: '1\.191' may have decimals or thousands.*decimal_mark"):
        read(tmp_path, text)
    assert [read(tmp_path, text, decimal_mark=mark)[0].features["x"][1] for mark in ("point", "comma")] == [
        1.191,
        1191,
    ]


def test_each_file_of_a_folder_has_its_own_decimal_mark(tmp_path):
    (tmp_path / "a.csv").write_text("x,label\n1.488,0\n")
    (tmp_path / "license_server.tab").write_text("x\tlabel\n1,488\t1\n0,5\t1\n")
    assert read_table(tmp_path)[0].features["x"].tolist() == [1.488, 1.488, 0.5]


def test_partitions_are_columns(tmp_path):
    frame = made_up().sort_values("label", kind="stable")
    frame.to_parquet(tmp_path, partition_cols=["label"], index=False)
    table, labels = read_table(tmp_path)
    assert (table.features["size"].tolist(), labels.attack.tolist()) == (
        frame["size"].tolist(),
        frame["label"].tolist(),
    )


def test_words_among_many_numbers_are_refused(tmp_path):
    rows = "".join(f"{'timeout' if n % 5 == 4 else n / 7},{n % 2}\n" for n in range(200))
    with pytest.raises(UserError, match="record 4: 'timeout' is not a number"):
        read(tmp_path, "x,label\n" + rows)


@pytest.mark.parametrize(
    ("values", "benign", "attack"),
    [
        ("benign dos - None", None, [0, 1, -1, -1]),
        ("clean dos Background", None, [0, 1, -1]),
        ("None dos", None, [0, 1]),
        ("0 1 -1", None, [0, 1, -1]),
        ("0 -1", None, [0, 1]),
        ("1 -1", "1", [0, 1]),
        ("- dos", "-", [0, 1]),
        ("ok dos", ["ok", "cleared"], [0, 1]),
    ],
)
def test_what_each_label_means(tmp_path, values, benign, attack):
    text = "x,label\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values.split()))
    assert read(tmp_path, text, None, benign)[1].attack.tolist() == attack


def test_a_near_miss_among_benign_values_is_refused(tmp_path):
    with pytest.raises(UserError, match="Did you mean 'false positive'"):
        read(tmp_path, "x,label\n1,ok\n2,false positive\n3,dos\n", None, ["ok", "false-positive"])


def test_notes_on_the_labelled_rows_are_left_out_but_a_sign_of_attacks_stays(tmp_path):
    row = np.arange(300)
    frame = made_up(300).assign(
        label=np.where(row < 20, row % 2, np.nan),
        by=np.where(row < 20, "kim", ""),
        remark=np.where(row == 3, "odd", ""),
        seen=(row < 20) | (row == 99),
        sign=((row < 20) & (row % 2 == 1)) | (row > 295),
        version=np.where(row % 2, "10.0.19045", "10.0.22631"),
        n_unique_ip=row % 7,
    )
    table, _ = read(tmp_path, frame.to_csv(index=False))
    assert table.left_out == dict.fromkeys(["by", "remark", "seen"], "a note on the labelled rows")


def test_kinds_overrule_what_a_days_cells_suggest(tmp_path):
    text = "mfa,code,rate,extra\n" + "".join(f"True,007,NA,{n or 'x'}\n" for n in range(40))
    kinds = {"MFA": "category", "code": "category", "rate": "number"}
    table, _ = read(tmp_path, text, need_label=False, kinds=kinds)
    assert table.features.iloc[0].tolist()[:2] == ["True", "007"]
    assert np.isnan(table.features["rate"].to_numpy()).all()
    assert table.left_out == {"extra": "not used by the model"}
    with pytest.raises(UserError, match="record 0: 'x' is not a number"):
        read(tmp_path, text, need_label=False, kinds={"extra": "number"})


def test_a_length_of_time_is_a_number_and_a_time_of_day_is_not(tmp_path):
    rows = ["00:00:42,0:01:00,00:10:00,13:00:00,0", "01:00:00.5,0:02:00,00:11:00,14:30:00,1"]
    table, _ = read(tmp_path, "\n".join(["Session Duration,hold,Start Time,at,label", *rows]))
    assert table.features.to_dict("list") == {"Session Duration": [42, 3600.5], "hold": [60, 120]}
    assert table.left_out == {"Start Time": "a time", "at": "a time"}


@pytest.mark.parametrize(
    ("name", "encoding", "labelled"),
    [
        ("table.xlsx", None, 24),
        ("table.csv.zip", None, 24),
        ("table_cp1252.csv", "cp1252", 24),
        ("table_no_label.csv", None, 12),
    ],
)
def test_the_made_up_exports(shared, name, encoding, labelled):
    table, labels = read_table(shared / "exports" / name, encoding=encoding)
    assert table.features.shape == (24, 4)
    assert [(labels.attack == side).sum() for side in (0, 1)] == [labelled / 2] * 2


def test_a_damaged_file_is_left_out_but_another_encoding_is_asked_for(tmp_path, caplog):
    (tmp_path / "a.csv").write_text(CLEAN)
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-12])
    assert len(read_table(tmp_path)[0]) == 3
    assert "b.csv.gz: the gzip data is damaged" in caplog.text
    (tmp_path / "c.csv").write_text(CLEAN.replace("None", "é"), encoding="cp1252")
    with pytest.raises(UserError, match=r"c\.csv.*encoding=cp1252"):
        read_table(tmp_path)
    assert "é" in read_table(tmp_path, encoding="cp1252")[0].features["cipher"].tolist()


def test_a_workbooks_notes_are_not_its_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:  # sheets come as members of this name
        archive.writestr("book.xlsx/About.csv", "Made by,on\nus,Monday\n")
        archive.writestr("book.xlsx/Monday.csv", CLEAN)
        archive.writestr("book.xlsx/Tuesday.csv", CLEAN)
    assert read_table(tmp_path / "t.zip")[0].features["size"].tolist() == [1200, 30, 7] * 2


def test_a_users_layout_names_the_label_and_what_columns_mean(tmp_path):
    (tmp_path / "ours.toml").write_text(
        '[[layout]]\nname = "ours"\nfamily = "tables"\nhas = ["ms", "result"]\n[layout.options]\n'
        'labels = ["result"]\nbenign = ["fine"]\nmeanings = { duration = ["ms", 0.001] }\n'
    )
    table, labels = read(tmp_path, "ms,result\n5,fine\n7,worm\n", layouts=tmp_path / "ours.toml")
    assert (table.meanings, labels.attack.tolist()) == ({"duration": ("ms", 0.001)}, [0, 1])


def test_a_quoted_cell_may_have_lines_and_many_commas(tmp_path):
    table, _ = read(tmp_path, 'x,note,label\n1,"a,b,c,d\ne,f,g,h",0\n2,z,1\n')
    assert table.features["note"].tolist() == ["a,b,c,d\ne,f,g,h", "z"]
