from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.simulate.hostlogs import write_sysmon


def test_a_seed_fixes_the_log_and_repeats_change_no_behaviour(tmp_path):
    settings = {"first": {}, "again": {}, "other": {"seed": 1}, "busy": {"repeats": 3}}
    for name, options in settings.items():
        assert write_sysmon(tmp_path / name, 200, hosts=2, **options) == []
    first, again, other, busy = ((tmp_path / name).read_bytes() for name in settings)
    assert first == again != other
    assert len(busy) > 2 * len(first)
    assert read_host_logs(tmp_path / "busy").ids.tolist() == read_host_logs(tmp_path / "first").ids.tolist()
