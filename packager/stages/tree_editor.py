"""The binaries of an unpacked wheel, and the tools that edit them."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from packager import process
from packager.binaries.binary import Binary
from packager.binaries.elf import Elf
from packager.binaries.elf_relink import relink
from packager.binaries.formats import is_native_code, only, read_binary
from packager.errors import BuildError
from packager.files import replacing
from packager.provision.bundled_tools import bundled_tool
from packager.settings.plan import Job
from packager.stages.workspace import Workspace
from packager.toolchains.compilers import Compilers
from packager.wheels.tree import WheelTree
from packager.wheels.writer import EARLIEST_TIME

EDITED_IN_PLACE_FROM = 16 << 20


def native_members(tree: WheelTree) -> list[str]:
    """Machine code, for whichever platform."""
    return [member for member in tree.members() if is_native_code(tree.root / member)]


@dataclass(frozen=True)
class TreeEditor:
    tree: WheelTree
    workspace: Workspace
    compilers: Compilers
    log: Path
    expect: Callable[[Iterable[Path]], None] = lambda files: None
    """To be told of outside files that are about to be copied in."""
    _others: set[tuple[str, int]] = field(default_factory=set, init=False, compare=False)
    """Members that hold no code, with their sizes. Most do not, and each step asks again."""

    @property
    def job(self) -> Job:
        return self.workspace.job

    def read(self, path: Path) -> Binary | None:
        """A library or program for the platform. Any other is left for the `tag` gate to refuse."""
        binary = read_binary(path) if path.is_file() else None
        return binary if binary and binary.loadable and self.job.platform.runs(binary) else None

    def binaries(self) -> dict[str, Binary]:
        root = self.tree.root
        sized = [(name, os.lstat(f"{root}/{name}").st_size) for name in self.tree.members()]
        found = {each: self.read(root / each[0]) for each in sized if each not in self._others}
        self._others.update(each for each, binary in found.items() if not binary)
        return {name: binary for (name, _), binary in found.items() if binary}

    def elves(self) -> dict[str, Elf]:
        return only(Elf, self.binaries())

    def patchelf(self, path: Path, *options: str) -> None:
        """patchelf itself holds the whole file in memory, and writes all of it again."""
        if path.stat().st_size >= EDITED_IN_PLACE_FROM and relink(path, options):
            return
        # Into a new file: ext4 flushes an overwritten one at once, and the next reader waits.
        with replacing(path) as patched:
            command: list[str | Path] = [
                bundled_tool("patchelf"),
                *options,
                "--output",
                patched,
                path,
            ]
            fact = f"Could not edit {path.name}."
            process.run_or_fail(fact, command, env=process.clean_environment(), log=self.log)
            patched.chmod(path.stat().st_mode)
            path.unlink()

    def set_search_paths(self, elf: Elf, paths: Iterable[str]) -> None:
        if (wanted := tuple(dict.fromkeys(paths))) != elf.search_paths:
            # DT_RPATH also serves the libraries below this one. Android reads only DT_RUNPATH.
            kind = ["--force-rpath"] if self.job.platform.system.inherits_rpath else []
            options = [*kind, "--set-rpath", ":".join(wanted)] if wanted else ["--remove-rpath"]
            self.patchelf(elf.path, *options)

    def link(self, source: Path, library: Path, *flags: str) -> None:
        """Make a shared library of packager's own from one C file."""
        compilers = self.compilers
        command = [*compilers.cc, *compilers.link_flags, "-shared", "-fPIC", *flags]
        process.run_or_fail(
            f"Could not make {library.name}.",
            [*command, source.name, "-o", library],
            env=process.clean_environment()
            | {"PATH": os.pathsep.join(compilers.path), **compilers.env},
            cwd=source.parent,
            log=self.log,
        )

    def objcopy(self, option: str, source: Path, result: Path) -> None:
        if not (program := self.compilers.binutils.get("objcopy")):
            cure = 'Install binutils, or set repair.strip = "none".'
            raise BuildError("This machine has no objcopy.", cure=cure)
        process.run_or_fail(
            f"Could not strip {source.name}.",
            [program, option, source, result],
            # A Windows binary is stamped with the time of its last writing.
            env=process.clean_environment() | {"SOURCE_DATE_EPOCH": str(EARLIEST_TIME)},
            log=self.log,
            cure='Set repair.strip = "none".',
        )
