"""What the dynamic loader sees in an ELF file, read without running it."""

import itertools
import re
import struct
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from packager.binaries.binary import Binary, Import, reading

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

ORIGIN = re.compile(r"\$(ORIGIN|\{ORIGIN\})(?=/|$)")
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
# Where a library with no PT_GNU_STACK header is taken to want an executable stack.
_EXECUTABLE_BY_DEFAULT = {"x86_64", "i686", "armv7l", "s390x"}
_PF_X = 1
_STB_GLOBAL, _STB_WEAK = 1, 2
_MAX_HEADERS = 1 << 20
_MAX_TAGS = 1 << 14
_LONGEST_STRING = 1 << 16
_EF_ARM_HARD_FLOAT = 0x400


@dataclass(frozen=True, kw_only=True)
class Elf(Binary):
    FORMAT = "elf"
    DESCRIPTION = "an ELF file"

    interpreter: str | None
    rpath: tuple[str, ...]
    runpath: tuple[str, ...]
    version_needs: Mapping[str, tuple[str, ...]]
    """Needed library to the symbol versions asked of it."""
    load_segments: tuple["LoadSegment", ...]
    sections: Mapping[str, tuple[int, int]]
    """Name to file offset and size."""
    build_id: str | None
    packed_relocations: bool = False
    """DT_RELR, which old loaders pass over."""
    arm: "Arm | None" = None
    """Only for 32-bit ARM."""

    @property
    def arch(self) -> str:
        """As platform tags spell it, or else the raw machine name, such as EM_CUDA."""
        return self.cpus[0]

    def imports(self) -> list[Import]:
        with open_elf(self.path) as elf:
            tables = _Tables(elf)
            needs, versions = tables.version_needs(), tables.section_data("SHT_GNU_versym")
            imports, entry = [], struct.Struct(f"{tables.order}H")
            for number, name, info in tables.symbols(defined=False):
                index = entry.unpack_from(versions, 2 * number)[0] if versions else 0
                library, version = needs.get(index & 0x7FFF, (None, None))
                imports.append(Import(name, version, library, info >> 4 == _STB_WEAK))
            return imports

    def exports(self) -> list[str]:
        with open_elf(self.path) as elf:
            return [name for _, name, info in _Tables(elf).symbols(defined=True) if info >> 4]

    def exports_among(self, names: Collection[str]) -> set[str]:
        with open_elf(self.path) as elf:
            known = _Tables(elf).symbol_names()
        is_named = any(name.encode(errors="replace") in known for name in names)
        return super().exports_among(names) if is_named else set()

    def defined_versions(self) -> set[str]:
        with open_elf(self.path) as elf:
            return set(_Tables(elf).version_definitions())

    def image_size(self) -> int:
        with open_elf(self.path) as elf:
            tables = _Tables(elf)
            return max(
                int(elf["e_phoff"] + len(tables.segments) * elf["e_phentsize"]),
                int(elf["e_shoff"] + len(tables.sections) * elf["e_shentsize"]),
                *(int(each.p_offset + each.p_filesz) for each in tables.segments),
                *(e.sh_offset + e.sh_size for e in tables.sections if e.sh_type != "SHT_NOBITS"),
            )

    def firm_exports(self) -> list[str]:
        with open_elf(self.path) as elf:
            symbols = _Tables(elf).symbols(defined=True)
            return [name for _, name, info in symbols if info >> 4 == _STB_GLOBAL]


class Arm(NamedTuple):
    hard_float: bool
    attributes: Mapping[str, int]
    """The numeric build attributes, such as TAG_CPU_ARCH."""


class LoadSegment(NamedTuple):
    offset: int
    address: int
    alignment: int


