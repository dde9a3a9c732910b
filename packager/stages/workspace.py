"""A job's work folder. Its paths are stable, so that compilers' caches keep working."""

from pathlib import Path

from packager.settings.places import Places
from packager.settings.plan import Job

# The error that ended a job's last run, for `packager report`.
FAILURE_LOG = "logs/failure.log"
# The command that ran last in the folder as it now is, for `packager shell`.
LAST_STEP = "last-step.json"


class Workspace:
    def __init__(self, job: Job, subfolder: str = "") -> None:
        """`subfolder` is where the project lies within its git repository."""
        self.job, self.subfolder, self.root = job, subfolder, job.work
        self.checkout = self.root / "source"
        self.source = self.checkout / subfolder
        self.build = self.root / "build"
        self.install = self.root / "install"
        self.prefix = self.root / "prefix"
        self.dependencies = self.root / "dependencies"
        self.failed_dependency = self.root / "failed-dependency"
        self.backend_build = self.root / "backend-build"
        self.backend_environment = self.root / "backend-environment"
        self.backend_wheel = self.root / "backend-wheel"
        self.observed = self.root / "observed"
        self.tree = self.root / "unpacked"
        self.debug = self.root / "debug"
        self.wheels = self.root / "wheels"
        self.gates = self.root / "gates"
        self.logs = self.root / "logs"

    def log(self, stage: str) -> Path:
        return self.logs / f"{stage}.log"

    def installed_by(self, dependency: str) -> Path:
        return self.dependencies / dependency / "installed"

    def licenses_of(self, dependency: str) -> Path:
        return self.dependencies / dependency / "licenses"

    def places(self, prefix: Path) -> Places:
        variant, root = self.job.variant.name, self.job.project.root
        return Places(self.source, self.build, self.install, prefix, variant, root)
