"""The headers of a 64-bit library, and how to give its dynamic section and strings more room.

No code or data moves. What must grow goes into a new segment at the end of the file. That takes
one more program header, so the few tables that lie just behind those headers go along. The headers
themselves stay at the start, where old loaders and `strip` expect them.
"""

import os
import struct
from dataclasses import astuple, dataclass, replace
from typing import BinaryIO

SHT_VERDEF, SHT_VERNEED = 0x6FFFFFFD, 0x6FFFFFFE

_SHARED_64_BIT = (b"\x7fELF\2\1", 3)
_MACHINES = {62, 183}  # x86-64 and AArch64
_HEADER = struct.Struct("<6s10xHH12xQQ6xHHHHH")
_SEGMENT, _SECTION = struct.Struct("<2L6Q"), struct.Struct("<2L4Q2L2Q")
_TAG, _SYMBOL = struct.Struct("<2Q"), struct.Struct("<L2xH16x")
_SECTIONS_AT, _SEGMENT_COUNT_AT, _SECTION_COUNT_AT = 40, 56, 60
_SHF_ALLOC = 2
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP, _PT_PHDR = 1, 2, 3, 6
_PT_NOTES = {4, 0x6474E553}  # PT_NOTE and PT_GNU_PROPERTY
_PF_W, _PF_R = 2, 4
_SHT_STRTAB, _SHT_DYNAMIC, _SHT_NOTE, _SHT_NOBITS, _SHT_DYNSYM = 3, 6, 7, 8, 11
_DT_STRTAB, _DT_STRSZ, _DT_FLAGS_1, _DF_1_PIE = 5, 10, 0x6FFFFFFB, 0x8000000
# The tables that hold no address of their own, by section type, and the one tag that leads to each.
_FOUND_BY = {
    5: 4,  # .hash
    0x6FFFFFF6: 0x6FFFFEF5,  # .gnu.hash
    _SHT_DYNSYM: 6,
    0x6FFFFFFF: 0x6FFFFFF0,  # .gnu.version
    SHT_VERDEF: 0x6FFFFFFC,
    SHT_VERNEED: 0x6FFFFFFE,
}
# Other notes, such as a sanitizer's, may count from their own place.
_PLAIN_NOTES = {
    b".note.ABI-tag",
    b".note.android.ident",
    b".note.gnu.build-id",
    b".note.gnu.gold-version",
    b".note.gnu.property",
    b".note.go.buildid",
    b".note.package",
}
_LARGEST_PAGE = 1 << 16
_TABLE_ALIGNMENT = 64
_SPARE_TAGS = 4
_FILLER = b"\0XZ"  # a linker's padding, and what patchelf leaves where a section was


class UnusualLayoutError(Exception):
    """An edit of this file cannot be shown to be safe."""


def require(condition: object) -> None:
    if not condition:
        raise UnusualLayoutError


@dataclass
class Segment:
    kind: int
    flags: int
    offset: int
    address: int
    physical: int
    size: int
    memory_size: int
    alignment: int


@dataclass
class Section:
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int

    @property
    def is_loaded(self) -> bool:
        return bool(self.flags & _SHF_ALLOC)


