"""Reads wheels from anywhere, trusting nothing in them."""

import copy
import hashlib
import os
import stat
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from packaging.metadata import RawMetadata, parse_email
from zlib_ng import zlib_ng

from packager.errors import FormatError
from packager.wheels.name import WheelName

# PyTorch's largest wheels hold some 15,000 files and unpack to under 20 GiB.
MAX_MEMBERS = 250_000
MAX_UNPACKED = 64 << 30
MAX_RATIO = 200
_RATIO_APPLIES_FROM = 4 << 30
_MAX_DOCUMENT = 64 << 20
_CHUNK = 1 << 20
_MOST_THREADS = 8
_DAMAGE: tuple[Any, ...] = (
    zipfile.BadZipFile,
    zlib.error,
    zlib_ng.error,
    EOFError,
    NotImplementedError,
    UnicodeError,
)


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    packed_size: int
    sha256: str


@contextmanager
def open_wheel(wheel: Path, *, repeats: bool = False) -> Iterator[zipfile.ZipFile]:
    """Open a wheel whose listing is safe to act on. Damage met while reading is reported too.

    `repeats` lets one name be stored again with the same content, as some backends do.
    """
    try:
        with zipfile.ZipFile(wheel) as archive:
            infos = archive.infolist()
            if repeats:
                infos = list({(e.orig_filename, e.file_size, e.CRC): e for e in infos}.values())
            _refuse_unsafe(wheel, infos)
            yield archive
    except _DAMAGE as error:
        raise FormatError(
            f"{wheel.name} is not a whole zip archive.",
            evidence=str(error) or "it ends too early",
            cure="Download or build it again.",
        ) from None


def unpack_wheel(wheel: Path, folder: Path, packed_from: Path | None = None) -> list[Member]:
    """Unpack into an empty folder, hashing on the way. RECORD is not consulted.

    A large member is not written again if the folder `packed_from` has the very same bytes.
    """
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    with open_wheel(wheel) as archive, ThreadPoolExecutor(threads) as pool:
        infos = [info for info in archive.infolist() if not info.is_dir()]
        for parent in {(folder / info.filename).parent for info in infos}:
            parent.mkdir(parents=True, exist_ok=True)
        large = sorted(
            (each for each in infos if each.file_size > _CHUNK), key=lambda each: -each.file_size
        )
        try:
            started = {
                info: pool.submit(_link_or_unpack, archive, info, folder, packed_from)
                for info in large
            }
            small = {
                info: _unpack_member(archive, info, folder) for info in infos if info not in started
            }
            return [small.get(info) or started[info].result() for info in infos]
        finally:
            pool.shutdown(cancel_futures=True)


class _DiffersError(Exception):
    """The file that was linked is not the member."""


def _link_or_unpack(
    archive: zipfile.ZipFile, info: zipfile.ZipInfo, folder: Path, packed_from: Path | None
) -> Member:
    path = folder / info.filename
    if packed_from:
        with suppress(OSError, _DiffersError):
            path.hardlink_to(packed_from / info.filename)
            status = path.lstat()
            if (status.st_size, status.st_mode) == (info.file_size, stat.S_IFREG | _mode(info)):
                with path.open("rb", buffering=0) as linked:
                    return _inflate(archive, info, partial(_compare, linked))
        path.unlink(missing_ok=True)
    return _unpack_member(archive, info, folder)


def _compare(linked: IO[bytes], chunk: bytes) -> None:
    if linked.read(len(chunk)) != chunk:
        raise _DiffersError


def _unpack_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, folder: Path) -> Member:
    with (path := folder / info.filename).open("wb") as sink:
        member = _inflate(archive, info, sink.write)
    path.chmod(_mode(info))
    return member


def _mode(info: zipfile.ZipInfo) -> int:
    return 0o755 if info.external_attr >> 16 & stat.S_IXUSR else 0o644


