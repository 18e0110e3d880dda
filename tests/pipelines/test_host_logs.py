import json

import pandas as pd

from crosshunt.simulate.hostlogs import write_sysmon


def test_a_labelled_log_is_a_source_and_names_the_nearest_attack(run_job, tmp_path):
    for day, side in enumerate(("source", "target")):
        (tmp_path / side).mkdir()
        attackers = write_sysmon(tmp_path / side / "sysmon.json", 400, hosts=2, day=day, attack=True)
        rows = "".join(f"{guid.upper()},attack\n" for guid in attackers)
        (tmp_path / side / "labels.csv").write_text(f"process_id,verdict\n{rows}")
    run = run_job("transfer_p3", source=tmp_path / "source", target=tmp_path / "target")
    assert json.loads(run.path("metrics.json").read_text())["ndcg"] > 0.9
    explained = pd.read_csv(run.path("explanations.csv")).set_index("process_id")
    assert "powershell.exe -nop -w hidden" in explained.loc[attackers[1], "nearest_attack"]
