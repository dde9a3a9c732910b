"""Runs build commands, and sums up what they did."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from packager import process
from packager.files import empty_folder
from packager.provision.bundled_tools import bundled_tool
from packager.stages.compile.diagnosis import build_failure, read_defines
from packager.stages.compile.environment import BuildContext, prepare_environment
from packager.stages.compile.fortran_errors import with_fortran_cure
from packager.stages.compile.hidden import note_hidden_files, with_hidden_cure
from packager.stages.compile.last_step import Command, note_step
from packager.stages.compile.linked_packages import Linking
from packager.stages.compile.lost_code import uncompiled
from packager.stages.compile.rust import with_crates
from packager.stages.compile.rust_errors import lost_extensions, rust_failure
from packager.stages.compile.watching import watching
from packager.stages.values import Compiled
from packager.toolchains import jobserver
from packager.toolchains.calls import Call, read_calls
from packager.toolchains.configuring import files_read
from packager.toolchains.cross_python import CrossBuild
from packager.toolchains.host_files import host_files_read
from packager.toolchains.observations import outside_inputs, products
from packager.toolchains.pass_env import inherited_variables

_SHOWN_COMMANDS = 5
_COMPILERS = ("cc", "gcc", "c++", "g++")
_CXX_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".C", ".mm")
_C_SUFFIXES = (".c", ".S", ".s", ".m")


@dataclass
class Steps:
    context: BuildContext
    log: Path
    cross: CrossBuild = field(default_factory=CrossBuild)
    linking: Linking = field(default_factory=Linking)
    env: dict[str, str] = field(init=False)
    _may_grow: bool = field(init=False)
    _output: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._may_grow = self.context.threads() < self.context.options.processors
        self.env = prepare_environment(self.context, self.cross, self.linking)

    @property
    def has_jobserver(self) -> bool:
        """Where other jobs may end meanwhile, and the settings leave parallelism to packager."""
        settings, tools = self.context.settings, self.context.workspace.root / "toolchain/tools"
        chosen = {*settings.env, *inherited_variables(settings)}
        is_free = self._may_grow and chosen.isdisjoint(jobserver.parallel_variables(1))
        return is_free and self.context.compilers.isolated and jobserver.can_serve(self.env, tools)

    @contextmanager
    def _served(
        self, command: Sequence[str | Path], env: dict[str, str]
    ) -> Iterator[dict[str, str]]:
        if not self.has_jobserver:
            yield env
            return
        with jobserver.serving(self.context.threads) as variables:
            served = env | variables
            if command[0] == bundled_tool("cmake"):  # as its script would
                del served[jobserver.LEVEL]
            yield served

    def run(
        self,
        what: str,
        command: Sequence[str | Path],
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        by_hand: Sequence[str | Path] = (),
    ) -> None:
        """`by_hand` does the same, for a command that a user could not run again."""
        workspace = self.context.workspace
        whole, cwd = self.env | dict(env or {}), cwd or workspace.source
        note = partial(note_step, self.context, whole, [Command(by_hand or command, cwd)], what)
        note("was interrupted")  # It stays only if packager does not get any further.
        with (
            watching(self.context, self.log, by_hand or command, len(self._output)) as watch,
            self._served(command, whole) as served,
        ):
            finished = process.run(command, env=served, cwd=cwd, log=self.log)
            if finished.ok:
                watch.remember()
        self._output.append(finished.output)
        if not finished.ok:
            calls = read_calls(workspace.observed / "calls")
            own = [each.said[0] for each in uncompiled(calls, "", workspace) if each.said]
            is_compiler = command[0] in _COMPILERS
            note(
                finished.ending, None if is_compiler else _failed_call(calls, own, workspace.source)
            )
            versions = self.context.toolchain.versions
            error = build_failure(what, finished, self.log, workspace, own, versions)
            error = with_fortran_cure(error, finished.output, self.context)
            error = with_hidden_cure(error, finished.output, self.context, whole["PATH"])
            raise rust_failure(error, finished.output, self.log, self.context) or error
        note()

    def summary(self, wheel: str = "") -> Compiled:
        context, output = self.context, "".join(self._output)
        workspace, compilers = context.workspace, context.compilers
        calls = read_calls(workspace.observed / "calls")
        tuned = [" ".join(c.arguments) for c in calls if c.tunes_for_builder and not c.failed]
        configured = files_read(workspace.observed, workspace.backend_build)
        inputs = outside_inputs(calls, configured, workspace.root, compilers)
        of_host = host_files_read(calls, compilers, (workspace.root, context.job.project.root))
        note_hidden_files(context)
        compiled = Compiled(
            native_cpu_commands=tuple(tuned[:_SHOWN_COMMANDS]),
            products=products(calls, workspace.root, compilers),
            uncompiled=(
                *uncompiled(calls, output, workspace),
                *lost_extensions(output, self.log, context),
            ),
            outside_inputs=tuple(sorted({*inputs, *of_host})),
            host_files=tuple(of_host),
            defines_read=read_defines(output, context.settings.define),
            wheel=wheel,
            git_state=context.snapshot.git_state if (workspace.observed / "git").exists() else "",
        )
        empty_folder(workspace.observed / "calls")  # it holds a copy of all that was linked
        return with_crates(compiled, context, compilers)


def _failed_call(calls: Sequence[Call], errors: Sequence[str], source: Path) -> Command | None:
    """The call of the C or C++ compiler that gave one of these errors."""
    for call in (each for each in calls if each.failed):
        said = call.said.replace(f"{source}/", "")
        # A link has the language of what was compiled for it.
        names = [name for each in (calls if call.links else [call]) for name in each.sources]
        is_known = names and all(name.endswith((*_C_SUFFIXES, *_CXX_SUFFIXES)) for name in names)
        if is_known and any(error in said for error in errors):
            compiler = "c++" if any(name.endswith(_CXX_SUFFIXES) for name in names) else "cc"
            # The compiler's script adds these again.
            given = [each for each in call.arguments if not each.startswith("-ffile-prefix-map=")]
            return Command([compiler, *given], Path(call.folder))
    return None
