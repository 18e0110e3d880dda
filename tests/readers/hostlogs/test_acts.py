import json

import numpy as np
import polars as pl
import pytest

from crosshunt import read_host_logs
from crosshunt.explain.findings import explain

APP, SYSTEM32 = r"C:\Program Files\App\app.exe", "C:\\Windows\\System32\\"
IFEO = r"HKLM\SOFTWARE\Microsoft\Windows NT\CurrentVersion\Image File Execution Options"
WDIGEST = r"HKLM\System\CurrentControlSet\Control\SecurityProviders\WDigest\UseLogonCredential"
TEMP = "C:\\Users\\ann\\AppData\\Local\\Temp\\"


def runs(tmp_path, *events):
    """One run of the same command for each event. Returns the target and each run's sentence."""
    lines = []
    for at, event in enumerate(events):
        common = {"Channel": "Microsoft-Windows-Sysmon/Operational", "Hostname": "pc", "Image": APP}
        common |= {"ProcessGuid": f"{{A-{at}}}", "UtcTime": "2024-01-05 10:00:00.000"}
        lines += [common | {"EventID": 1, "CommandLine": "app.exe"}] * (event["EventID"] != 1) + [
            common | event
        ]
    (tmp_path / "sysmon.json").write_text("\n".join(map(json.dumps, lines)))
    target = read_host_logs(tmp_path / "sysmon.json")
    findings = explain(target, pl.DataFrame({"score": np.zeros(len(target))}), {})
    return target, [findings.items[row].sentence for row in target.row_of]


@pytest.mark.parametrize(
    ("event", "ordinary", "notable", "words"),
    [
        (
            7,
            {"ImageLoaded": SYSTEM32 + "kernel32.dll", "Signed": "true"},
            {"ImageLoaded": TEMP + "Helper.dll", "Signed": "false"},
            r"loaded the unsigned library ...\Temp\Helper.dll",
        ),
        (
            8,
            {"TargetImage": APP},
            {"TargetImage": SYSTEM32 + "winlogon.exe"},
            "started a thread in winlogon.exe",
        ),
        (
            13,
            {"TargetObject": r"HKLM\SOFTWARE\App\Colour", "Details": "red"},
            {"TargetObject": IFEO + r"\sethc.exe\Debugger", "Details": "cmd.exe"},
            r"set ...\sethc.exe\Debugger to cmd.exe",
        ),
        (
            13,
            {"TargetObject": r"HKLM\SOFTWARE\App\Size", "Details": "DWORD (0x00000001)"},
            {"TargetObject": WDIGEST, "Details": "DWORD (0x00000001)"},
            r"set ...\WDigest\UseLogonCredential to 1",
        ),
        (
            1,
            {"OriginalFileName": "App64.exe"},
            {"OriginalFileName": "mimikatz.exe"},
            "is a renamed mimikatz.exe",
        ),
        (
            11,
            {"TargetFilename": TEMP + "__PSScriptPolicyTest_abcd1234.xyz.ps1"},
            {"TargetFilename": TEMP + "run.ps1"},
            r"wrote the program ...\Temp\run.ps1",
        ),
    ],
)
def test_what_was_acted_on_tells_two_runs_apart_and_is_named(tmp_path, event, ordinary, notable, words):
    target, said = runs(tmp_path, {"EventID": event, **ordinary}, {"EventID": event, **notable})
    assert (len(target), target.plain_ids.n_unique()) == (2, 1)
    assert target.behaviour_ids[int(target.row_of[0])] == target.plain_ids[0]
    assert said[1].startswith(f"app.exe {words}")
    assert "program" not in said[0]


@pytest.mark.parametrize("access", ["0x1010", "0x1fffff"])
def test_any_right_to_read_lsass_is_named_first(tmp_path, access):
    _, said = runs(tmp_path, {"EventID": 10, "TargetImage": SYSTEM32 + "lsass.exe", "GrantedAccess": access})
    assert said == ["app.exe read the memory of lsass.exe."]


def test_ordinary_churn_makes_no_new_behaviours(tmp_path):
    names = [f"{np.random.default_rng(seed).bytes(4).hex()}" for seed in range(20)]
    target, _ = runs(
        tmp_path,
        *({"EventID": 11, "TargetFilename": f"{TEMP}{name}\\{name}.dll"} for name in names),
        *({"EventID": 17, "PipeName": f"\\app_{name}"} for name in names),
        *({"EventID": 13, "TargetObject": f"HKLM\\SOFTWARE\\App\\{name}", "Details": name} for name in names),
    )
    assert len(target) == 3


def test_an_event_that_every_run_has_is_left_out_of_the_sentence(tmp_path):
    _, said = runs(tmp_path, *[{"EventID": 12, "TargetObject": "HKLM\\SOFTWARE\\App"}] * 3)
    assert said[0] == "app.exe ran."
