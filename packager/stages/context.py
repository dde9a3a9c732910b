"""What every stage is given, and what one that is cached gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from packager.provision.lock import Resolver
from packager.pythons import Python
from packager.settings.model import Settings
from packager.settings.options import BuildOptions
from packager.settings.plan import Job
from packager.stages.source.snapshot import Snapshot
from packager.stages.values import Arrival
from packager.stages.workspace import Workspace
from packager.toolchains.compilers import Toolchain
from packager.wheels.head_start import HeadStart

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    workspace: Workspace
    options: BuildOptions
    snapshot: Snapshot
    """Without the settings files, so that editing a gate's settings recompiles nothing."""
    toolchain: Toolchain
    resolver: Resolver
    threads: Callable[[], int]
    python: Python
    """The one that the wheel is built with."""
    wheel_sha256: str = ""
    """For the gates, as is `tested_on`."""
    tested_on: Python | None = None
    wheel: Path | None = None
    is_only_wheel: bool = False
    """Of its job, so that no other is built in the job's folders while its gates run."""
    features: Mapping[str, bool] = field(default_factory=dict)
    """What the wheel reported, once it has been run."""
    arrival: Arrival | None = None
    """The wheel that is being adopted, in place of one that the backend builds."""
    head_starts: dict[Path, HeadStart] = field(default_factory=dict)
    """By the tree's folder. `early_deflating` begins one, and `pack` ends it."""

    @property
    def job(self) -> Job:
        return self.workspace.job

    @property
    def settings(self) -> Settings:
        return self.job.settings

    def log(self, stage: str) -> Path:
        """For a stage that runs for each wheel."""
        return self.workspace.log(f"{stage}-{self.python}")


@dataclass(frozen=True)
class Made(Generic[T]):
    value: T
    files: Sequence[Path] = ()
    """What to keep of the work folder."""
    outside_inputs: Iterable[str | Path] = ()
    keep: bool = True
