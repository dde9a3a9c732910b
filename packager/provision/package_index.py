"""What conda-forge's packages hold: an index that ships with packager, and the channel itself.

scripts/index_channel.py writes the index, one package to a line.
"""

import functools
import json
from collections.abc import Iterable

from packager.folders import cache_folder, own_file
from packager.provision.package_contents import Contents
from packager.provision.workers import ask_worker

INDEX_FILE = own_file("provision/package_index.jsonl")

_PATIENCE = 45


@functools.cache
def _lines() -> list[tuple[str, str]]:
    return [(line.lower(), line) for line in INDEX_FILE.read_text(encoding="utf-8").splitlines()]


@functools.cache
def _parsed(line: str) -> Contents:
    return Contents(**json.loads(line))


def mentioning(text: str) -> list[Contents]:
    """The packages whose entry has this text anywhere, in any case. The others are not parsed."""
    text = text.lower()
    return [_parsed(line) for lower, line in _lines() if text in lower]


@functools.cache
def indexed(name: str) -> Contents | None:
    start = json.dumps({"name": name}, separators=(",", ":")).replace("}", ",")
    return next((_parsed(line) for _, line in _lines() if line.startswith(start)), None)


def is_programs_only(name: str) -> bool:
    """Not such as curl or sqlite, which people name in order to get their libraries."""
    package = indexed(name)
    if not package or not package.programs or package.is_library or name.startswith("lib"):
        return False
    used = filter(None, map(indexed, package.depends))
    has_other_half = any(e.version == package.version or e.name == f"lib{name}" for e in used)
    return not has_other_half and (name in package.programs or not package.libraries)


def from_channel(names: Iterable[str]) -> list[Contents]:
    """Those that the channel has and the index lacks. None, if the channel does not answer."""
    unknown = tuple(sorted({name for name in names if not indexed(name)}))
    return _ask_channel(unknown) if unknown else []


@functools.cache
def _ask_channel(names: tuple[str, ...]) -> list[Contents]:
    cache = str(cache_folder() / "repodata")
    task = {"names": names, "subdirs": ["linux-64", "noarch"], "cache": cache}
    found = ask_worker("package_contents_worker", task, timeout=_PATIENCE)[0] or []
    return [Contents(**each) for each in found]