def is_elf(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


@contextmanager
def open_elf(path: Path) -> Iterator["ELFFile"]:
    """pyelftools' view of a file."""
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as stream, reading(path, Elf):
        elf = ELFFile(stream)
        if max(elf.num_sections(), elf.num_segments()) > _MAX_HEADERS:
            raise ValueError("it claims an impossible number of headers")
        yield elf


def read_elf(path: Path) -> Elf:
    with open_elf(path) as elf:
        tables = _Tables(elf)
        needs: dict[str, tuple[str, ...]] = {}
        for library, version in tables.version_needs().values():
            needs[library] = (*needs.get(library, ()), version)

        def folders(tag: str) -> tuple[str, ...]:
            return tuple(part for text in tables.strings(tag) if text for part in text.split(":"))

        stack, interpreter = tables.segment("PT_GNU_STACK"), tables.segment("PT_INTERP")
        machine, sections = elf["e_machine"], tables.section_spans()
        arch = _ARCHES.get((machine, elf.elfclass, elf.little_endian), str(machine))
        soname = next(iter(tables.strings("DT_SONAME")), None)
        rpath, runpath = folders("DT_RPATH"), folders("DT_RUNPATH")
        if stack:
            asks = "PT_GNU_STACK is executable" * bool(stack.p_flags & _PF_X)
        else:
            is_library = bool(soname or re.search(r"\.so(\.|$)", path.name))
            asks = "it has no PT_GNU_STACK header" * (is_library and arch in _EXECUTABLE_BY_DEFAULT)
        return Elf(
            path=path,
            cpus=(arch,),
            loadable=elf["e_type"] in {"ET_DYN", "ET_EXEC"},
            interpreter=(
                tables.string(interpreter.p_offset)
                if interpreter and interpreter.p_filesz
                else None
            ),
            soname=soname,
            needed=tables.strings("DT_NEEDED"),
            rpath=rpath,
            runpath=runpath,
            search_paths=runpath or rpath,
            outside_search_paths=tuple(each for each in rpath + runpath if not ORIGIN.match(each)),
            version_needs=needs,
            executable_stack=asks,
            load_segments=tuple(
                LoadSegment(each.p_offset, each.p_vaddr, each.p_align) for each in tables.loads
            ),
            sections=sections,
            build_id=_build_id(tables, sections),
            packed_relocations=tables.has("DT_RELR"),
            arm=_arm(elf, tables) if machine == "EM_ARM" else None,
        )


class _Tables:
    """Headers through pyelftools' structures; its section objects parse whole hash tables.

    What the loader reads is found as the loader finds it, so it needs no section headers.
    """

    def __init__(self, elf: "ELFFile") -> None:
        self._elf, self._structs = elf, elf.structs
        self.order = "<" if elf.little_endian else ">"
        self.segments = self._headers(self._structs.Elf_Phdr, "ph", elf.num_segments())
        self.sections = self._headers(self._structs.Elf_Shdr, "sh", elf.num_sections())
        self.loads = [each for each in self.segments if each.p_type == "PT_LOAD"]
        if any(each.p_offset + each.p_filesz > elf.stream_len for each in self.loads):
            raise ValueError("a load segment lies past the end of the file")
        self._tags = list(self._dynamic_tags())
        self._values = dict(self._tags)

    def segment(self, kind: str) -> Any:
        return next((each for each in reversed(self.segments) if each.p_type == kind), None)

    def has(self, tag: str) -> bool:
        return tag in self._values

    def read(self, offset: int, size: int) -> bytes:
        if offset + size > self._elf.stream_len:
            raise ValueError("a section lies past the end of the file")
        self._elf.stream.seek(offset)
        return self._elf.stream.read(size)

    def string(self, offset: int) -> str:
        for size in (256, _LONGEST_STRING):
            self._elf.stream.seek(offset)
            text, ended, _ = self._elf.stream.read(size).partition(b"\0")
            if ended:
                return text.decode(errors="replace")
        raise ValueError("a name has no end")

    def strings(self, tag: str) -> tuple[str, ...]:
        return tuple(self._dynamic_string(value) for kind, value in self._tags if kind == tag)

    def section_spans(self) -> dict[str, tuple[int, int]]:
        if not self.sections:
            return {}
        names = self.sections[self._elf.get_shstrndx()].sh_offset
        return {
            self.string(names + each.sh_name): (each.sh_offset, each.sh_size)
            for each in self.sections
        }

    def section_data(self, kind: str) -> bytes:
        found = next((each for each in self.sections if each.sh_type == kind), None)
        return self.read(found.sh_offset, found.sh_size) if found else b""

    def symbol_names(self) -> bytes:
        table = next((each for each in self.sections if each.sh_type == "SHT_DYNSYM"), None)
        names = self.sections[table.sh_link] if table else None
        return self.read(names.sh_offset, names.sh_size) if names else b""

    def symbols(self, *, defined: bool) -> Iterator[tuple[int, str, int]]:
        """Number, name and st_info of each, read in bulk: a table may hold a million."""
        names = self.symbol_names()
        layout = self.order + ("LBxH16x" if self._elf.elfclass == 64 else "L8xBxH")
        rows = struct.iter_unpack(layout, self.section_data("SHT_DYNSYM"))
        for number, (start, info, section) in enumerate(rows):
            if bool(section) == defined and (name := names[start : names.index(b"\0", start)]):
                yield number, name.decode(errors="replace"), info

    def version_needs(self) -> dict[int, tuple[str, str]]:
        """Version index to library and version name."""
        if "DT_VERNEED" not in self._values:
            return {}
        found, start = {}, self._offset(self._values["DT_VERNEED"])
        versions = (
            (need, version)
            for at, need in self._chain(self._structs.Elf_Verneed, start, "vn_next")
            for _, version in self._chain(self._structs.Elf_Vernaux, at + need.vn_aux, "vna_next")
        )
        for number, (need, version) in enumerate(versions):
            if number > _MAX_TAGS:
                raise ValueError("it needs an impossible number of versions")
            found[version.vna_other] = (
                self._dynamic_string(need.vn_file),
                self._dynamic_string(version.vna_name),
            )
        return found

    def version_definitions(self) -> Iterator[str]:
        if "DT_VERDEF" in self._values:
            start = self._offset(self._values["DT_VERDEF"])
            for at, entry in self._chain(self._structs.Elf_Verdef, start, "vd_next"):
                name = self._parse(self._structs.Elf_Verdaux, at + entry.vd_aux).vda_name
                yield self._dynamic_string(name)

    def _parse(self, layout: Any, offset: int) -> Any:
        self._elf.stream.seek(offset)
        return layout.parse_stream(self._elf.stream)

    def _headers(self, layout: Any, kind: str, count: int) -> list[Any]:
        start, size = self._elf[f"e_{kind}off"], self._elf[f"e_{kind}entsize"]
        if count and (size < layout.sizeof() or start + count * size > self._elf.stream_len):
            raise ValueError("a table of headers does not fit the file")
        return [self._parse(layout, start + number * size) for number in range(count)]

    def _chain(self, layout: Any, offset: int, link: str) -> Iterator[tuple[int, Any]]:
        while True:
            yield offset, (entry := self._parse(layout, offset))
            if not entry[link]:
                return
            offset += entry[link]

    def _dynamic_tags(self) -> Iterator[tuple[str, int]]:
        if dynamic := self.segment("PT_DYNAMIC"):
            size = self._structs.Elf_Dyn.sizeof()
            for number in range(dynamic.p_filesz // size):
                tag = self._parse(self._structs.Elf_Dyn, dynamic.p_offset + number * size)
                if tag.d_tag == "DT_NULL":
                    return
                if number > _MAX_TAGS:
                    raise ValueError("its dynamic section has no end")
                yield tag.d_tag, tag.d_val

    def _dynamic_string(self, index: int) -> str:
        if "DT_STRTAB" not in self._values:
            raise ValueError("its dynamic section has no strings")
        return self.string(self._offset(self._values["DT_STRTAB"]) + index)

    def _offset(self, address: int) -> int:
        for each in self.loads:
            if 0 <= address - each.p_vaddr < each.p_filesz:
                return int(address - each.p_vaddr + each.p_offset)
        raise ValueError(f"the address {address:#x} lies in no load segment")


def _build_id(tables: _Tables, sections: Mapping[str, tuple[int, int]]) -> str | None:
    offset, size = sections.get(".note.gnu.build-id", (0, 0))
    # The note's three numbers and its owner, "GNU", come first.
    return tables.read(offset + 16, min(size - 16, 64)).hex() if size > 16 else None


def _arm(elf: "ELFFile", tables: _Tables) -> Arm:
    attributes = {}
    for number, header in enumerate(tables.sections):
        if header.sh_type == "SHT_ARM_ATTRIBUTES":
            section: Any = elf.get_section(number)
            # The standard's attributes for the whole file come first; vendors' own may follow.
            vendor = next(section.iter_subsections())
            if vendor["vendor_name"] == "aeabi":
                found = next(vendor.iter_subsubsections()).iter_attributes()
                attributes = {
                    each.tag: each.value
                    for each in itertools.islice(found, _MAX_TAGS)
                    if isinstance(each.value, int)
                }
            break
    return Arm(bool(elf["e_flags"] & _EF_ARM_HARD_FLOAT), attributes)