def _inflate(
    archive: zipfile.ZipFile, info: zipfile.ZipInfo, take: Callable[[bytes], object]
) -> Member:
    # zlib-ng inflates twice as fast as zipfile, which is asked only for the packed bytes.
    packed = copy.copy(info)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
    del packed.CRC
    digest, crc, size = hashlib.sha256(), 0, 0
    with archive.open(packed) as source:
        for chunk in _chunks(source, info.compress_type):
            if (size := size + len(chunk)) > info.file_size:
                break
            crc = zlib_ng.crc32(chunk, crc)
            digest.update(chunk)
            take(chunk)
    if (size, crc) != (info.file_size, info.CRC):
        raise zipfile.BadZipFile(f"{info.filename!r} has another size or checksum than is listed")
    return Member(info.filename, size, info.compress_size, digest.hexdigest())


def _chunks(source: IO[bytes], method: int) -> Iterator[bytes]:
    inflater = zlib_ng.decompressobj(-zlib.MAX_WBITS)
    while not inflater.eof and (data := source.read(_CHUNK // 4)):
        if method == zipfile.ZIP_STORED:
            yield data
            continue
        while chunk := inflater.decompress(data, _CHUNK):
            yield chunk
            data = inflater.unconsumed_tail


def read_dist_info(wheel: Path, name: str) -> bytes | None:
    """One file of the `.dist-info` folder, such as METADATA, or None if it is not there."""
    stem = WheelName.parse(wheel.name).stem
    with open_wheel(wheel) as archive:
        found = [
            info
            for info in archive.infolist()
            for folder, _, rest in [info.filename.partition("/")]
            if folder.endswith(".dist-info") and rest == name
        ]
        if not found:
            return None
        info = min(found, key=lambda each: not each.filename.startswith(stem))
        with archive.open(info) as stream:
            return stream.read(info.file_size + 1)


def _refuse_unsafe(wheel: Path, infos: list[zipfile.ZipInfo]) -> None:
    unpacked = sum(info.file_size for info in infos)
    if len(infos) > MAX_MEMBERS:
        problems = [f"it has {len(infos):,} members; the limit is {MAX_MEMBERS:,}"]
    elif unpacked > MAX_UNPACKED:
        problems = [f"it unpacks to {unpacked:,} bytes; the limit is {MAX_UNPACKED >> 30} GiB"]
    elif unpacked > max(_RATIO_APPLIES_FROM, MAX_RATIO * wheel.stat().st_size):
        problems = [f"it unpacks to {unpacked:,} bytes, over {MAX_RATIO} times its own size"]
    else:
        problems = _member_problems(infos)
    if problems:
        raise FormatError(
            f"{wheel.name} is not safe to unpack.",
            evidence=problems[:20],
            cure="Do not install it. Build it again, or ask whoever made it.",
        )


def _member_problems(infos: list[zipfile.ZipInfo]) -> list[str]:
    counts = Counter(info.filename for info in infos if not info.filename.endswith("/"))
    folders = {name[:at] for name in counts for at, letter in enumerate(name) if letter == "/"}
    problems = [f"{name!r} is stored {count} times" for name, count in counts.items() if count > 1]
    problems += [f"{name!r} is both a file and a folder" for name in counts.keys() & folders]
    for info in infos:
        name = info.orig_filename
        parts = name.removesuffix("/").split("/")
        if {"", ".", ".."} & set(parts) or "\\" in name or parts[0][1:2] == ":":
            problems.append(f"{name!r} is not a plain path inside the wheel")
        elif any(letter < " " for letter in name):
            problems.append(f"{name!r} has a control character in its name")
        elif (
            len(name) > 2048 or len(parts) > 100 or any(len(part.encode()) > 255 for part in parts)
        ):
            problems.append(f"{name[:60]!r}... has a name that is too long")
        elif len(parts) == 2 and parts[0].endswith(".dist-info") and info.file_size > _MAX_DOCUMENT:
            problems.append(f"{name!r} is over {_MAX_DOCUMENT >> 20} MiB, too large to be real")
        elif info.flag_bits & 1:
            problems.append(f"{name!r} is encrypted")
        elif info.compress_type not in {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            problems.append(f"{name!r} is compressed with a method that installers refuse")
        elif info.header_offset < 0:
            problems.append(f"{name!r} lies outside the archive")
    return problems


def member_names(wheel: Path) -> list[str]:
    with open_wheel(wheel) as archive:
        return [name for name in archive.namelist() if not name.endswith("/")]


def read_metadata(wheel: Path) -> RawMetadata:
    return parse_email(read_dist_info(wheel, "METADATA") or b"")[0]
