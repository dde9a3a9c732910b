"""Keeps a build's requirements as uv installed them, so that a later wheel only links to them."""

import json
import os
import shutil
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from packager.files import files_under, link_or_copy, remove, value_sha256, write_atomically
from packager.folders import READY, cache_folder
from packager.platforms import host_arch
from packager.provision.bundled_tools import tool_version, uv_environment
from packager.provision.installing import install_once
from packager.provision.requirements import Pin

# uv installs more than this as quickly, and a CI service would save it with the cache.
_MOST_BYTES = 64 << 20
_LISTING = ".packager-files"
# These decide whether uv links files or copies them.
_UV_VARIABLES = ("UV_CACHE_DIR", "UV_CONFIG_FILE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")

Listing = Mapping[str, Sequence[int]]
"""Each file's size and time."""


def install_or_clone(
    site: Path, python: str, pins: Sequence[Pin], install: Callable[[], object]
) -> None:
    """`install` puts the pins into the fresh environment of `site`, which is for `python`."""
    if not pins or not all(pin.hashes and pin.version for pin in pins):
        install()  # What an address or a folder holds may have changed.
        return
    kept, root = _kept_folder([python, site.parent.name], pins), site.parents[2]
    if _restore(kept, site):
        return
    own, outside = set(files_under(site)), _outside_site(root)
    install()
    # A script names its environment's Python.
    if _outside_site(root) == outside and (names := _plain_files(site, own)):
        with suppress(OSError):
            install_once(kept, lambda: _keep(site, names, kept), changes=True)


def _kept_folder(python: Sequence[str], pins: Sequence[Pin]) -> Path:
    exact = [[pin.requirement, *pin.hashes] for pin in pins]
    uv = [tool_version("uv"), *map(uv_environment().get, _UV_VARIABLES)]
    return (
        cache_folder() / "systems" / value_sha256(["packages", host_arch(), python, exact, uv])[:20]
    )


def _outside_site(root: Path) -> set[Path]:
    found = (path for each in ("*", "bin/*", "lib/*", "lib/*/*") for path in root.glob(each))
    return {path for path in found if path.name != ".lock"}


def _plain_files(site: Path, own: set[str]) -> list[str]:
    """Empty if they are too large, or are symbolic links into uv's cache."""
    found = {name: os.lstat(f"{site}/{name}") for name in files_under(site) if name not in own}
    is_plain = all(stat.S_ISREG(each.st_mode) for each in found.values())
    return [*found] if is_plain and sum(e.st_size for e in found.values()) <= _MOST_BYTES else []


def _keep(site: Path, names: Sequence[str], kept: Path) -> None:
    _clone(site, names, kept)
    write_atomically(kept / _LISTING, json.dumps(_listing(kept, names)))


def _restore(kept: Path, site: Path) -> bool:
    """It is checked each time: a build that writes to a linked file changes it here too."""
    if not (kept / READY).is_file():
        return False
    before = set(site.iterdir())
    with suppress(OSError, ValueError, TypeError):
        listed = json.loads((kept / _LISTING).read_bytes())
        if listed and listed == _listing(kept, listed):
            _clone(kept, listed, site)
            os.utime(kept / READY)  # pruning goes by its time
            return True
    for path in set(site.iterdir()) - before:
        remove(path)
    remove(kept / READY)
    return False


def _listing(folder: Path, names: Sequence[str]) -> Listing:
    found = {name: os.lstat(f"{folder}/{name}") for name in names}
    return {name: [each.st_size, each.st_mtime_ns] for name, each in found.items()}


def _clone(origin: Path, names: Sequence[str], copy: Path) -> None:
    """Only what uv itself linked is linked. The rest is each environment's own to edit."""
    for folder in sorted({name.rpartition("/")[0] for name in names}):
        (copy / folder).mkdir(parents=True, exist_ok=True)
    for name in names:
        source = f"{origin}/{name}"
        (link_or_copy if os.lstat(source).st_nlink > 1 else shutil.copy2)(source, f"{copy}/{name}")
