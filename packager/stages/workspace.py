"""A job's work folder. Its paths are stable, so that compilers' caches keep working."""

from dataclasses import dataclass
from pathlib import Path

from packager.settings.places import Places
from packager.settings.plan import Job

# The error that ended a job's last run, for `packager report`.
FAILURE_LOG = "logs/failure.log"


@dataclass(frozen=True)
class Workspace:
    job: Job
    subfolder: str = ""
    """Where the project lies within its git repository."""

    @property
    def root(self) -> Path:
        return self.job.work

    @property
    def checkout(self) -> Path:
        return self.root / "source"

    @property
    def source(self) -> Path:
        return self.checkout / self.subfolder

    @property
    def build(self) -> Path:
        return self.root / "build"

    @property
    def install(self) -> Path:
        return self.root / "install"

    @property
    def backend_build(self) -> Path:
        return self.root / "backend-build"

    @property
    def backend_environment(self) -> Path:
        return self.root / "backend-environment"

    @property
    def backend_wheel(self) -> Path:
        return self.root / "backend-wheel"

    @property
    def observed(self) -> Path:
        return self.root / "observed"

    @property
    def tree(self) -> Path:
        return self.root / "unpacked"

    @property
    def debug(self) -> Path:
        return self.root / "debug"

    @property
    def wheels(self) -> Path:
        return self.root / "wheels"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def log(self, stage: str) -> Path:
        return self.logs / f"{stage}.log"

    def places(self, prefix: Path) -> Places:
        variant, root = self.job.variant.name, self.job.project.root
        return Places(self.source, self.build, self.install, prefix, variant, root)
