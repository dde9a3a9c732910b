"""The ELF files of an unpacked wheel, and the tools that edit them."""

from pathlib import Path

from packager import process
from packager.errors import BuildError
from packager.formats.elf import Elf, read_elf
from packager.formats.wheel_tree import WheelTree
from packager.platforms import Platform
from packager.toolchains.bundled_tools import bundled_tool
from packager.toolchains.kit import Kit


def read_binaries(tree: WheelTree, platform: Platform) -> dict[str, Elf]:
    """Libraries and programs for the platform. Any others are left for the `tag` gate to refuse."""
    found = {member: read_elf(tree.root / member) for member in tree.elf_members()}
    return {name: elf for name, elf in found.items() if elf.loadable and elf.arch == platform.arch}


def patchelf(path: Path, *arguments: str, log: Path) -> None:
    process.run_or_fail(
        f"Could not edit {path.name}.",
        [bundled_tool("patchelf"), *arguments, path],
        env=process.clean_environment(),
        log=log,
    )


def objcopy(kit: Kit, option: str, source: Path, result: Path, *, log: Path) -> None:
    if "objcopy" not in kit.binutils:
        raise BuildError(
            "This machine has no objcopy.", cure='Install binutils, or set repair.strip = "none".'
        )
    process.run_or_fail(
        f"Could not strip {source.name}.",
        [kit.binutils["objcopy"], option, source, result],
        env=process.clean_environment(),
        log=log,
        cure='Set repair.strip = "none".',
    )
