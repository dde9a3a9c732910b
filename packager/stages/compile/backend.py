"""Runs the project's own PEP 517 backend, through `build`, in the job's copy of the source."""

import json
import re
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from packager import events
from packager.errors import BuildError
from packager.files import empty_folder, everything_in, remove, write_atomically
from packager.folders import own_file
from packager.platforms import host_system
from packager.process import StoppedError
from packager.settings.pyproject import pyproject_table
from packager.stages.compile.backend_settings import config_settings, hook_variables
from packager.stages.compile.environment import BuildContext
from packager.stages.compile.last_step import Command, note_step
from packager.stages.compile.linked_packages import refuse_absent
from packager.stages.compile.needs import built_license_patterns, uses_packages
from packager.stages.compile.python_environment import PythonEnvironment
from packager.stages.compile.requirements import backend_pins, build_system
from packager.stages.compile.steps import Steps
from packager.stages.compile.target_numpy import adapt_numpy
from packager.stages.context import Context, Made
from packager.stages.early_deflating import deflate_ready_libraries
from packager.stages.library_patterns import layout_matches
from packager.stages.source.copy import changed_files
from packager.stages.values import Compiled
from packager.stages.warming import warming_up
from packager.stages.workspace import LAST_STEP
from packager.toolchains.compilers import Compilers
from packager.toolchains.cross_python import CrossBuild, prepare_cross_build, was_told
from packager.wheels.license_catalogue import is_license_name

if TYPE_CHECKING:
    from build import ProjectBuilder

_LEGACY_BACKEND = "setuptools.build_meta:__legacy__"

_Runner = Callable[..., None]


class _NeedsMoreError(BuildError):
    """The backend named more requirements, and so did not build."""


def build_with_backend(given: Context, compilers: Compilers) -> Made[Compiled]:
    context = BuildContext.of(given, compilers)
    folders = (context.workspace.build, context.workspace.install)
    before = set(everything_in(*folders))
    deflate_ready_libraries(given, compilers.prefix)
    compiled = _build(context)
    added = [path for path in everything_in(*folders) if path not in before]
    return Made(compiled, _products(context, compiled, added), compiled.outside_inputs)


def _build(context: BuildContext) -> Compiled:
    """A project may build for another system only so long as it takes that for this one."""
    workspace, platform = context.workspace, context.job.platform
    # Only a wheel that is then run can show that this did no harm.
    if not platform.machine or platform.system.name == host_system().name:
        return Backend(context).build_wheel()
    before = set(everything_in(workspace.source))
    try:
        return Backend(context).build_wheel()
    except BuildError as first:
        if isinstance(first, StoppedError) or not was_told(workspace.backend_environment):
            raise
        for path in set(everything_in(workspace.source)) - before:
            remove(path)
        first_step = (workspace.root / LAST_STEP).read_bytes()
        try:
            compiled = Backend(context, tell=False).build_wheel()
        except BuildError as second:
            if isinstance(second, StoppedError):
                raise
            write_atomically(workspace.root / LAST_STEP, first_step)  # to go with its error
            raise first from None
        events.warn(
            f"{context.job.name}: the build failed when the project was told that it is on "
            f"{platform.system.name}, so it was built as it would be on this machine. "
            f"It had said: {next(iter(first.evidence), first.fact)}"
        )
        return compiled


