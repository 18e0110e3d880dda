"""Verdicts through whole jobs."""

import polars as pl

from crosshunt.simulate.hostlogs import write_sysmon


def test_an_export_among_the_logs_is_applied_and_is_no_ground_truth(run_job, tmp_path):
    write_sysmon(tmp_path / "sysmon.json", 80, hosts=1, attack=True)
    process, behaviour = pl.read_csv(run_job("transfer_p0", source=tmp_path).path("ranking.csv")).row(-1)[:2]
    (tmp_path / "verdicts (1).csv").write_text(
        f"process_id,verdict,behaviour_id,description\n{process},attack,{behaviour},seen\n"
    )
    run = run_job("transfer_p0", source=tmp_path)
    assert pl.read_csv(run.path("ranking.csv"))["behaviour_id"][0] == behaviour
    assert behaviour in (run.data_dir / "verdicts.csv").read_text()
    assert "ground truth" not in run.stdout
    assert not run.paths("metrics.json")
    assert not (run.data_dir / "verdicts.csv").stat().st_mode & 0o007
    assert not run.path("ranking.csv").parent.stat().st_mode & 0o007
