from ipaddress import ip_address, ip_network

import numpy as np
import polars as pl
import pytest

from crosshunt import UserError, read_intel
from crosshunt.readers.intel import Intel
from crosshunt.records.behaviours import Behaviours

MD5 = "d41d8cd98f00b204e9800998ecf8427e"
WANTED = Intel(["198.51.100.0/24", "2001:db8::1", "203.0.113.9"], ["evil.com"], [MD5])
VALUES = ["203.0.113.9", "198.51.100.0/24", "2001:DB8:0::1", "Evil.com", MD5.upper()]


@pytest.mark.parametrize(
    "text",
    [
        "# a feed\r\n\r\n" + "\r\n".join(VALUES),
        "\n".join(f"{value} ; seen in May, twice" for value in VALUES),
        "\n".join(f"{value}  # a note" for value in VALUES),
        "Our list\n" + "\n".join(VALUES),
        f"203.0.113[.]9:443\n198.51.100.7/24\n[2001:db8::1]:80\nhxxps://evil[.]com/\n{MD5}\nhttps://github.com/a/b.exe",
        f"0.0.0.0 evil.com\n203.0.113.9\n198.51.100.0/24\n2001:db8::1\n{MD5}",
        "\ufeffSource;Indicator Value;Type\n" + "\n".join(f'vendor.org;"{value}";x' for value in VALUES),
        "Report of May\n\nreference,ioc\n" + "\n".join(f"https://vendor.org/,{value}" for value in VALUES),
        "\n".join(f"2024-01-01,{value},online" for value in VALUES),
        "#fields\tindicator\tindicator_type\tmeta.source\n"
        + "\n".join(f"{value}\tIntel::X\tfeed.org" for value in VALUES),
        f"ip,domain,md5\n203.0.113.9,evil.com,{MD5}\n198.51.100.0/24,,\n2001:db8::1,-,\n",
    ],
)
def test_lists_as_people_keep_them(tmp_path, text):
    (tmp_path / "list.txt").write_text(text)
    assert read_intel(tmp_path / "list.txt") == WANTED


def test_a_list_with_no_indicator_is_refused(tmp_path):
    (tmp_path / "list.txt").write_text("some words\nand 12 more\n")
    with pytest.raises(UserError, match="no address"):
        read_intel(tmp_path)


@pytest.mark.parametrize(("start", "bits"), [("10.0.0.0", 32), ("2001:db8::", 128)])
def test_the_narrowest_range_agrees_with_ipaddress(start, bits):
    random = np.random.default_rng(0)
    addresses = [ip_address(start) + int(step) for step in random.integers(0, 4000, 300)]
    ranges = [
        ip_network((address, bits - int(random.integers(0, 9))), strict=False) for address in addresses[:25]
    ]
    expected = [
        min((one for one in ranges if address in one), key=lambda one: one.num_addresses, default=None)
        for address in addresses
    ]
    found = Intel.of(map(str, ranges)).find_addresses(pl.Series(map(str, addresses)))
    assert [name and ip_network(name) for name in found] == expected


def test_a_domain_covers_the_names_below_it_only():
    names = pl.Series(["evil.com", "a.b.evil.com", "notevil.com", "evil.com.org", None])
    assert WANTED.find_names(names).to_list() == ["evil.com", "evil.com", None, None, None]


def test_processes_are_found_by_peer_command_and_hash():
    commands = ["a", "curl http://x.EVIL.com/a", "b", "ping 203.0.113.90", "a"]
    processes = pl.DataFrame({"process_id": list("01234"), "command_line": commands})
    processes = processes.with_columns(
        hashes=pl.Series([None, None, f"SHA1=AB,MD5={MD5.upper()}", None, None])
    )
    pairs = pl.DataFrame(
        {"process": range(5), "view": "netflow", "name": ["198.51.100.3", "1", "1", "1", "1"]}
    )
    assert WANTED.hits(Behaviours.from_pairs(processes, pairs)).rows() == [
        (0, "198.51.100.0/24", "netflow"),
        (1, "evil.com", "command_line"),
        (2, MD5, "hashes"),
    ]
