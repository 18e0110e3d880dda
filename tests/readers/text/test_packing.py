import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile

import pyarrow as pa
import pytest

from crosshunt.errors import UserError
from crosshunt.readers.text import packing
from crosshunt.readers.text.files import open_file, open_files

TEXT = b"".join(b"%d,%x\n" % (at, random.Random(at).getrandbits(90)) for at in range(20_000))


def as_tar(members):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def as_zip(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "gzip of several members": lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]),
    "gzip and a stray newline": lambda data: gzip.compress(data) + b"\n",
    "tar.gz and a stray newline": lambda data: gzip.compress(as_tar({"a.log": data})) + b"\r\n",
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zip": lambda data: as_zip({"logs/a.log": data, "__MACOSX/logs/._a.log": b"\0"}),
    "gzip in a zip": lambda data: as_zip({"a.log.gz": gzip.compress(data)}),
}


def content_of(path):
    return b"".join(open_file(path).blocks())


@pytest.mark.parametrize("packer", PACKERS)
def test_a_packed_file_gives_its_content_whatever_its_name(tmp_path, packer):
    (tmp_path / "log").write_bytes(PACKERS[packer](TEXT))
    assert content_of(tmp_path / "log") == TEXT


@pytest.mark.parametrize("packer", PACKERS)
def test_a_packed_file_that_is_cut_short_is_refused(tmp_path, packer):
    (tmp_path / "log").write_bytes(PACKERS[packer](TEXT)[:-5000])
    with pytest.raises(UserError, match="damaged or cut short"):
        content_of(tmp_path / "log")


def test_a_damaged_second_member_of_a_gzip_is_not_taken_for_padding(tmp_path):
    (tmp_path / "log").write_bytes(gzip.compress(TEXT) + b"\n" + gzip.compress(TEXT)[1:])
    with pytest.raises(UserError, match="gzip data is damaged"):
        content_of(tmp_path / "log")


@pytest.mark.parametrize("packer", PACKERS)
def test_the_size_limit_applies_to_what_is_unpacked(tmp_path, monkeypatch, packer):
    monkeypatch.setattr(packing, "MAX_UNPACKED_BYTES", 100_000)
    (tmp_path / "log").write_bytes(PACKERS[packer](b"a,b\n" * 50_000))
    with pytest.raises(UserError, match="unpacks to more than the limit"):
        content_of(tmp_path / "log")


@pytest.mark.parametrize("archive", [as_tar, as_zip])
def test_members_that_name_places_outside_are_read_and_never_written(tmp_path, archive):
    (path := tmp_path / "in" / "logs").parent.mkdir()
    path.write_bytes(archive({"../up.log": b"a\n", f"{tmp_path}/root.log": b"b\n"}))
    assert sorted(b"".join(file.blocks()) for file in open_files(path)) == [b"a\n", b"b\n"]
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]
