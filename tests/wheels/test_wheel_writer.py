import os
import random
import struct
import subprocess
import sys
import tempfile
import threading
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wheel.wheelfile import WheelFile

from packager.errors import FormatError
from packager.wheels import deflating, writer
from packager.wheels.deflating import deflate_piece
from packager.wheels.head_start import HeadStart
from packager.wheels.reader import unpack_wheel
from packager.wheels.writer import write_wheel
from support.finishing import uv_install
from support.wheels import make_tree

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=60)
MIB = 1 << 20

names = st.text(st.sampled_from("abZ9_- ,'\"é漢+#"), min_size=1, max_size=6).filter(str.strip)
paths = st.lists(names, min_size=1, max_size=3).map(lambda parts: "/".join(parts) + ".x")


def mixed(seed, size):
    """Stretches that deflate well, badly and not at all, so that every kind of block appears."""
    chance, data = random.Random(seed), bytearray()
    while len(data) < size:
        noise = chance.randbytes(chance.randint(1, max(1, size // 3)))
        data += chance.choice([noise, noise.hex().encode(), noise[:3] * len(noise)])
    return bytes(data[:size])


contents = st.builds(
    mixed, st.integers(), st.one_of(st.integers(0, 5000), st.sampled_from([MIB, MIB + 1]))
)


@SEEDED
@given(st.lists(contents, min_size=1, max_size=5), st.sampled_from([1, 5, 9]))
def test_deflated_pieces_join_into_one_stream(pieces, level):
    last = len(pieces) - 1
    joined = b"".join(deflate_piece(each, level, last=n == last) for n, each in enumerate(pieces))
    inflater = zlib.decompressobj(-15)
    assert inflater.decompress(joined) == b"".join(pieces)
    assert (inflater.eof, inflater.unused_data) == (True, b"")


@pytest.mark.parametrize("level", [5, 1])
def test_a_head_start_does_not_change_the_wheel(tmp_path, level):
    content = mixed(2, 4 * MIB)
    tree, asked = make_tree(tmp_path / "tree", {"large": content}), threading.Semaphore(0)
    path = tree.root / "large"
    with closing(HeadStart(5, tmp_path, lambda: asked.release() is None)) as early:
        early.add([path])
        for _ in range(4):
            assert asked.acquire(timeout=60)
        early.stop()
        assert early.piece(content[MIB : 2 * MIB], 5)
        path.write_bytes(b"edited" + content[6:])
        ahead = write_wheel(tree, tmp_path / "ahead", level=level, head_start=early)
    assert ahead.read_bytes() == write_wheel(tree, tmp_path / "usual", level=level).read_bytes()


@SEEDED
@given(st.dictionaries(paths, st.tuples(contents, st.booleans()), max_size=4), st.integers(0, 5))
def test_what_is_packed_unpacks_the_same(files, level):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tree = make_tree(folder / "tree", {path: data for path, (data, _) in files.items()})
        for path, (_, is_program) in files.items():
            (tree.root / path).chmod(0o700 if is_program else 0o400)
        wheel = write_wheel(tree, folder, level=level, threads=3)
        with WheelFile(wheel) as archive:  # it checks each member against RECORD
            found = {
                path: (archive.read(path), archive.getinfo(path).external_attr >> 16 == 0o100755)
                for path in files
            }
        assert found == files
        unpack_wheel(wheel, folder / "again")
        assert all((folder / "again" / path).read_bytes() == files[path][0] for path in files)


def test_the_bytes_do_not_depend_on_the_number_of_threads(tmp_path):
    tree = make_tree(tmp_path / "tree", {"demo/large": mixed(1, 5 * MIB), "demo/empty": b""})
    made = {write_wheel(tree, tmp_path, threads=n).read_bytes() for n in (1, 2, 7)}
    assert len(made) == 1


def test_the_systems_zlib_gives_the_same_pieces_as_zlib_ng(monkeypatch):
    data = bytes(random.Random(1).choices(b"abcdefgh", k=MIB))
    fast = deflate_piece(data, 5, last=False)
    monkeypatch.setattr(deflating.zlib_ng, "__file__", "libc.so.6")
    monkeypatch.setattr(deflating, "_inflater", deflating._inflater.__wrapped__)
    assert deflating._inflater()[1].__name__ == "inflate"
    assert deflate_piece(data, 5, last=False) == fast


def test_a_large_member_is_linked_only_to_a_file_with_the_same_bytes(tmp_path):
    data = random.Random(1).randbytes(2 * MIB)
    names = ["same", "edited", "longer", "executable", "gone"]
    tree = make_tree(tmp_path / "tree", {f"demo/{name}": data for name in names})
    for name in names:
        (tree.root / "demo" / name).chmod(0o644)
    wheel, there = write_wheel(tree, tmp_path), tree.root / "demo"
    (there / "edited").write_bytes(edited := data[:-1] + bytes([data[-1] ^ 1]))
    (there / "longer").write_bytes(data + b"!")
    (there / "executable").chmod(0o755)
    (there / "gone").unlink()
    members = unpack_wheel(wheel, tmp_path / "linked", tree.root)
    assert members == unpack_wheel(wheel, tmp_path / "plain")
    found = {name: tmp_path / "linked/demo" / name for name in names}
    assert all(path.read_bytes() == data for path in found.values())
    assert [name for name, path in found.items() if path.stat().st_nlink > 1] == ["same"]
    assert (there / "edited").read_bytes() == edited


def test_a_name_that_is_not_utf8_is_refused(tmp_path):
    tree = make_tree(tmp_path / "tree", {os.fsdecode(b"demo/caf\xe9.txt"): ""})
    with pytest.raises(FormatError, match="must be UTF-8"):
        write_wheel(tree, tmp_path)


def test_large_members_get_zip64_and_no_data_descriptor(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "ZIP64_FROM", MIB)
    files = {"demo/a": random.Random(0).randbytes(3 * MIB), "demo/b": b"after the large one"}
    wheel = write_wheel(make_tree(tmp_path / "tree", files), tmp_path)
    with zipfile.ZipFile(wheel) as archive:
        assert all(struct.unpack_from("<H", archive.getinfo(n).extra) == (1,) for n in files)
        assert not any(member.flag_bits & 0x8 for member in archive.infolist())
    uv_install(tmp_path / "uv", wheel)
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--target", tmp_path / "pip"]
    subprocess.run([*pip, wheel], check=True)
    for installer in ("uv", "pip"):
        assert {name: (tmp_path / installer / name).read_bytes() for name in files} == files