class Backend:
    """The backend, ready in an environment of its own for one Python."""

    def __init__(self, context: BuildContext, *, tell: bool = True) -> None:
        """With `tell`, the project's own code gets the target's answers in a cross build."""
        workspace, toolchain, python = context.workspace, context.toolchain, context.python
        self._context = context
        environment = workspace.backend_environment
        self._log = log = context.log("backend")
        # `compile.before` may have changed it.
        table = pyproject_table(workspace.source / context.settings.package, "build-system")
        self._table = table
        self._name, self._declared = build_system(workspace.job, table)
        self._environment = PythonEnvironment(context, log, self._declared)
        self._adapt_numpy(self._declared)
        cross = CrossBuild()
        if context.compilers.cross:
            platform, compilers = workspace.job.platform, context.compilers
            target = toolchain.target_python(python, compilers)
            told = workspace.source if tell else None
            cross = prepare_cross_build(platform, compilers, python, target, environment, told)
        self._steps = Steps(context, log, cross, self._environment.linking())
        empty_folder(workspace.backend_build)

    def _adapt_numpy(self, declared: Sequence[str]) -> None:
        context = self._context
        if context.compilers.cross and (self._environment.site / "numpy").is_dir():
            adapt_numpy(context, self._environment, backend_pins(context, declared), self._log)

    def install_requirements(self, kind: Literal["wheel", "sdist"]) -> None:
        """Those that the backend names only when it is asked."""
        try:
            with self.builder() as builder:
                more = builder.get_requires_for_build(kind, self.config_settings)
        except BuildError as error:
            if "No module named" in str(error):
                refuse_absent(self._context.job, self._environment.packages())
            raise
        self._add_requirements(more)

    def _add_requirements(self, more: Collection[str]) -> None:
        if more:
            self._environment.extend(declared := [*self._declared, *sorted(more)])
            self._adapt_numpy(declared)
        if self._context.settings.links_to:
            refuse_absent(self._context.job, self._environment.packages())
            if more:
                self._steps = replace(self._steps, linking=self._environment.linking())

    def build_wheel(self) -> Compiled:
        folder = empty_folder(self._context.workspace.backend_wheel)
        with warming_up(self._context):
            if self._can_ask_first():
                wheel = self._ask_and_build(folder)
            else:
                self.install_requirements("wheel")
                wheel = self._call_build(folder)
        if not wheel.is_file():
            raise BuildError(f"The backend reported {wheel.name}, and did not write it.")
        self._environment.keep_bytecode()
        return replace(self._steps.summary(wheel.name), packages=self._environment.packages())

    def _can_ask_first(self) -> bool:
        """setuptools takes longer to import than to answer, and importing it changes nothing."""
        is_setuptools = self._import_name in {"setuptools.build_meta", _LEGACY_BACKEND}
        own_code = self._table.get("backend-path")
        return is_setuptools and not own_code and not self._context.settings.links_to

    def _ask_and_build(self, folder: Path) -> Path:
        """Both hooks in one program, unless the first names more requirements."""
        asking = {"backend": self._import_name, "settings": self.config_settings}
        # Not in a variable or the work folder: the settings may hold a secret.
        with tempfile.TemporaryDirectory(prefix="packager-") as talk:
            Path(talk, "question").write_text(json.dumps(asking), encoding="utf-8")
            answer = Path(talk, "answer")

            def run_hook(cmd: Sequence[str], cwd: str, extra_environ: Mapping[str, str]) -> None:
                self._run_hook(cmd, cwd, extra_environ, [f"--ask-first={talk}"])
                if answer.exists():
                    raise _NeedsMoreError("The backend needs more requirements.")

            try:
                return self._call_build(folder, run_hook)
            except _NeedsMoreError:
                self._add_requirements(json.loads(answer.read_bytes()))
        return self._call_build(folder)

    def _call_build(self, folder: Path, run_hook: _Runner | None = None) -> Path:
        with self.builder(run_hook) as builder:
            return Path(builder.build("wheel", folder, self.config_settings))

    @property
    def _import_name(self) -> str:
        return str(self._table.get("build-backend", _LEGACY_BACKEND))

    @contextmanager
    def builder(self, run_hook: _Runner | None = None) -> Iterator["ProjectBuilder"]:
        import build
        from pyproject_hooks import BuildBackendWarning

        # Otherwise the backend's own warnings are raised again here, in the middle of the progress.
        warnings.filterwarnings("ignore", category=BuildBackendWarning)
        folder = self._context.workspace.source / self._context.settings.package
        try:
            yield build.ProjectBuilder(
                folder, str(self._environment.python), run_hook or self._run_hook
            )
        except build.BuildBackendException as error:
            if isinstance(error.exception, BuildError):
                raise error.exception from None
            details = str(getattr(error.exception, "traceback", error.exception)).splitlines()
            raise BuildError(
                f"The backend could not be used: {error}",
                evidence=[*details[-5:], f"Log: {self._steps.log}"],
                cure="In [build-system] of pyproject.toml, check build-backend, and that "
                "`requires` has the package which holds it.",
            ) from None
        except build.BuildException as error:
            raise BuildError(f"The Python project cannot be built: {error}") from None

    @property
    def config_settings(self) -> dict[str, str | list[str]]:
        return config_settings(self._name, self._steps)

    def _run_hook(
        self,
        cmd: Sequence[str],
        cwd: str | None = None,
        extra_environ: Mapping[str, str] | None = None,
        options: Sequence[str] = (),
    ) -> None:
        command = [cmd[0], str(own_file("guests/hook_runner.py")), *cmd[1:], *options]
        env = hook_variables(self._steps) | dict(extra_environ or {})
        self._steps.run("The backend", command, Path(cwd or "."), env, self._by_hand(cmd[2]))

    def note_commands(self, earlier: Sequence[Command]) -> None:
        """For a shell in which nothing has run yet. `earlier` are those of the compile step."""
        context = self._context
        workspace, env = context.workspace, self._steps.env | hook_variables(self._steps)
        if uses_packages(context.settings):
            env.setdefault("CMAKE_PREFIX_PATH", str(self._environment.site))
        empty_folder(workspace.backend_wheel)
        own = Command(self._by_hand("build_wheel"), workspace.source / context.settings.package)
        note_step(context, env, [*earlier, own])

    def _by_hand(self, hook: str) -> list[str | Path]:
        """`build` gives a hook its arguments in a folder that is gone afterwards."""
        command: list[str | Path] = [self._environment.python, own_file("guests/call_backend.py")]
        command += [self._import_name, hook]
        if not hook.startswith("get_requires"):
            command.append(self._context.workspace.backend_wheel)
        command += [f"--path={each}" for each in self._table.get("backend-path", ())]
        for key, value in self.config_settings.items():
            command += [
                f"-C{key}={each}" for each in ([value] if isinstance(value, str) else value)
            ]
        return command


def _products(context: BuildContext, compiled: Compiled, added: list[Path]) -> list[Path]:
    """The wheel, and what the backend left behind that a later stage may still want.

    `added` is what it wrote into `{build}` and `{install}`.
    """
    workspace, places, platform = context.workspace, context.places, context.workspace.job.platform
    left = [*added, *changed_files(context.snapshot, workspace)]
    left += everything_in(workspace.backend_build)
    patterns = [each for group in context.settings.layout.files.values() for each in group]
    laid_out = {path for each in patterns for path in layout_matches(each, places, platform)}
    laid_out |= {path for each in built_license_patterns(context) for path in places.glob(each)}
    kept = [
        path
        for path in left
        if re.search(r"\.(so(\.\d+)*|dll|dylib)$", path.name)
        or is_license_name(path.name)
        or is_license_name(path.parent.name)
        or not laid_out.isdisjoint([path, *path.parents])
    ]
    return [workspace.backend_wheel / compiled.wheel, *kept]
