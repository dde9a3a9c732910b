"""A wheel as the static gates see it: unpacked once, with each ELF file read once."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from packager.errors import FormatError, UsageError
from packager.formats.elf import Elf, is_elf, read_elf
from packager.formats.facts import Facts, read_facts
from packager.formats.wheel_name import WheelName
from packager.formats.wheel_reader import Member, unpack_wheel
from packager.formats.wheel_tree import WheelTree
from packager.gates.verdict import CannotRunError
from packager.platforms import Platform

# Code for accelerators is data as far as the platform is concerned.
_DEVICE_MACHINES = {"EM_CUDA", "EM_AMDGPU", "EM_BPF", "EM_INTELGT", "EM_INTEL205", "EM_QDSP6"}


@dataclass(frozen=True)
class Unpacked:
    members: Mapping[str, Member]
    elves: Mapping[str, Elf]
    facts: Facts | None
    damage: Mapping[str, FormatError]
    """Members that could not be read as what they claim to be."""


class Contents:
    """Unpacking goes on in the background; a gate waits only when it needs the files."""

    def __init__(self, wheel: Path, folder: Path, background: Executor) -> None:
        self.wheel = wheel
        self.name = WheelName.parse(wheel.name)
        self.platforms = wheel_platforms(self.name)
        self.scratch = folder
        self._root = folder / "unpacked"
        self.unpacking = background.submit(_unpack, wheel, self._root)

    @property
    def tree(self) -> WheelTree:
        self._unpacked()
        return WheelTree(self._root, self.name)

    @property
    def members(self) -> Mapping[str, Member]:
        return self._unpacked().members

    @property
    def elves(self) -> Mapping[str, Elf]:
        """Every ELF file for a processor, object files included."""
        return self._unpacked().elves

    @property
    def binaries(self) -> Mapping[str, Elf]:
        """Shared objects and programs."""
        return {member: elf for member, elf in self.elves.items() if elf.loadable}

    @property
    def facts(self) -> Facts | None:
        """None for a wheel that packager did not make."""
        return self._unpacked().facts

    def _unpacked(self) -> Unpacked:
        try:
            return self.unpacking.result()
        except FormatError:
            raise CannotRunError("the wheel cannot be unpacked; see `structure`") from None


def wheel_platforms(name: WheelName) -> tuple[Platform, ...]:
    """The platforms that the name promises, oldest first; none for `any` or an unknown tag."""
    found = set()
    for tag in name.platform.split("."):
        try:
            found.add(Platform.parse(tag))
        except UsageError:
            continue
    return tuple(sorted(found, key=lambda each: (not each.version, each.version, each.tag)))


def read_elves(files: Mapping[str, Path]) -> tuple[dict[str, Elf], dict[str, FormatError]]:
    """Of members and where they lie: those that are ELF files, and those that are damaged."""
    elves, damage = {}, {}
    for member, path in files.items():
        try:
            if is_elf(path) and (elf := read_elf(path)).arch not in _DEVICE_MACHINES:
                elves[member] = elf
        except FormatError as error:
            damage[member] = error
    return elves, damage


def _unpack(wheel: Path, root: Path) -> Unpacked:
    root.mkdir(parents=True)
    members = {member.name: member for member in unpack_wheel(wheel, root)}
    elves, damage = read_elves({member: root / member for member in members})
    try:
        facts = read_facts(wheel)
    except FormatError as error:
        facts = None
        damage[f"{WheelName.parse(wheel.name).stem}.dist-info/packager.json"] = error
    return Unpacked(members, elves, facts, damage)
