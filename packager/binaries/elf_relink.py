"""Does what patchelf does to a library's names and search path, without reading its code."""

import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from packager.binaries.elf_layout import (
    SHT_VERDEF,
    SHT_VERNEED,
    Layout,
    UnusualLayoutError,
    require,
)

_DT_NEEDED, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 1, 14, 15, 29
_SEARCH_TAGS = {_DT_RPATH, _DT_RUNPATH}
# The last five are DT_CONFIG, DT_DEPAUDIT, DT_AUDIT, DT_AUXILIARY and DT_FILTER.
_NAMING_TAGS = {_DT_NEEDED, _DT_SONAME, *_SEARCH_TAGS}
_NAMING_TAGS |= {0x6FFFFEFA, 0x6FFFFEFB, 0x6FFFFEFC, 0x7FFFFFFD, 0x7FFFFFFF}
_WORD = struct.Struct("<L")
# Where an entry has the links to its details and to the next; where a detail has its name and link.
_VERSION_FIELDS = {SHT_VERNEED: (8, 12, 8, 12), SHT_VERDEF: (12, 16, 0, 4)}
_NEEDED_FILE = 4


def relink(path: Path, options: Sequence[str]) -> bool:
    """`options` are patchelf's. False, with nothing written, if they or the file are unusual."""
    with path.open("r+b") as stream:
        try:
            layout = Layout(stream)
            _Names(layout).change(options)
        except (UnusualLayoutError, struct.error):
            return False
        layout.write()
    return True


class _Names:
    """A linker lets strings share their ends, so a new name never takes an old one's place."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._strings = layout, layout.content(layout.strings)
        require(self._strings.endswith(b"\0"))
        self._versions = [
            (section, layout.content(section))
            for section in map(layout.section, _VERSION_FIELDS)
            if section
        ]

    def change(self, options: Sequence[str]) -> None:
        layout, words, replaced = self._layout, iter(options), {}
        old_paths = [value for tag, value in layout.tags if tag in _SEARCH_TAGS]
        for option in words:
            if option == "--set-soname":
                self._set({_DT_SONAME}, _DT_SONAME, next(words))
            elif option == "--set-rpath":
                tag = _DT_RPATH if "--force-rpath" in options else _DT_RUNPATH
                self._set(_SEARCH_TAGS, tag, next(words))
            elif option == "--remove-rpath":
                layout.tags = [each for each in layout.tags if each[0] not in _SEARCH_TAGS]
            elif option == "--remove-needed":
                self._remove_needed(next(words))
            elif option == "--replace-needed":
                old = next(words)
                replaced[old] = next(words)
            else:
                require(option == "--force-rpath")
        self._replace_needed(replaced)
        self._blank(old_paths)
        layout.store(self._strings, self._versions)

    def _set(self, rivals: set[int], tag: int, text: str) -> None:
        others = [each for each in self._layout.tags if each[0] not in rivals]
        self._layout.tags = [(tag, self._place(text)), *others]

    def _remove_needed(self, name: str) -> None:
        # The loader aborts at a version that is asked of a library which is not loaded.
        require(all(self._text(_word(table, at)) != name for table, at in self._needed_files()))
        tags = self._layout.tags
        self._layout.tags = [(t, v) for t, v in tags if t != _DT_NEEDED or self._text(v) != name]

    def _replace_needed(self, replaced: dict[str, str]) -> None:
        def renamed(start: int) -> int:
            name = self._text(start)
            return self._place(replaced[name]) if name in replaced else start

        tags = self._layout.tags
        self._layout.tags = [(t, renamed(v) if t == _DT_NEEDED else v) for t, v in tags]
        for table, at in self._needed_files():
            _WORD.pack_into(table, at, renamed(_word(table, at)))

    def _blank(self, old_paths: Sequence[int]) -> None:
        """They name the builder's folders. What another name shares of one stays."""
        used = self._layout.symbol_names | set(self._version_names())
        used |= {value for tag, value in self._layout.tags if tag in _NAMING_TAGS}
        used |= {_word(table, at) for table, at in self._needed_files()}
        require(all(each < len(self._strings) for each in (*used, *old_paths)))
        for start in old_paths:
            whole = range(self._strings.rfind(0, 0, start) + 1, self._strings.index(0, start))
            end = next((at for at in whole if at in used), whole.stop)
            if end > start:
                self._strings[start:end] = b"X" * (end - start)

    def _needed_files(self) -> Iterator[tuple[bytearray, int]]:
        for section, table in self._versions:
            if section.kind == SHT_VERNEED:
                entries = _chain(table, 0, _VERSION_FIELDS[SHT_VERNEED][1])
                yield from ((table, at + _NEEDED_FILE) for at in entries)

    def _version_names(self) -> Iterator[int]:
        for section, table in self._versions:
            details, following, name, link = _VERSION_FIELDS[section.kind]
            firsts = (at + _word(table, at + details) for at in _chain(table, 0, following))
            inner = (at for first in firsts for at in _chain(table, first, link))
            for count, at in enumerate(inner):
                # Damaged chains can run into each other, and would be walked again and again.
                require(count * _WORD.size < len(table))
                yield _word(table, at + name)

    def _text(self, start: int) -> str:
        require(start < len(self._strings))
        return os.fsdecode(bytes(self._strings[start : self._strings.index(0, start)]))

    def _place(self, text: str) -> int:
        wanted = os.fsencode(text) + b"\0"
        if (start := self._strings.rfind(wanted)) < 0:
            start = len(self._strings)
            self._strings += wanted
        return start


def _word(table: bytearray, at: int) -> int:
    return int(_WORD.unpack_from(table, at)[0])


def _chain(table: bytearray, at: int, link: int) -> Iterator[int]:
    yield at
    while step := _word(table, at + link):
        yield (at := at + step)
