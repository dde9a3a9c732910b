"""Keeps a build environment as uv made it, so that each later wheel only links to its files."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from packager.files import empty_folder, link_or_copy, value_sha256
from packager.folders import cache_folder
from packager.provision.bundled_tools import tool_version
from packager.provision.installing import MARKS, install_once
from packager.provision.requirements import Pin

# uv installs more than this as quickly, and a CI service would save it with the cache.
_MOST_BYTES = 64 << 20


def provide_environment(
    root: Path, python: Sequence[str], pins: Sequence[Pin], make: Callable[[], object]
) -> None:
    """`make` fills `root` with these pins. `python` tells the interpreter from any other."""
    if not all(pin.hashes and pin.version for pin in pins):
        make()  # What an address or a folder holds may have changed.
        return
    exact = [[pin.requirement, *pin.hashes] for pin in pins]
    digest = value_sha256(["environment", python, exact, tool_version("uv")])
    kept, is_new = cache_folder() / "systems" / digest[:20], False

    def make_and_keep() -> None:
        nonlocal is_new
        make()
        is_new = True
        if _size(root) <= _MOST_BYTES:
            try:
                _clone(root, kept)
            except OSError:
                empty_folder(kept)

    install_once(kept, make_and_keep)
    if is_new:
        return
    if (kept / "pyvenv.cfg").is_file():
        _clone(kept, empty_folder(root))
    else:
        make()


def _size(root: Path) -> int:
    return sum(os.lstat(f"{top}/{n}").st_size for top, _, names in os.walk(root) for n in names)


def _clone(origin: Path, copy: Path) -> None:
    """Packages are linked, as uv links them. The rest is each environment's own to edit."""
    packages = str(origin / "lib")

    def place(source: str, destination: str) -> None:
        (link_or_copy if source.startswith(packages) else shutil.copy2)(source, destination)

    def marks(folder: str, names: object) -> Sequence[str]:
        return MARKS if folder == str(origin) else ()

    shutil.copytree(
        origin, copy, symlinks=True, ignore=marks, copy_function=place, dirs_exist_ok=True
    )
