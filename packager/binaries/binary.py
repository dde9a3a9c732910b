"""What every library and program has, whatever its format."""

import itertools
import mmap
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from packager.binaries.fast_find import find
from packager.errors import FormatError

MODULE_HOOK = "PyModExport"
"""From 3.15 on, Python looks for this before PyInit."""

_PYTHON_SYMBOL = re.compile(r"_?Py(?!Init|ModExport)[A-Z_]\w*", re.ASCII)
PYTHON_LIBRARY = re.compile(r"(?:lib)?python3\.?(\d+t?)?t?(?:_d|m)?\.(?:dll|dylib|so[.\d]*)")
_NOT_PADDING = re.compile(rb"[^\0]")
_WINDOW = 16 << 20


class Import(NamedTuple):
    """A symbol that something else must supply."""

    name: str
    version: str | None = None
    library: str | None = None
    weak: bool = False


@dataclass(frozen=True, kw_only=True)
class Binary(ABC):
    FORMAT: ClassVar[str]
    DESCRIPTION: ClassVar[str]
    KNOWN_BY_NAME: ClassVar[bool] = True
    """A loaded library serves everyone who asks for its name, wherever they would have looked."""
    NAMES_EACH_SOURCE: ClassVar[bool] = False
    """Each import says from which library it must come."""

    path: Path
    cpus: tuple[str, ...]
    """Under their Linux names. None for a file that suits any processor."""
    soname: str | None
    """The name by which others ask for it, without a folder."""
    needed: tuple[str, ...]
    search_paths: tuple[str, ...] = ()
    outside_search_paths: tuple[str, ...] = ()
    """Those that depend on the machine, and not on where the file lies."""
    executable_stack: str = ""
    """How it asks for one, if it does."""
    loadable: bool = True
    """A library or a program, as opposed to an object file."""

    @abstractmethod
    def imports(self) -> list[Import]: ...

    @abstractmethod
    def exports(self) -> list[str]: ...

    def exports_among(self, names: Collection[str]) -> set[str]:
        return set(names).intersection(self.exports())

    def python_imports(self) -> list[str]:
        """Those that look like Python's, and without which it does not load."""
        required = (each.name for each in self.imports() if not each.weak)
        return list(filter(_PYTHON_SYMBOL.fullmatch, required))

    def image_size(self) -> int:
        """Where the last thing ends that the headers describe."""
        return self.path.stat().st_size

    def appended_size(self) -> int:
        """How many bytes follow that, unless they are only padding."""
        end = self.image_size()
        with mapped(self.path) as data:
            return len(data) - end if 0 < end < len(data) and _NOT_PADDING.search(data, end) else 0

    def firm_exports(self) -> list[str]:
        """Without those that a compiler emits or not as it likes, such as inline functions."""
        return [name for name in self.exports() if not name.startswith(("_Z", "?"))]

    def uses_python(self) -> bool:
        return bool(self.python_imports())

    def module_hooks(self) -> list[str]:
        """The functions through which Python imports it under its file's name, if any."""
        name = self.path.name.partition(".")[0]
        name = self.path.parent.name if name == "__init__" else name
        coded = f"_{name}" if name.isascii() else f"U_{name.encode('punycode').decode()}"
        hooks = [f"{hook}{coded.replace('-', '_')}" for hook in (MODULE_HOOK, "PyInit")]
        return sorted(self.exports_among(hooks))

    @property
    def python_library(self) -> str | None:
        """The interpreter's own, if it links that."""
        return next(filter(PYTHON_LIBRARY.fullmatch, sorted(self.needed, key=len)[::-1]), None)

    @property
    def linked_python(self) -> str | None:
        """Such as 3.12, if only that version has its `python_library`."""
        match = PYTHON_LIBRARY.fullmatch(self.python_library or "")
        return f"3.{match[1]}" if match and match[1] else None


@contextmanager
def mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def give_up_pages(data: mmap.mmap, start: int, end: int) -> None:
    """Call it after each step through a file. What was read counts as the process's memory."""
    if len(data) > _WINDOW and start // _WINDOW != end // _WINDOW and hasattr(data, "madvise"):
        data.madvise(mmap.MADV_DONTNEED)


def occurrences(data: mmap.mmap, text: bytes, most: int | None = None) -> Iterator[int]:
    def every() -> Iterator[int]:
        for start in range(0, len(data), _WINDOW):
            at, end = start - 1, start + _WINDOW
            while (at := find(data, text, at + 1, end + len(text) - 1)) >= 0:
                yield at
            give_up_pages(data, start, end)

    return itertools.islice(every(), most)


def holds_bytes(path: Path, text: bytes) -> bool:
    with mapped(path) as data:
        return next(occurrences(data, text), None) is not None


@contextmanager
def reading(path: Path, kind: type[Binary]) -> Iterator[None]:
    """However a reader fails on a damaged file, the result is FormatError."""
    try:
        yield
    except Exception as error:
        raise FormatError(
            f"{path.name} starts like {kind.DESCRIPTION}, but is damaged.",
            evidence=str(error) or type(error).__name__,
            cure="Build it again.",
        ) from error
