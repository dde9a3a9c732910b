"""How a run differs from what the settings alone would do."""

from dataclasses import dataclass
from pathlib import Path

from packager import process
from packager.wheels.previous import FindPrevious


@dataclass(frozen=True)
class BuildOptions:
    nightly: bool = False
    build_tag: str = ""
    tiers: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    strict: bool = False
    baseline: Path | None = None
    out: Path | None = None
    jobs: int | None = None
    no_cache: bool = False
    no_compile: bool = False
    fail_fast: bool = False
    adopting: tuple[Path, ...] = ()
    """The wheels that are being adopted, or their folders. They are no part of the source."""
    find_previous: FindPrevious | None = None

    @property
    def processors(self) -> int:
        """For all jobs together."""
        return self.jobs or process.processors()
