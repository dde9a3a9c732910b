"""Reads back what the compiler wrappers noted during a build."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packager.toolchains.wrappers import in_host_folder

_PATH_ARGUMENT = re.compile(r"(?:-I|-L|-isystem|-include|-idirafter)?(/.+)")
# GNU ld writes (archive)member; other linkers write archive(member).
_ARCHIVE_MEMBER = re.compile(r"\((.+\.a)\)[^/]+|(.+\.a)\([^/]+\)")
_SHOWN_COMMANDS = 5


@dataclass(frozen=True)
class Observations:
    native_cpu_commands: tuple[str, ...] = ()
    archives: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The file name of each linked output, and the outside archives that it took code from."""
    outside_inputs: tuple[str, ...] = ()
    """Files and folders that were read, and that neither the source nor the toolchain holds."""
    asked_git: bool = False


def read_observations(observed: Path, work: Path, provided: Sequence[Path]) -> Observations:
    """`provided` are the folders whose content a cache key already stands for."""
    commands = [line.split("\t") for line in _lines(observed / "commands")]
    inputs = {
        match[1]
        for command in commands
        for previous, argument in zip(["", *command], command, strict=False)
        if previous not in {"-o", "-MF", "-MT"} and (match := _PATH_ARGUMENT.fullmatch(argument))
    }
    archives = {}
    for trace in sorted((observed / "links").glob("*")):
        lines = _lines(trace)
        inputs.update(line for line in lines if line.startswith("/") and not line.endswith(")"))
        found = {m[1] or m[2] for line in lines if (m := _ARCHIVE_MEMBER.fullmatch(line))}
        real = {Path(name).resolve() for name in found if name.startswith("/")}
        archives[trace.name] = tuple(
            str(path)
            for path in sorted(real)
            if not path.is_relative_to(work) and not path.name.endswith("_nonshared.a")
        )
    known = tuple(f"{folder}/" for folder in (work, *provided))
    outside = {
        path
        for path in map(os.path.normpath, inputs)
        if not f"{path}/".startswith(known) and Path(path).exists() and not _is_system_folder(path)
    }
    native = [" ".join(command) for command in commands if _tunes_for_builder(command)]
    asked_git = (observed / "git").exists()
    return Observations(
        tuple(native[:_SHOWN_COMMANDS]), archives, tuple(sorted(outside)), asked_git
    )


def _lines(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).splitlines() if path.is_file() else []


def _is_system_folder(path: str) -> bool:
    """The package manager's own state stands for these, and they are slow to walk."""
    return path.startswith("/dev/") or (in_host_folder(path) and Path(path).is_dir())


def _tunes_for_builder(command: Sequence[str]) -> bool:
    chosen = [each for each in command if each.startswith(("-march=", "-mcpu="))]
    return bool(chosen) and chosen[-1].endswith("=native")
