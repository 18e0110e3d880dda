import pytest

from crosshunt import UserError
from crosshunt.readers.flows.allow_list import read_allow_list


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("host,pear\n10.0.0.1,10.0.0.2", "'peer'"),
        ("host,note\n,all of it", "line 2"),
        ("peer\n10.0.0.256", "line 2"),
        ("host\nexample.org", "line 2"),
        ("name\ncom", "not a domain"),
        ("port\n90-80", "not a port"),
        ("protocol\ntpc", "not a protocol"),
    ],
)
def test_a_list_that_would_silence_the_wrong_traffic_is_refused(tmp_path, text, cause):
    (tmp_path / "known.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_allow_list(tmp_path / "known.csv")
