"""packager's own compile step: CMake with Ninja, or the project's commands.

The build folder always starts empty, so it cannot remember an old option or a deleted plugin.
ccache, beneath the compilers, is what makes a rebuild quick.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packager.errors import BuildError
from packager.files import empty_folder, everything_in, files_under, remove
from packager.provision.bundled_tools import bundled_tool
from packager.stages.compile.environment import BuildContext, cmake_arguments
from packager.stages.compile.linked_packages import refuse_absent
from packager.stages.compile.needs import uses_install_tree, uses_packages, with_first_python
from packager.stages.compile.python_environment import PythonEnvironment
from packager.stages.compile.steps import Steps
from packager.stages.context import Context, Made
from packager.stages.source.copy import changed_files, deleted_files
from packager.stages.values import Compiled
from packager.toolchains.compilers import Compilers

_CONFIGURING = "CMake"
_INTERMEDIATES = (".ninja", ".ninja_deps", ".ninja_log", "CMakeCache.txt")


def compile_native(given: Context, compilers: Compilers) -> Made[Compiled]:
    context = BuildContext.of(given, compilers)
    workspace = context.workspace
    empty_folder(workspace.build)
    empty_folder(workspace.install)
    remove(workspace.backend_environment)
    steps = _steps(context, workspace.log("compile"))
    for what, command in native_commands(context):
        if what == _CONFIGURING:  # `compile.before` may have written the file
            _check_cmake_folder(context, context.settings.compile.cmake or "")
        steps.run(what, command)
    compiled = replace(steps.summary(), deleted=deleted_files(context.snapshot, workspace))
    return Made(compiled, _products(context), compiled.outside_inputs)


def _steps(context: BuildContext, log: Path) -> Steps:
    if not uses_packages(context.settings):
        return Steps(context, log)
    environment = PythonEnvironment(with_first_python(context), log)
    refuse_absent(context.job, environment.packages())
    steps = Steps(context, log, linking=environment.linking())
    steps.env.setdefault("CMAKE_PREFIX_PATH", str(environment.site))
    return steps


def native_commands(context: BuildContext) -> Iterator[tuple[str, Sequence[str | Path]]]:
    """Each with its name in messages."""
    workspace, places, step = context.workspace, context.places, context.settings.compile
    for command in (*step.before, *step.commands):
        yield f"The command '{command[0]}'", places.expand_all(command)
    if step.cmake is None:
        return
    cmake, build = bundled_tool("cmake"), workspace.build
    defaults = ["-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_INSTALL_PREFIX={workspace.install}"]
    configure = ["-G", "Ninja", *defaults, *cmake_arguments(context)]
    yield _CONFIGURING, [cmake, "-S", places.path(step.cmake), "-B", build, *configure]
    targets = ["--target", *step.targets] if step.targets else []
    yield "The build", [cmake, "--build", build, *targets]
    if step.test:
        options = ["--output-on-failure", "--no-tests=error", "-j", str(context.threads())]
        yield "CTest", [bundled_tool("ctest", "cmake"), "--test-dir", build, *options]
    if uses_install_tree(context.settings):
        yield "CMake's install", [cmake, "--install", build]


def _check_cmake_folder(context: BuildContext, folder: str) -> None:
    if not (context.places.path(folder) / "CMakeLists.txt").is_file():
        raise BuildError(
            f"There is no CMakeLists.txt in '{folder}'.",
            cure="Set compile.cmake to the folder that holds it, relative to the project's root.",
        )


def _products(context: BuildContext) -> list[Path]:
    """What later stages may need: everything but CMake's and Ninja's own files."""
    workspace = context.workspace
    built = [
        workspace.build / name
        for name in files_under(workspace.build)
        if "CMakeFiles/" not in name and not name.endswith(_INTERMEDIATES)
    ]
    return [*built, *everything_in(workspace.install), *changed_files(context.snapshot, workspace)]