class Layout:
    """Raises UnusualLayoutError unless the loader's view and the section headers agree."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._end = stream, stream.seek(0, os.SEEK_END)
        self._writes: list[tuple[int, bytes | bytearray]] = []
        magic, kind, machine, *tables = _HEADER.unpack(self._read(0, _HEADER.size))
        segments_at, self._sections_at, segment_size, segments, section_size, count, names = tables
        require((magic, kind) == _SHARED_64_BIT and machine in _MACHINES and names < count)
        require((segments_at, segment_size) == (_HEADER.size, _SEGMENT.size))
        require(section_size == _SECTION.size and segments < 0xFFFE)
        rows = _SEGMENT.iter_unpack(self._read(segments_at, segments * segment_size))
        self._segments = [Segment(*row) for row in rows]
        rows = _SECTION.iter_unpack(self._read(self._sections_at, count * section_size))
        self.sections = [Section(*row) for row in rows]
        self._names = self.content(self.sections[names])
        self._loads = [each for each in self._segments if each.kind == _PT_LOAD]
        pointers = [each for each in self._segments if each.kind == _PT_DYNAMIC]
        dynamic = self.section(_SHT_DYNAMIC)
        if not dynamic or len(pointers) != 1 or dynamic.link >= count:
            raise UnusualLayoutError
        self._dynamic, self._pointer = dynamic, pointers[0]
        # Before it is read: as tags, a wrong stretch of the file takes ten times its size.
        require((self._pointer.address, self._pointer.size) == (dynamic.address, dynamic.size))
        self.strings = self.sections[dynamic.link]
        tags = list(_TAG.iter_unpack(self.content(dynamic)))
        kinds = [tag for tag, _ in tags]
        require(0 in kinds)
        self.tags: list[tuple[int, int]] = tags[: kinds.index(0)]
        self._check()
        table = self.section(_SHT_DYNSYM)
        symbols = list(_SYMBOL.iter_unpack(self.content(table))) if table else []
        self.symbol_names: set[int] = {name for name, _ in symbols}
        """As offsets among the strings."""
        self.exporting = {section for _, section in symbols}
        """The numbers of the sections in which dynamic symbols lie."""

    def name(self, section: Section) -> bytes:
        return bytes(self._names[section.name :].partition(b"\0")[0])

    def section(self, kind: int) -> Section | None:
        found = [each for each in self.sections if each.kind == kind]
        require(len(found) < 2)
        return found[0] if found else None

    def content(self, section: Section) -> bytearray:
        return self._read(section.offset, section.size)

    def write(self) -> None:
        for offset, data in self._writes:
            self._stream.seek(offset)
            self._stream.write(data)

    def store(self, strings: bytearray, changed: list[tuple[Section, bytearray]]) -> None:
        """Prepare to write the tags, the strings, and the tables that have changed."""
        has_room = (len(self.tags) + 1) * _TAG.size <= self._dynamic.size
        last = self._loads[-1]
        ends = {self.strings.offset + self.strings.size, last.offset + last.size, self._end}
        growth = len(strings) - self.strings.size
        if has_room and growth and len(ends) == 1 and last.size == last.memory_size:
            # An earlier edit left the strings at the very end.
            last.size = last.memory_size = last.size + growth
        elif growth or not has_room:
            self._add_segment(len(strings), with_tags=not has_room)
        self.strings.size = len(strings)
        self._set(_DT_STRSZ, len(strings))
        tags = b"".join(_TAG.pack(*each) for each in self.tags).ljust(self._dynamic.size, b"\0")
        self._writes += [
            *((section.offset, content) for section, content in changed),
            (self.strings.offset, strings),
            (self._dynamic.offset, tags),
            (self._sections_at, b"".join(_SECTION.pack(*astuple(e)) for e in self.sections)),
            (_HEADER.size, b"".join(_SEGMENT.pack(*astuple(e)) for e in self._segments)),
            (_SEGMENT_COUNT_AT, struct.pack("<H", len(self._segments))),
        ]

    def keep_only(self, sections: list[Section]) -> int:
        """Prepare to write a new end for the file, behind its segments. Returns its new size."""
        start = max(each.offset + each.size for each in self._segments)
        require(_HEADER.size + len(self._segments) * _SEGMENT.size <= start <= self._end)
        # What was appended behind the debug information would keep it in the file.
        require(all(e.offset >= start for e in self.sections if e.size and not e.is_loaded))
        tail, names, rows = bytearray(), bytearray(b"\0"), [sections[0]]
        for each in sections[1:]:
            rows.append(row := replace(each, name=len(names)))
            names += self.name(each) + b"\0"
            if each.is_loaded:
                require(each.kind == _SHT_NOBITS or each.offset + each.size <= start)
            else:
                require(each.alignment <= _TABLE_ALIGNMENT)
                tail += bytes(-(start + len(tail)) % (each.alignment or 1))
                row.offset = start + len(tail)
                tail += self.content(each)
        own_name, at = len(names), start + len(tail)
        names += b".shstrtab\0"
        rows.append(Section(own_name, _SHT_STRTAB, 0, 0, at, len(names), 0, 0, 1, 0))
        tail += names + bytes(-(at + len(names)) % 8)
        self._writes += [
            (start, tail + b"".join(_SECTION.pack(*astuple(each)) for each in rows)),
            (_SECTIONS_AT, struct.pack("<Q", start + len(tail))),
            (_SECTION_COUNT_AT, struct.pack("<2H", len(rows), len(rows) - 1)),
        ]
        return start + len(tail) + len(rows) * _SECTION.size

    def _check(self) -> None:
        values, dynamic = dict(self.tags), self._dynamic
        # A program is mapped by the kernel, and old kernels clear only the last segment's .bss.
        require(all(each.kind != _PT_INTERP for each in self._segments))
        require(not values.get(_DT_FLAGS_1, 0) & _DF_1_PIE)
        require(self._loads and self._loads[0].offset == 0)
        reached = 0
        for each in self._loads:
            require(each.address >= reached and each.offset + each.size <= self._end)
            require(each.size <= each.memory_size and each.alignment.bit_count() == 1)
            reached = each.address + each.memory_size
        require(self.strings.kind == _SHT_STRTAB and values.get(_DT_STRSZ) == self.strings.size)
        require(values.get(_DT_STRTAB) == self.strings.address)
        tables = [dynamic, self.strings]
        for kind, tag in _FOUND_BY.items():
            table = self.section(kind)
            require(values.get(tag) == (table and table.address))
            tables += filter(None, [table])
        for table in tables:
            require(any(_maps(load, table) for load in self._loads))
        self._check_places()
        # No tag gives these tables' sizes, so only what follows them can bear the headers out.
        require(all(self._is_unused_from(e.offset + e.size) for e in tables if e.kind in _FOUND_BY))
        users = (each for each in self.sections if each.link == dynamic.link)
        require({e.kind for e in users} <= {_SHT_DYNAMIC, _SHT_DYNSYM, SHT_VERDEF, SHT_VERNEED})

    def _check_places(self) -> None:
        """Where two parts overlap, writing one would damage the other."""
        places = [(each.offset, each.size) for each in self._stored()]
        places += [(self._sections_at, len(self.sections) * _SECTION.size), (self._end, 0)]
        reached = _HEADER.size + len(self._segments) * _SEGMENT.size
        for offset, size in sorted(places):
            require(offset >= reached)
            reached = offset + size
        require(reached == self._end)

    def _stored(self) -> list[Section]:
        return [each for each in self.sections if each.size and each.kind != _SHT_NOBITS]

    def _is_unused_from(self, start: int) -> bool:
        """Up to the next section, or the end of the segment."""
        stops = [each.offset for each in self._stored()]
        stops += [each.offset + each.size for each in self._loads]
        stop = min((each for each in stops if each >= start), default=start)
        return not self._read(start, min(stop - start, _LARGEST_PAGE)).strip(_FILLER)

    def _add_segment(self, strings_size: int, *, with_tags: bool) -> None:
        sections, segments = self._in_the_way()
        start = _round_up(self._end, _TABLE_ALIGNMENT)
        if sections:
            first = min(each.offset for each in sections)
            size = max(each.offset + each.size for each in sections) - first
            start += first % _TABLE_ALIGNMENT
        # Offset and address agree within any page, so the file needs no padding.
        alignment, last = max(each.alignment for each in self._loads), self._loads[-1]
        page = max(alignment, _LARGEST_PAGE)
        address = _round_up(last.address + last.memory_size, page) + start % page
        at, shift = start, address - start
        if sections:
            self._writes += [(start, self._read(first, size)), (first, bytes(size))]
            for section in sections:
                self._move(section, section.offset - first + start, shift)
            for segment in segments:
                segment.offset += start - first
                segment.address = segment.physical = segment.offset + shift
            at += size
        if with_tags:
            dynamic, pointer = self._dynamic, self._pointer
            self._move(dynamic, _round_up(at, _TAG.size), shift)
            dynamic.size = (len(self.tags) + 1 + _SPARE_TAGS) * _TAG.size
            pointer.offset, pointer.address = dynamic.offset, dynamic.address
            pointer.physical, pointer.flags = dynamic.address, _PF_R | _PF_W
            pointer.size = pointer.memory_size = dynamic.size
            at = dynamic.offset + dynamic.size
        # Zeros cost a wheel nothing.
        self._writes.append((self.strings.offset, bytes(self.strings.size)))
        self._move(self.strings, at, shift)
        self._set(_DT_STRTAB, self.strings.address)
        whole = at + strings_size - start
        flags = _PF_R | _PF_W * with_tags  # glibc writes to the tags
        added = Segment(_PT_LOAD, flags, start, address, address, whole, whole, alignment)
        self._segments.insert(self._segments.index(last) + 1, added)
        for each in self._segments:
            if each.kind == _PT_PHDR:
                each.size = each.memory_size = len(self._segments) * _SEGMENT.size

    def _in_the_way(self) -> tuple[list[Section], list[Segment]]:
        """Of two more program headers. A segment of notes moves whole.

        The second is for patchelf before 0.18. It takes the sections to be listed in the file's
        order, and so would write its header over the first table that stays here.
        """
        end = _HEADER.size + (len(self._segments) + 2) * _SEGMENT.size
        others = [e for e in self._segments if e.size and e.kind not in {_PT_LOAD, _PT_PHDR}]
        for segment in sorted(others, key=lambda each: each.offset):
            end = max(end, segment.offset + segment.size) if segment.offset < end else end
        segments = [each for each in others if each.offset < end]
        sections = [e for e in self._stored() if e.offset < end and e is not self.strings]
        require(self._is_unused_from(_HEADER.size + len(self._segments) * _SEGMENT.size))
        first = self._loads[0]
        require(end <= min([first.size, self._sections_at, *(e.offset for e in self._loads[1:])]))
        for each in sections:
            is_note = each.kind == _SHT_NOTE and self.name(each) in _PLAIN_NOTES
            require((is_note or each.kind in _FOUND_BY) and _maps(first, each))
            require(each.alignment <= _TABLE_ALIGNMENT)
        for segment in segments:
            require(segment.kind in _PT_NOTES)
            require(segment.offset in {each.offset for each in sections})
            require(segment.offset + segment.size in {each.offset + each.size for each in sections})
        return sections, segments

    def _move(self, section: Section, offset: int, shift: int) -> None:
        require(self.sections.index(section) not in self.exporting)
        section.offset, section.address = offset, offset + shift
        if section.kind in _FOUND_BY:
            self._set(_FOUND_BY[section.kind], section.address)

    def _set(self, tag: int, value: int) -> None:
        self.tags = [(kind, value if kind == tag else old) for kind, old in self.tags]

    def _read(self, offset: int, size: int) -> bytearray:
        require(offset + size <= self._end)
        self._stream.seek(offset)
        return bytearray(self._stream.read(size))


def _maps(load: Segment, section: Section) -> bool:
    inside = section.offset - load.offset
    return inside == section.address - load.address and 0 <= inside <= load.size - section.size


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
