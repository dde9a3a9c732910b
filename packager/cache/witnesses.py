"""Notices change in files that a stage read from outside its source and its toolchain."""

import hashlib
import os
import uuid
from collections.abc import Iterable
from pathlib import Path

_MOST_FILES = 100_000


def witness(paths: Iterable[str | Path]) -> dict[str, str]:
    return {str(path): fingerprint(Path(path)) for path in paths}


def fingerprint(path: Path) -> str:
    """Goes by ctime, which no editor or `touch` can put back."""
    digest = hashlib.sha256()
    pending, seen = [path], set()
    while pending:
        each = pending.pop()
        try:
            status = each.stat()
            names = sorted(os.listdir(each)) if each.is_dir() else None  # noqa: PTH208
        except OSError:
            continue
        identity = (status.st_dev, status.st_ino)
        state = names if names is not None else (identity, status.st_size, status.st_ctime_ns)
        digest.update(repr((str(each), state)).encode())
        if identity not in seen:
            pending += [each / name for name in names or ()]
        seen.add(identity)
        if len(seen) > _MOST_FILES:
            return uuid.uuid4().hex  # too large to vouch for, so it never matches
    return digest.hexdigest()
