"""Installs a thing once, however many jobs and processes want it, and again if it is damaged."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from packager import events
from packager.children import holding
from packager.errors import BuildError
from packager.files import empty_folder, files_under, remove, write_atomically
from packager.folders import READY as READY

_SIZES = ".packager-sizes"
_seen_whole: dict[object, set[Path]] = {}


def install_once(folder: Path, install: Callable[[], object], *, changes: bool = False) -> Path:
    """`install` fills the folder. Each folder has its own lock, so two things never wait.

    Unless using it `changes` its files, one that is lost or cut short has it installed again.
    """
    ready, sizes = folder / READY, folder / _SIZES
    if not (ready.is_file() and (changes or _is_whole(folder))):
        _refuse_foreign(folder)
        with holding(folder):
            # 0.1.0 noted no sizes.
            if not ready.is_file() or (sizes.exists() and not _is_whole(folder)):
                if ready.exists():
                    events.note(f"{folder} is damaged, and is made anew.")
                    remove(ready)
                empty_folder(folder)
                install()
            if not changes:
                write_atomically(sizes, json.dumps(_sizes(folder)))
            ready.touch()
    ready.touch()  # pruning goes by its time
    return folder


def has_sizes(folder: Path, sizes: dict[str, int]) -> bool:
    """Hashing a toolchain would take longer than most builds."""
    try:
        return all(os.lstat(f"{folder}/{name}").st_size == size for name, size in sizes.items())
    except OSError:
        return False


@contextmanager
def checking_once() -> Iterator[None]:
    """Each wheel of a run uses the same toolchains, which have many thousand files."""
    run = object()
    _seen_whole[run] = set()
    try:
        yield
    finally:
        del _seen_whole[run]


def _is_whole(folder: Path) -> bool:
    runs = list(_seen_whole.values())
    if runs and all(folder in each for each in runs):
        return True
    try:
        sizes = json.loads((folder / _SIZES).read_bytes())
        is_whole = sizes.pop(READY) == 0 and has_sizes(folder, sizes)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False
    for each in runs if is_whole else ():
        each.add(folder)
    return bool(is_whole)


def _sizes(folder: Path) -> dict[str, int]:
    """Python writes its bytecode anew as it likes."""
    names = [n for n in files_under(folder) if not n.endswith(".pyc") and n != _SIZES]
    return {name: os.lstat(f"{folder}/{name}").st_size for name in names} | {READY: 0}


def _refuse_foreign(folder: Path) -> None:
    """A name that is no digest, such as emulators/arm, may be the user's own."""
    marks = (folder / READY, folder.with_name(f"{folder.name}.lock"))
    is_digest = len(folder.name) >= 20
    if not is_digest and files_under(folder) and not any(map(Path.exists, marks)):
        raise BuildError(
            f"{folder} holds files that packager did not make.",
            cure="Set PACKAGER_CACHE to a folder of packager's own.",
        )
