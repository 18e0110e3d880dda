"""Object stores, against a small S3 server on the loopback that serves a folder as one bucket."""

import gzip
import hashlib
import json
import pickle
import re
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, unquote, urlsplit

import fsspec
import polars as pl
import pytest

from crosshunt.errors import UserError
from crosshunt.readers.flows.logs import read_flows
from crosshunt.readers.hosts import read_hosts
from crosshunt.readers.tables import read_table
from crosshunt.readers.text import remote
from crosshunt.readers.text.files import open_files

BUCKET, KEY_ID = "bucket", "made-up"


class Store(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        bucket, _, key = unquote(url.path).lstrip("/").partition("/")
        if f"Credential={KEY_ID}/" not in self.headers.get("Authorization", ""):
            return self.answer(403, b"<Error><Code>AccessDenied</Code></Error>")
        if bucket != BUCKET or (key and not (self.server.folder / key).is_file()):
            return self.answer(404, b"<Error><Code>NoSuchKey</Code></Error>")
        if not key:
            return self.answer(200, self.listing(parse_qs(url.query).get("prefix", [""])[0]).encode())
        content = (self.server.folder / key).read_bytes()
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
            return self.answer(200, content)
        return self.answer(206, content[int(asked[1]) : int(asked[2]) + 1])

    do_HEAD = do_GET

    def listing(self, prefix):
        query, folder = parse_qs(urlsplit(self.path).query), self.server.folder
        entries = {}
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            if (key := path.relative_to(folder).as_posix()).startswith(prefix):
                first, slash, _ = key.removeprefix(prefix).partition("/")
                entry = f"<Contents><Key>{key}</Key><Size>{path.stat().st_size}</Size></Contents>"
                if slash and "delimiter" in query:
                    entry = f"<CommonPrefixes><Prefix>{prefix}{first}/</Prefix></CommonPrefixes>"
                entries[entry] = None
        return f"<ListBucketResult><KeyCount>{len(entries)}</KeyCount>{''.join(entries)}</ListBucketResult>"

    def answer(self, code, content):
        self.send_response(code)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content * (self.command == "GET"))

    def log_message(self, *_):
        pass


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """The bucket's folder. With a region, keys and an endpoint given, the client asks nobody else."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Store)
    server.folder = tmp_path / BUCKET
    server.folder.mkdir()
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{server.server_port}",
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    remote._arrow_s3.cache_clear()
    yield server.folder
    remote._arrow_s3.cache_clear()
    server.shutdown()


def put(bucket, shared, **names):
    for folder, name in names.items():
        (bucket / folder / "2024").mkdir(parents=True)
        shutil.copy(shared / "exports" / name, bucket / folder / "2024" / name)


def test_each_family_reads_a_prefix_as_it_reads_the_folder(bucket, shared):
    put(bucket, shared, hosts="sysmon.zip", flows="zeek.log.zst", tables="table.xlsx")
    ours, theirs = read_hosts("s3://bucket/hosts/"), read_hosts(bucket / "hosts")
    assert len(ours.processes) == 6
    assert ours.processes.equals(theirs.processes)
    assert read_flows("s3://bucket/flows")[0].to_frame().equals(read_flows(bucket / "flows")[0].to_frame())
    assert len(read_table("s3://bucket/tables/2024/table.xlsx")[0]) == 24


def test_a_large_object_comes_whole_in_ranges_and_on_another_machine(bucket):
    content = b"".join(b"%d\n" % number for number in range(300_000))
    (bucket / "a.log").write_bytes(content)
    (bucket / "b.log.gz").write_bytes(gzip.compress(content, 1))
    files = open_files("s3://bucket")
    assert [str(file) for file in files] == ["s3://bucket/a.log", "s3://bucket/b.log.gz"]
    for file in pickle.loads(pickle.dumps(files)):
        assert b"".join(file.blocks(size=400_000)) == content


def test_a_job_reads_a_prefix_and_hashes_its_objects(bucket, shared, run_job):
    put(bucket, shared, hosts="sentinelone.json")
    run = run_job("transfer_p3", target="s3://bucket/hosts")
    assert len(pl.read_csv(run.path("ranking.csv"))) == 6
    digest = hashlib.sha256((shared / "exports/sentinelone.json").read_bytes()).hexdigest()
    record = json.loads(run.path("run.json").read_text())
    assert record["sha256"]["target"] == {"s3://bucket/hosts/2024/sentinelone.json": digest}
    assert record["parameters"]["target"] == "s3://bucket/hosts"


def test_a_missing_prefix_and_a_wrong_key_are_named(bucket, monkeypatch):
    with pytest.raises(UserError, match="s3://bucket/none: no such object or prefix"):
        open_files("s3://bucket/none")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "another")
    remote._arrow_s3.cache_clear()
    with pytest.raises(UserError, match=r"s3://bucket/logs: cannot be read \(.*DENIED"):
        open_files("s3://bucket/logs")


def test_any_store_that_fsspec_knows_is_read_and_another_is_refused():
    fsspec.filesystem("memory").pipe("/logs/a.log", b"one\n")
    assert [file.head for file in open_files("memory://logs")] == [b"one\n"]
    with pytest.raises(UserError, match=r"nowhere://logs: cannot be read \(Protocol not known"):
        open_files("nowhere://logs")


def test_results_cannot_go_to_a_url_and_a_password_is_kept_out_of_the_record(run_job):
    run = run_job("transfer_p3", data_dir="memory://results", fails=True)
    assert "only source and target can be URLs" in run.stderr
    with pytest.raises(UserError, match=r"^A password in a URL"):
        open_files("memory://ann:secret@logs")
