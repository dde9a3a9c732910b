"""A wheel as the static gates see it: unpacked once, with each binary read once."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.metadata import RawMetadata

from packager.binaries.binary import Binary
from packager.binaries.elf import Elf
from packager.binaries.formats import only, read_binaries
from packager.errors import FormatError
from packager.files import empty_folder
from packager.findings import CannotRunError
from packager.gates.linking import Links
from packager.gates.request import GateRequest
from packager.once import once
from packager.platforms import wheel_platforms
from packager.policies import Policy
from packager.wheels.facts import FACTS_FILE, Facts, read_facts
from packager.wheels.name import WheelName
from packager.wheels.reader import Member, unpack_wheel
from packager.wheels.tree import WheelTree


@dataclass(frozen=True)
class Unpacked:
    tree: WheelTree
    members: Mapping[str, Member]
    code: Mapping[str, Binary]
    facts: Facts | None
    damage: Mapping[str, FormatError]
    """Members that could not be read as what they claim to be."""


class Contents:
    def __init__(self, wheel: Path, request: GateRequest, scratch: Path) -> None:
        self.wheel, self.request, self.settings = wheel, request, request.settings
        self.name = WheelName.parse(wheel.name)
        self.platforms = wheel_platforms(self.name)
        self.scratch = scratch

    @once
    def unpacked(self) -> Unpacked:
        """Raises FormatError."""
        root = empty_folder(self.scratch / "unpacked")
        members = {e.name: e for e in unpack_wheel(self.wheel, root, self.request.packed_from)}
        code, damage = read_binaries(
            {member: root / member for member in members},
            {each.system.binary_format for each in self.platforms},
        )
        try:
            facts = read_facts(self.wheel)
        except FormatError as error:
            facts, damage[f"{self.name.stem}.dist-info/{FACTS_FILE}"] = None, error
        return Unpacked(WheelTree(root, self.name), members, code, facts, damage)

    @property
    def _sound(self) -> Unpacked:
        try:
            return self.unpacked
        except FormatError:
            raise CannotRunError("the wheel cannot be unpacked; see `structure`") from None

    @property
    def tree(self) -> WheelTree:
        return self._sound.tree

    @property
    def members(self) -> Mapping[str, Member]:
        return self._sound.members

    @property
    def code(self) -> Mapping[str, Binary]:
        """Every file with code for a processor, object files included."""
        return self._sound.code

    @property
    def binaries(self) -> Mapping[str, Binary]:
        return {member: each for member, each in self.code.items() if each.loadable}

    @property
    def elves(self) -> Mapping[str, Elf]:
        return only(Elf, self.binaries)

    @once
    def links(self) -> Links:
        return Links(self.elves)

    @property
    def guarantees(self) -> Policy | None:
        return next(filter(None, (each.guarantees for each in self.platforms)), None)

    @property
    def metadata(self) -> RawMetadata:
        """Empty if the file is missing, which other gates report."""
        return self.tree.metadata() if (self.tree.dist_info / "METADATA").is_file() else {}

    @property
    def facts(self) -> Facts | None:
        """None for a wheel that packager did not make."""
        return self._sound.facts
