"""Hashing, listing, writing and removing files so that a crash leaves nothing half done."""

import functools
import hashlib
import json
import os
import re
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase, translate
from pathlib import Path

from packager import events


def file_sha256(path: Path) -> str:
    # `file_digest` clears a large buffer first, which is most of its time on a small file.
    digest, size = hashlib.sha256(), 1 << 16
    with path.open("rb", buffering=0) as stream:
        while chunk := stream.read(size):
            digest.update(chunk)
            size = 1 << 20 if len(chunk) == size else size  # each read gives up the GIL
    return digest.hexdigest()


def value_sha256(value: object) -> str:
    """The digest of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def files_under(root: Path) -> list[str]:
    """Files and symbolic links below `root`, as sorted relative paths. Links are not followed."""
    found: list[str] = []
    pending = [""] if root.is_dir() else []
    while pending:
        folder = pending.pop()
        with os.scandir(root / folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{folder}{entry.name}/")
                else:
                    found.append(folder + entry.name)
    return sorted(found)


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern matches a relative path, or a folder that it lies in."""
    return bool(matcher(patterns)(name))


def matcher(patterns: Iterable[str]) -> Callable[[str], object]:
    """`matches_any`, for many names."""
    return _compiled(tuple(patterns)).match


@functools.lru_cache(maxsize=256)
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    whole = [pattern.rstrip("/") for pattern in patterns]
    forms = {*whole, *(each.replace("**/", "") for each in whole)}
    return re.compile("|".join(translate(e + end) for e in forms for end in ("", "/*")) or "(?!)")


def is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & stat.S_IXUSR)


def unwritable_part(folder: Path) -> Path | None:
    """What keeps a folder from being made or written to, if anything does."""
    whole = folder.absolute()
    nearest = next(path for path in (whole, *whole.parents) if os.path.lexists(path))
    return None if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK) else nearest


def copy_file(source: Path, destination: Path) -> None:
    """Copy content and the execute bit. The copy is a new, writable file with a new time."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.unlink(missing_ok=True)
    shutil.copyfile(source, destination)
    destination.chmod(0o755 if is_executable(source) else 0o644)


def link_or_copy(source: str | Path, destination: str | Path) -> None:
    """A later write to either may show in both. A copy keeps its time."""
    try:
        os.link(source, destination)
    except FileExistsError:
        raise
    except OSError:
        shutil.copy2(source, destination)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling to write; it takes the place of `path` only on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_disposable(path: Path, content: str) -> None:
    """For a file whose loss costs only time: it is whole or absent.

    ext4 waits for the disk when one file is renamed over another, at times for half a second.
    """
    with replacing(path) as partial:
        partial.write_bytes(content.encode())
        path.unlink(missing_ok=True)


def remove(path: Path) -> None:
    """Remove a file or a tree if it is there, read-only folders included."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def empty_folder(path: Path) -> Path:
    remove(path)
    path.mkdir(parents=True)
    return path


@contextmanager
def locked(lock_file: Path, waiting_for: str = "") -> Iterator[None]:
    """Hold a lock against other threads and processes. It dies with its holder."""
    from filelock import FileLock, Timeout

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            if events.stopping.is_set():
                raise InterruptedError("stopped while waiting for a lock") from None
            if waiting_for:
                events.note(f"Waiting for {waiting_for}.")
                waiting_for = ""
    try:
        yield
    finally:
        lock.release()


def human_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.{0 if unit == 'B' else 1}f} {unit}"
        size /= 1024
    return f"{size:.2f} GiB"


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def everything_in(*folders: Path) -> list[Path]:
    return [folder / name for folder in folders for name in files_under(folder)]
