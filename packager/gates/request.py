"""What the gates are asked to prove, and what the build can tell them."""

import threading
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from packager.settings.model import Settings
from packager.settings.places import Places
from packager.wheels.previous import FindPrevious

_locks: dict[Path, AbstractContextManager[object]] = {}


@dataclass(frozen=True)
class Uncompiled:
    """Code of the project's that the build gave up on."""

    name: str
    step: str
    said: tuple[str, ...]
    cure: str = ""


@dataclass(frozen=True)
class BuildEvidence:
    """What only the build saw. It is absent for a finished wheel that has no record."""

    native_cpu_commands: tuple[str, ...] = ()
    """Compile commands that tune for the builder, such as with `-march=native`."""
    unused_own_defines: tuple[str, ...] = ()
    """Set by the variant, and read by no CMake or Meson."""
    unused_project_defines: tuple[str, ...] = ()
    uncompiled: tuple[Uncompiled, ...] = ()
    unoptimised: tuple[str, ...] = ()
    """Sources whose code is in the wheel."""
    compiled_members: int | None = 0
    """How many binaries the compilers were seen to make; None if the record does not say."""
    unlicensed: tuple[str, ...] = ()
    """Folders of vendored code that is in the wheel, and has no licence file."""
    leaks: tuple[tuple[str, str], ...] = ()
    """Members, each with a variable whose secret value an earlier run found in it."""
    host_files: tuple[str, ...] = ()
    """The builder's own headers and libraries, which a portable toolchain was made to read."""


@dataclass(frozen=True)
class Siblings:
    """The project's other variants, which a pure wheel may require."""

    project: str
    names: Collection[str]
    """Of their distributions."""
    folder: Path
    """Where their wheels are delivered."""


@dataclass(frozen=True)
class GateRequest:
    settings: Settings
    """Resolved for the wheel's variant and platform; the defaults when there is no project."""
    work: Path
    """An empty folder for the gates' own files."""
    logs: Path
    """A folder for the gates' logs, which outlives `work`."""
    places: Places | None = None
    """None when there is no project."""
    skip: frozenset[str] = frozenset()
    strict: bool = False
    tiers: tuple[str, ...] = ()
    baseline: Path | None = None
    """A wheel to compare timings with."""
    evidence: BuildEvidence | None = None
    find_previous: FindPrevious | None = None
    """For `compare-with`. It comes from publishing, which gates cannot import."""
    features: Mapping[str, bool] = field(default_factory=dict)
    """What the wheel reported, if it has been run."""
    jobs: Path | None = None
    """The folder of the project's jobs, which the installed wheel must do without."""

    siblings: Siblings | None = None
    root: Path | None = None
    """What `compile.find-links` is relative to, unless that is the source."""
    packed_from: Path | None = None
    """A folder that may hold the wheel's members, and whose files nothing writes to any more."""

    @property
    def folders_lock(self) -> AbstractContextManager[object]:
        """The installed gates may move a job's folders aside, and hold this for the while."""
        return _locks.setdefault(self.places.build if self.places else self.work, threading.RLock())
