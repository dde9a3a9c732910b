"""What a backend is told: its config settings, and the variables that some backends read."""

from packager.stages.compile.environment import BuildContext
from packager.stages.compile.rust import maturin_settings, meson_arguments
from packager.stages.compile.steps import Steps

_MESON_BUILD_TYPES = {
    "Release": "release",
    "Debug": "debug",
    "RelWithDebInfo": "debugoptimized",
    "MinSizeRel": "minsize",
}


def config_settings(backend: str, steps: Steps) -> dict[str, str | list[str]]:
    context = steps.context
    chosen = {k: context.places.expand_all(v) for k, v in context.settings.config_settings.items()}
    chosen |= maturin_settings(context, chosen)
    if backend == "mesonpy":
        options = [*steps.cross.meson_arguments, *_meson_options(context)]
        options += meson_arguments(context, context.compilers)
        chosen["setup-args"] = [*options, *chosen.get("setup-args", [])]
        limit = [] if steps.has_jobserver else [f"-j{context.threads()}"]
        chosen["compile-args"] = [*limit, *chosen.get("compile-args", [])]
        chosen.setdefault("build-dir", [str(context.workspace.backend_build)])
    return {
        key: values[0] if len(values) == 1 else values for key, values in chosen.items() if values
    }


def hook_variables(steps: Steps) -> dict[str, str]:
    context = steps.context
    env = {
        "VIRTUAL_ENV": str(context.workspace.backend_environment),
        # A folder with a new name each time would defeat ccache.
        "SKBUILD_BUILD_DIR": str(context.workspace.backend_build),
        # packager strips, and keeps the symbols.
        "SKBUILD_INSTALL_STRIP": "false",
    }
    if build_type := context.settings.compile.build_type:
        env["SKBUILD_CMAKE_BUILD_TYPE"] = build_type
    return {name: value for name, value in env.items() if name not in steps.env}


def _meson_options(context: BuildContext) -> list[str]:
    options = {
        name: context.places.expand(value) if isinstance(value, str) else str(value).lower()
        for name, value in context.settings.define.items()
    }
    if build_type := context.settings.compile.build_type:
        options.setdefault("buildtype", _MESON_BUILD_TYPES.get(build_type, build_type))
    return [f"-D{name}={value}" for name, value in options.items()]
