"""Keeps the bytecode of a build's own tools, which Python would compile again for each wheel.

Python checks each file against its source's time and size, so a stale one is only passed over.
"""

import itertools
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packager.files import files_under, link_or_copy, value_sha256
from packager.folders import READY, cache_folder
from packager.provision.installing import install_once
from packager.provision.requirements import Pin


def bytecode_folder(python: str, pins: Sequence[Pin]) -> Path:
    digest = value_sha256(["bytecode", python, [each.requirement for each in pins]])
    return cache_folder() / "systems" / digest[:20]


def restore_bytecode(kept: Path, site: Path) -> None:
    if (kept / READY).is_file():
        (kept / READY).touch()  # pruning goes by its time
        _copy_bytecode(kept, site)


def keep_bytecode(site: Path, kept: Path) -> None:
    with suppress(OSError):
        install_once(kept, lambda: _copy_bytecode(site, kept, make_folders=True), changes=True)


def _copy_bytecode(origin: Path, copy: Path, *, make_folders: bool = False) -> None:
    compiled = (os.path.split(each) for each in files_under(origin) if each.endswith(".pyc"))
    for inner, files in itertools.groupby(compiled, key=lambda each: each[0]):
        folder = copy / inner
        if folder.name == "__pycache__" and (make_folders or folder.parent.is_dir()):
            folder.mkdir(parents=True, exist_ok=True)
            for _, name in files:
                with suppress(FileExistsError):  # a wheel shipped it
                    link_or_copy(f"{origin}/{inner}/{name}", f"{folder}/{name}")
