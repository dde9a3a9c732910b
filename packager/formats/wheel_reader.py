"""Reads wheels from anywhere, trusting nothing in them."""

import hashlib
import stat
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packager.errors import FormatError
from packager.formats.wheel_name import WheelName

# PyTorch's largest wheels hold some 15,000 files and unpack to under 20 GiB.
MAX_MEMBERS = 250_000
MAX_UNPACKED = 64 << 30
MAX_RATIO = 200
_RATIO_APPLIES_FROM = 4 << 30
_MAX_DOCUMENT = 64 << 20
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    packed_size: int
    sha256: str


@contextmanager
def open_wheel(wheel: Path) -> Iterator[zipfile.ZipFile]:
    """Open a wheel whose listing is safe to act on. Damage met while reading is reported too."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            _refuse_unsafe(wheel, archive.infolist())
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise FormatError(
            f"{wheel.name} is not a whole zip archive.",
            evidence=str(error) or "it ends too early",
            cure="Download or build it again.",
        ) from None


def unpack_wheel(wheel: Path, folder: Path) -> list[Member]:
    """Unpack into an empty folder, hashing on the way. RECORD is not consulted."""
    members = []
    with open_wheel(wheel) as archive:
        for info in archive.infolist():
            if info.is_dir():
                continue
            path = folder / info.filename
            path.parent.mkdir(parents=True, exist_ok=True)
            digest = hashlib.sha256()
            with archive.open(info) as source, path.open("wb") as sink:
                while chunk := source.read(_CHUNK):
                    digest.update(chunk)
                    sink.write(chunk)
            path.chmod(0o755 if info.external_attr >> 16 & stat.S_IXUSR else 0o644)
            members.append(
                Member(info.filename, info.file_size, info.compress_size, digest.hexdigest())
            )
    return members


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
        if info.file_size > _MAX_DOCUMENT:
            raise FormatError(f"{info.filename} in {wheel.name} is too large to be real.")
        return archive.read(info)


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
        elif info.flag_bits & 1:
            problems.append(f"{name!r} is encrypted")
        elif info.compress_type not in {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            problems.append(f"{name!r} is compressed with a method that installers refuse")
        elif info.header_offset < 0:
            problems.append(f"{name!r} lies outside the archive")
    return problems
