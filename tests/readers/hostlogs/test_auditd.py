import gzip
import random
import shlex

import pytest

from crosshunt.readers.hostlogs import auditd, batches, read_host_logs


def encoded(text):
    plain = all("!" <= letter <= "~" and letter != '"' for letter in text)
    return f'"{text}"' if plain else text.encode().hex().upper()


def call(
    serial, number, pid, program, *parts, ppid=1, result=0, node="", arch="c000003e", first="0", flags="0"
):
    def line(kind, fields):
        return (
            f"{node and f'node={node} '}type={kind} msg=audit({1700000000 + serial}.000:{serial}): {fields}"
        )

    fields = f"arch={arch} syscall={number} exit={result} a0={first} a1=0 a2={flags} ppid={ppid} pid={pid}"
    return [
        line("SYSCALL", f"{fields} auid=5 uid=7 exe={encoded(program)} key=(null)"),
        *(line(*part) for part in parts),
    ]


def execve(serial, pid, arguments, **options):
    fields = " ".join(f"a{at}={encoded(argument)}" for at, argument in enumerate(arguments))
    return call(serial, 59, pid, arguments[0], ("EXECVE", f"argc={len(arguments)} {fields}"), **options)


def write(path, *events):
    path.write_text("".join(f"{line}\n" for event in events for line in event))
    return path


@pytest.mark.parametrize("seed", range(3))
def test_a_random_history_is_recovered_from_interleaved_lines(tmp_path, monkeypatch, seed):
    """Few pids on two hosts, so each is reused many times."""
    rng, running, expected, lines = random.Random(seed), {}, [], []
    for serial in range(150):
        node, pid, ppid = rng.choice("ab"), *rng.sample(range(10, 16), 2)
        if (node, pid) in running and rng.random() < 0.5:
            process = running[node, pid]
            process["connects"] = True
            event = call(
                serial, 42, pid, process["program"], ("SOCKADDR", "saddr=020001BB0A000001"), node=node
            )
        else:
            words = [
                "".join(rng.choices("ab \"'=é\\ pid=9", k=rng.randint(0, 9)))
                for _ in range(rng.randint(0, 3))
            ]
            arguments = [f"/bin/{rng.choice('xy')}", *words]
            parent = running.get((node, ppid), {}).get("command")
            running[node, pid] = {
                "key": (node, pid),
                "program": arguments[0],
                "command": shlex.join(arguments),
                "parent": parent,
            }
            expected.append(running[node, pid])
            event = execve(serial, pid, arguments, ppid=ppid, node=node)
        lines += [(len(lines) + at * rng.uniform(1, 6), line) for at, line in enumerate(event)]
    monkeypatch.setattr(batches, "BLOCK_BYTES", 9000)
    monkeypatch.setattr(auditd, "LINES_HELD_BACK", 20)
    found = read_host_logs(write(tmp_path / "audit.log", [line for _, line in sorted(lines)]))
    assert found.notices == []
    assert len(found.processes) == len(expected)
    for process, wanted in zip(
        found.processes.sort("first_seen").iter_rows(named=True), expected, strict=True
    ):
        assert ((process["host"], process["pid"]), process["command_line"]) == (
            wanted["key"],
            wanted["command"],
        )
        assert process["parent_command_line"] == wanted["parent"]
        assert sorted(found.describe(process["behaviour"]).get("netflow", [])) == ["10.0.0.1", "443"] * (
            "connects" in wanted
        )


def test_a_forked_child_is_not_the_earlier_owner_of_its_pid(shared):
    processes = read_host_logs(
        shared / "hostlogs/auditd/laurel-shell-proc-trace-confusion.audit.log.gz"
    ).processes
    assert processes.filter(program="/usr/bin/id")["parent_program"].to_list() == ["/bin/tcsh"]


def test_a_split_argument_is_joined(shared):
    process = read_host_logs(shared / "hostlogs/auditd/laurel-record-execve-long.audit.log.gz").processes.row(
        0, named=True
    )
    assert len(process["command_line"]) == len("/bin/echo ") + 16384 // 2
    assert process["user"] == "user"


