"""What every kind of toolchain provides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from packager.toolchains.conda import Prefix

BINUTILS = ("ar", "as", "ld", "nm", "objcopy", "objdump", "ranlib", "readelf", "strip")


@dataclass(frozen=True)
class Kit:
    """Installed compilers, and where they look."""

    cc: tuple[str, ...]
    cxx: tuple[str, ...]
    binutils: Mapping[str, Path]
    prefix: Path
    """The native dependencies: what `{prefix}` expands to."""
    path: tuple[str, ...]
    library_folders: tuple[Path, ...]
    """Where libraries are grafted from."""
    isolated: bool
    """The host's headers and libraries are kept out."""
    link_flags: tuple[str, ...] = ()
    runtime_libraries: tuple[Path, ...] = ()
    """What a program built here needs in order to run during the build."""
    ccache: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    define: Mapping[str, str] = field(default_factory=dict)
    """For CMake only."""


class Toolchain(Protocol):
    """A toolchain that has been chosen exactly, and perhaps not yet installed."""

    @property
    def digest(self) -> str: ...

    @property
    def versions(self) -> Mapping[str, str]:
        """For the record."""

    @property
    def prefixes(self) -> tuple[Prefix, ...]: ...

    @property
    def watched(self) -> tuple[Path, ...]:
        """Outside files whose change makes earlier results stale."""

    def install(self) -> Kit: ...

    def python_identity(self, version: str) -> str: ...

    def python(self, version: str) -> Path: ...
