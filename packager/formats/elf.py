"""What the dynamic loader sees in an ELF file, read without running it."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from packager.errors import FormatError

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

_ARCHES = {
    ("EM_X86_64", 64, True): "x86_64",
    ("EM_386", 32, True): "i686",
    ("EM_AARCH64", 64, True): "aarch64",
    ("EM_ARM", 32, True): "armv7l",
    ("EM_PPC64", 64, True): "ppc64le",
    ("EM_PPC64", 64, False): "ppc64",
    ("EM_S390", 64, False): "s390x",
    ("EM_RISCV", 64, True): "riscv64",
    ("EM_LOONGARCH", 64, True): "loongarch64",
}
_PF_X = 1
_STB_WEAK = 2
_MAX_HEADERS = 1 << 20


@dataclass(frozen=True)
class Elf:
    arch: str
    """As platform tags spell it, or else the raw machine name, such as EM_CUDA."""
    loadable: bool
    """A shared object or a program, as opposed to an object file."""
    interpreter: str | None
    soname: str | None
    needed: tuple[str, ...]
    rpath: tuple[str, ...]
    runpath: tuple[str, ...]
    version_needs: Mapping[str, tuple[str, ...]]
    """Needed library to the symbol versions asked of it."""
    stack_executable: bool | None
    """None when there is no PT_GNU_STACK header, which leaves it to the architecture."""
    load_segments: tuple["LoadSegment", ...]
    sections: Mapping[str, tuple[int, int]]
    """Name to file offset and size."""
    build_id: str | None

    @property
    def search_paths(self) -> tuple[str, ...]:
        return self.runpath or self.rpath


class LoadSegment(NamedTuple):
    offset: int
    address: int
    alignment: int


class Import(NamedTuple):
    """An undefined dynamic symbol."""

    name: str
    version: str | None
    library: str | None
    weak: bool


def is_elf(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


@contextmanager
def open_elf(path: Path) -> Iterator["ELFFile"]:
    """pyelftools' view of a file. However it fails on a damaged one, the result is FormatError."""
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as stream:
        try:
            elf = ELFFile(stream)
            if max(elf.num_sections(), elf.num_segments()) > _MAX_HEADERS:
                raise ValueError("it claims an impossible number of headers")
            yield elf
        except Exception as error:
            raise FormatError(
                f"{path.name} starts like an ELF file, but is damaged.",
                evidence=str(error) or type(error).__name__,
                cure="Build it again.",
            ) from error


def read_elf(path: Path) -> Elf:
    with open_elf(path) as elf:
        segments: list[Any] = list(elf.iter_segments())
        loads = [each for each in segments if each["p_type"] == "PT_LOAD"]
        if any(each["p_offset"] + each["p_filesz"] > path.stat().st_size for each in loads):
            raise ValueError("a load segment lies past the end of the file")
        by_type = {each["p_type"]: each for each in segments}
        dynamic = by_type.get("PT_DYNAMIC")
        tags = list(dynamic.iter_tags()) if dynamic and dynamic["p_filesz"] else []

        def strings(kind: str) -> tuple[str, ...]:
            return tuple(getattr(tag, kind) for tag in tags if tag["d_tag"] == f"DT_{kind.upper()}")

        def folders(kind: str) -> tuple[str, ...]:
            return tuple(part for text in strings(kind) if text for part in text.split(":"))

        needs: dict[str, tuple[str, ...]] = {}
        for library, version in _version_needs(elf).values():
            needs[library] = (*needs.get(library, ()), version)
        stack, interpreter = by_type.get("PT_GNU_STACK"), by_type.get("PT_INTERP")
        machine = elf["e_machine"]
        return Elf(
            arch=_ARCHES.get((machine, elf.elfclass, elf.little_endian), str(machine)),
            loadable=elf["e_type"] in {"ET_DYN", "ET_EXEC"},
            interpreter=interpreter.get_interp_name() if interpreter else None,
            soname=next(iter(strings("soname")), None),
            needed=strings("needed"),
            rpath=folders("rpath"),
            runpath=folders("runpath"),
            version_needs=needs,
            stack_executable=bool(stack["p_flags"] & _PF_X) if stack else None,
            load_segments=tuple(
                LoadSegment(each["p_offset"], each["p_vaddr"], each["p_align"]) for each in loads
            ),
            sections={
                each.name: (each["sh_offset"], each["sh_size"]) for each in elf.iter_sections()
            },
            build_id=_build_id(elf),
        )


def read_imports(path: Path) -> list[Import]:
    with open_elf(path) as elf:
        needs = _version_needs(elf)
        table = next(elf.iter_sections("SHT_GNU_versym"), None)
        order = "<" if elf.little_endian else ">"
        indexes = (
            [each for (each,) in struct.iter_unpack(f"{order}H", table.data())] if table else []
        )
        imports = []
        for number, (name, info, section) in enumerate(_dynamic_symbols(elf)):
            if section == 0 and name:
                index = indexes[number] & 0x7FFF if indexes else 0
                library, version = needs.get(index, (None, None))
                imports.append(Import(name, version, library, info >> 4 == _STB_WEAK))
        return imports


def read_exports(path: Path) -> frozenset[str]:
    with open_elf(path) as elf:
        return frozenset(name for name, _, section in _dynamic_symbols(elf) if section != 0)


def _dynamic_symbols(elf: "ELFFile") -> Iterator[tuple[str, int, int]]:
    """Name, st_info and section of each symbol, in bulk: pyelftools takes 50 times as long."""
    table = next(elf.iter_sections("SHT_DYNSYM"), None)
    if table is None:
        return
    names = elf.get_section(table["sh_link"]).data()
    layout = ("<" if elf.little_endian else ">") + ("LBxH16x" if elf.elfclass == 64 else "L8xBxH")
    for start, info, section in struct.iter_unpack(layout, table.data()):
        yield names[start : names.index(b"\0", start)].decode(errors="replace"), info, section


def _version_needs(elf: "ELFFile") -> dict[int, tuple[str, str]]:
    """Version index to library and version name."""
    section: Any = next(elf.iter_sections("SHT_GNU_verneed"), None)
    if section is None:
        return {}
    found = {}
    room = section["sh_size"] // 16
    for need, versions in section.iter_versions():
        for version in versions:
            found[version["vna_other"]] = (need.name, version.name)
            room -= 1
            if room < 0:
                raise ValueError("its version needs run in a circle")
    return found


def _build_id(elf: "ELFFile") -> str | None:
    section: Any = elf.get_section_by_name(".note.gnu.build-id")
    if section is None or section["sh_type"] != "SHT_NOTE":
        return None
    notes = (note for note in section.iter_notes() if note["n_type"] == "NT_GNU_BUILD_ID")
    return next((str(note["n_desc"]) for note in notes), None)