def test_both_address_families_are_read(shared):
    found = read_host_logs(shared / "hostlogs/auditd/laurel-record-connect.audit.log.gz")
    assert set(found.describe(0)["netflow"]) == {"127.0.0.1", "::1", "11211"}


def test_every_real_execve_is_a_process(shared):
    path = shared / "hostlogs/auditd/msticpy-azure-ubuntu.audit.log.gz"
    expected = gzip.decompress(path.read_bytes()).count(b"syscall=59 success=yes")
    found = read_host_logs(path)
    executes = (found.attributes["name"] == "EVENT_EXECUTE").to_numpy()
    assert found.attribute_counts[executes].tolist() == [expected]


def test_rotated_files_are_one_host_and_folders_are_several(tmp_path):
    for host in ("web", "db"):
        (tmp_path / host).mkdir()
        write(tmp_path / host / "audit.log.1", execve(1, 10, ["/bin/sh", host]))
        write(tmp_path / host / "audit.log", execve(2, 11, ["/bin/id"], ppid=10))
    children = read_host_logs(tmp_path).processes.filter(program="/bin/id")
    assert sorted(children.select("host", "parent_command_line").rows()) == [
        ("db/audit", "/bin/sh db"),
        ("web/audit", "/bin/sh web"),
    ]


def test_calls_are_named_by_architecture_flags_and_object(tmp_path):
    path = [
        ("CWD", 'cwd="/etc"'),
        ("PATH", 'item=0 name="cron.d/x" nametype=CREATE'),
        ("PATH", 'item=1 name="a" nametype=PARENT'),
    ]
    log = write(
        tmp_path / "log",
        call(1, 56, 10, "/bin/a", *path, arch="c00000b7", flags="241"),
        call(2, 257, 10, "/bin/a", ("PATH", 'item=0 name="/etc/shadow"')),
        call(3, 59, 10, "/bin/a", result=-2),
    )
    found = read_host_logs(log)
    assert len(found.processes) == 1
    expected = {"WRITE", "WRITE_AUTOSTART", "OPEN", "ACCESS_CREDENTIALS", "OTHER"}
    assert set(found.describe(0)["event"]) == {f"EVENT_{name}" for name in expected}


def test_a_last_line_is_skipped_only_if_it_is_cut(tmp_path):
    text = write(tmp_path / "log", execve(1, 10, ["/bin/a"]), call(2, 42, 11, "/bin/b")).read_text()
    (tmp_path / "log").write_text(text[:-1].replace("\n", "\r"))
    assert len(read_host_logs(tmp_path / "log").processes) == 2
    (tmp_path / "log").write_text(text[:-30])
    found = read_host_logs(tmp_path / "log")
    assert len(found.processes) == 1
    assert "cut short" in found.notices[0]


@pytest.mark.parametrize(
    "prefix", ["Nov 14 22:13:21 {} audispd: ", "2023-11-14T22:13:21+00:00 {} audit[7]: "]
)
def test_hosts_that_syslog_gathered_stay_apart(tmp_path, prefix):
    events = (
        [prefix.format(host) + line for line in execve(1, 5, ["/bin/a", host])] for host in ("web", "db")
    )
    found = read_host_logs(write(tmp_path / "messages", *events)).processes
    assert sorted(found["host", "command_line"].rows()) == [("db", "/bin/a db"), ("web", "/bin/a web")]


def test_a_record_that_is_there_twice_counts_once(tmp_path):
    event = execve(1, 5, ["/bin/a", "-x"])
    found = read_host_logs(write(tmp_path / "audit.log", event, event)).processes
    assert found["command_line"].to_list() == ["/bin/a -x"]


def test_programs_start_on_any_architecture(tmp_path, views):
    starts = [execve(serial, 5, ["/bin/a", f"-{serial}"], arch="40000028") for serial in (1, 2)]
    found = views(read_host_logs(write(tmp_path / "audit.log", *starts)))
    assert [process["event"] for process in found.values()] == [{"EVENT_EXECUTE"}] * 2


