"""Asks the backend about the project, in work folders apart from those of the wheels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TypeVar

from packaging.metadata import parse_email

from packager.cache.entries import Key
from packager.errors import BuildError
from packager.files import empty_folder
from packager.pipeline import job as stages
from packager.pipeline.fleet import run_jobs
from packager.pipeline.options import BuildOptions, BuiltWheel
from packager.pipeline.runner import Made, Runner
from packager.settings.layers import Problems, read_toml
from packager.settings.plan import Job
from packager.stages.compile.backend import Backend
from packager.stages.compile.native import has_native_step

T = TypeVar("T")


@dataclass(frozen=True)
class _Errand(Job):
    errand: str = ""

    @property
    def name(self) -> str:
        return self.errand


def run_errand(name: str, job: Job, options: BuildOptions, work: Callable[[Runner], T]) -> T:
    """Work with a job's toolchain and settings, leaving its own folder and logs alone."""
    outcome: list[T] = []

    def attempt(run: Runner) -> Iterator[BuiltWheel]:
        outcome.append(work(run))
        yield from ()

    errand = _Errand(**{each.name: getattr(job, each.name) for each in fields(Job)}, errand=name)
    (result,) = run_jobs([errand], options, attempt)
    if result.error:
        raise result.error
    return outcome[0]


def project_identity(job: Job, options: BuildOptions) -> tuple[str, str]:
    """The backend's name and version. Where pyproject.toml states both, it is not asked."""
    pyproject = job.project.root / job.settings.package / "pyproject.toml"
    table = read_toml(pyproject, "", Problems()).get("project")
    untouched = not job.settings.source.patches and not job.settings.compile.before
    if untouched and isinstance(table, dict) and {"name", "version"} <= table.keys():
        return str(table["name"]), str(table["version"])
    return name_and_version_in(run_errand("version", job, options, backend_metadata))


def name_and_version_in(metadata: str) -> tuple[str, str]:
    stated = parse_email(metadata)[0]
    if not stated.get("name") or not stated.get("version"):
        raise BuildError("The backend gives no name or no version.", cure="Give the project both.")
    return stated["name"], stated["version"]


def backend_metadata(run: Runner) -> str:
    """The METADATA that a wheel would get from the backend."""
    python, settings = run.job.pythons[0], run.job.settings

    def ask() -> Made[str]:
        context = run.context()
        with run.stage("backend"):
            backend = Backend(context, run.toolchain, run.resolver, python)
            backend.install_requirements("wheel")
            folder = empty_folder(run.workspace.backend_wheel)
            with backend.builder() as builder:
                prepared = builder.prepare("wheel", folder, backend.config_settings)
                dist_info = Path(prepared or builder.metadata_path(folder))
        return Made((dist_info / "METADATA").read_text(encoding="utf-8", errors="replace"))

    def make() -> Made[str]:
        run.start_clean()
        if not settings.compile.before:
            try:
                return ask()
            except BuildError:
                # Some setup.py files answer nothing until the library has been built.
                if not has_native_step(settings):
                    raise
        stages.native(run)
        return ask()

    return run.cached(Key("version", run.keys.backend(python).parts), str, make)
