import pytest

from crosshunt.readers.flows.captures import capture_of

AZURE = "nsg/y=2024/m=04/d={}/h=09/m=00/macAddress=00005E00530{}/PT1H.json"


@pytest.mark.parametrize(
    "rotated",
    [
        [
            "2024-04-19/conn.00:00:00-01:00:00.log.gz",
            "2024-04-20/conn.23_00_00-00_00_00.log",
            "current/conn.log",
        ],
        [
            "conn.00%3A00%3A00-01%3a00%3a00.log.gz",
            "conn.01\uf03a00\uf03a00-02\uf03a00\uf03a00.log",
            "conn.log.zst",
        ],
        ["conn.log", "conn.log.1", "conn.log.2.gz", "conn.2024-04-19-13-00-00.log", "conn.3.log"],
        ["eve.json", "eve.json-20240419.gz", "eve-2024-04-19-13:00.json", "eve.json.1713531909"],
        ["2024/04/19/nfcapd.202404191300.csv", "2024/04/20/nfcapd.202404200005.csv"],
        ["date=2024-04-19/part-00000-9f1c.snappy.parquet", "date=2024-04-20/part-00001-77aa.snappy.parquet"],
        [AZURE.format(19, 1), AZURE.format(20, 1)],
        [
            "2024/04/19/111122223333_vpcflowlogs_eu-west-1_fl-0abc_20240419T0905Z_9f1c77aa.log.gz",
            "2024/04/20/111122223333_vpcflowlogs_eu-west-1_fl-0abc_20240420T1010Z_00112233.log.gz",
        ],
        ["fw_202404190905_9f1c77aa.log.gz", "fw_202404190910_0a1b2c3d.log.gz"],
        ["2024/04/19/09:00:00_09:59:59_S0.json", "2024/04/19/10:00:00_10:59:59_S1.json"],
    ],
)
def test_rotated_logs_are_one_capture(rotated):
    assert len({capture_of(name) for name in rotated}) == 1


def test_unrelated_files_are_not():
    names = [
        "a/conn.log",
        "b/conn.log",
        "lab-4-1.csv",
        "lab-5-1.csv",
        "10.0.0.1.csv",
        "10.0.0.2.csv",
        "site2.csv",
    ]
    names += [AZURE.format(19, 1), AZURE.format(19, 2)]
    assert len({capture_of(name) for name in names}) == len(names)
    assert len({capture_of(name, "one") for name in names}) == 1