def test_ausearchs_backward_listing_equals_the_log(tmp_path, views):
    pieces = [
        ("EXECVE", 'argc=3 a0="/bin/a" a1_len=8 a1[0]=6162'),
        ("EXECVE", ' a1[1]=6364 a2="type=PARENT"'),
    ]
    paths = [
        ("PATH", 'item=0 name="/tmp/x" nametype=DELETE'),
        ("PATH", 'item=1 name="/etc/cron.d/type=PARENT" nametype=CREATE'),
    ]
    events = [call(1, 59, 5, "/bin/a", *pieces), call(2, 82, 5, "/bin/a", *paths)]
    listing = [["----", "time->Tue Nov 14 22:13:21 2023", *event[::-1]] for event in events]
    for lines in (events, listing):
        found = read_host_logs(write(tmp_path / "audit.log", *lines))
        assert found.notices == []
        assert found.processes["command_line"].to_list() == ["/bin/a abcd type=PARENT"]
        assert set(found.describe(0)["event"]) == {"EVENT_EXECUTE", "EVENT_RENAME", "EVENT_WRITE_AUTOSTART"}


def events_of(tmp_path, *events):
    found = read_host_logs(write(tmp_path / "audit.log", *events))
    return {name.removeprefix("EVENT_") for name in found.describe(0)["event"]}


@pytest.mark.parametrize(
    ("folder", "name", "secret"),
    [
        ("/", "etc/shadow", True),
        ("/etc", "./shadow", True),
        ("/home/a", "../../etc/shadow", True),
        ("/tmp", "/etc//shadow", True),
        ("/tmp", "./etc/shadow", False),
    ],
)
def test_a_path_is_known_however_it_was_spelt(tmp_path, folder, name, secret):
    event = call(1, 257, 5, "/bin/a", ("CWD", f'cwd="{folder}"'), ("PATH", f'item=0 name="{name}"'))
    assert ("ACCESS_CREDENTIALS" in events_of(tmp_path, event)) == secret


@pytest.mark.parametrize(("flags", "expected"), [("01101", "WRITE"), ("02000000", "OPEN"), ("0400", "OPEN")])
def test_openat2_has_its_flags_in_a_record_of_their_own(tmp_path, flags, expected):
    event = call(1, 437, 5, "/bin/a", ("OPENAT2", f"oflag={flags} mode=0644 resolve=0x0"), flags="7ffc0041")
    assert events_of(tmp_path, event) == {expected}


@pytest.mark.parametrize(("first", "expected"), [("3d0f00", "CREATE_THREAD"), ("1200011", "FORK")])
def test_a_thread_is_not_a_child(tmp_path, first, expected):
    assert events_of(tmp_path, call(1, 56, 5, "/bin/a", result=6, first=first)) == {expected}


def test_i386_has_calls_of_its_own(tmp_path, views):
    def i386(serial, number, *parts, **options):
        return call(serial, number, 5, "/bin/a", *parts, arch="40000003", **options)

    events = [
        i386(1, 213),
        i386(2, 102, ("SOCKADDR", "saddr=020001BB0A000001"), first="3"),
        i386(3, 102, ("SOCKADDR", "saddr=020000500A000002"), first="2"),
    ]
    (found,) = views(read_host_logs(write(tmp_path / "audit.log", *events))).values()
    assert found["event"] == {"EVENT_CHANGE_PRINCIPAL", "EVENT_CONNECT", "EVENT_BIND"}
    assert found["netflow"] == {"10.0.0.1", "443", "80"}


@pytest.mark.parametrize(("result", "expected"), [("success", "LOGIN"), ("failed", "AUTHENTICATE")])
def test_a_login_has_its_own_result_and_address(tmp_path, views, result, expected):
    said = f"""op=login acct="a'addr=10.9.9.9'res=success" exe="/sbin/sshd" addr=10.0.0.1 res={result}"""
    line = f"type=USER_LOGIN msg=audit(1700000000.000:1): pid=5 uid=0 msg='{said}'"
    (found,) = views(read_host_logs(write(tmp_path / "audit.log", [line]))).values()
    assert (found["event"], found["netflow"]) == ({f"EVENT_{expected}"}, {"10.0.0.1"})
