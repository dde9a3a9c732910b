"""The cleared environment that build steps run in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath

from packager import process
from packager.files import empty_folder, files_under, value_sha256
from packager.folders import cache_folder
from packager.settings.places import Places
from packager.stages.compile.linked_packages import Linking
from packager.stages.compile.rust import with_rust
from packager.stages.context import Context
from packager.toolchains.compilers import Compilers
from packager.toolchains.cross_python import CrossBuild
from packager.toolchains.host_files import hide_host_files, named_paths
from packager.toolchains.jobserver import parallel_variables
from packager.toolchains.pass_env import inherited_variables
from packager.toolchains.system_runtime import string_flags
from packager.toolchains.wrappers import Wrapping, wrap_toolchain
from packager.wheels.writer import EARLIEST_TIME

_LEVEL = "-O3"
_NEVER_INCLUDED = {".py", ".pyi", ".md", ".rst", ".txt", ".toml", ".lock", ".yml", ".yaml", ".json"}
_NEVER_INCLUDED |= {".c", ".cc", ".cpp", ".cxx", ".cu", ".cmake", ".whl", ".html", ".png"}


@dataclass(frozen=True, kw_only=True)
class BuildContext(Context):
    compilers: Compilers

    @classmethod
    def of(cls, context: Context, compilers: Compilers) -> "BuildContext":
        return cls(**vars(context), compilers=compilers)

    @property
    def places(self) -> Places:
        return self.workspace.places(self.compilers.prefix)


def cmake_arguments(context: BuildContext) -> list[str]:
    defines = dict(context.compilers.options)
    if build_type := context.settings.compile.build_type:
        defines["CMAKE_BUILD_TYPE"] = build_type
    for name, value in context.settings.define.items():
        switch = "ON" if value else "OFF"
        defines[name] = context.places.expand(value) if isinstance(value, str) else switch
    return [f"-D{name}={value}" for name, value in defines.items()]


def prepare_environment(
    context: BuildContext, cross: CrossBuild, linking: Linking
) -> dict[str, str]:
    """Write the job's compiler wrappers, with their notes cleared, and return the environment."""
    workspace, settings, places = context.workspace, context.settings, context.places
    static = settings.toolchain.cxx_runtime == "static" or context.compilers.links_runtime_in
    wrapping = Wrapping(
        folder=workspace.root / "toolchain",
        observed=empty_folder(workspace.observed),
        path_first=workspace.backend_environment / "bin",
        flags=[
            *_path_hiding_flags(workspace.root),
            *(() if linking.new_strings else _string_flags(context)),
            *linking.flags,
            *cross.flags,
            *places.expand_all(settings.toolchain.flags),
        ],
        link_flags=[*cross.link_flags, *linking.link_flags],
        cxx_link_flags=context.compilers.static_runtime_flags if static else (),
        cmake_arguments=[*cross.cmake_arguments, *cmake_arguments(context)],
        meson_arguments=cross.meson_arguments,
        toolchain_file=places.path(settings.toolchain.file) if settings.toolchain.file else None,
        ccache_namespace=_ccache_namespace(context, linking),
        recompile=context.options.no_cache,
        platform=context.job.platform,
        from_host=settings.toolchain.from_host,
    )
    env = (
        process.clean_environment() | wrap_toolchain(context.compilers, wrapping) | dict(cross.env)
    )
    env |= {
        **linking.variables,
        # Fixed, so that neither the clock nor the commit gets into a binary.
        "SOURCE_DATE_EPOCH": str(EARLIEST_TIME),
        "PYTHONHASHSEED": "0",
        "GIT_CEILING_DIRECTORIES": str(workspace.root),
        "GIT_TERMINAL_PROMPT": "0",
        **parallel_variables(context.threads()),
    }
    chosen = inherited_variables(settings) | {k: places.expand(v) for k, v in settings.env.items()}
    if context.compilers.isolated:
        env |= _hiding_host_files(context, wrapping, chosen)
    for name in ("PATH", "LD_LIBRARY_PATH"):
        if name in chosen and name in env:
            first, _, rest = env[name].partition(":")
            chosen[name] = ":".join(filter(None, [first, chosen[name], rest]))
    if "CMAKE_ARGS" in chosen:
        chosen["CMAKE_ARGS"] += " " + env["CMAKE_ARGS"]
    return with_rust(context, context.compilers, env | chosen | _optimising(context, chosen))


def _hiding_host_files(
    context: BuildContext, wrapping: Wrapping, chosen: Mapping[str, str]
) -> dict[str, str]:
    settings = context.settings
    given = settings.model_dump_json(include={"compile", "define", "config_settings", "toolchain"})
    kept = named_paths([given, *(value for name, value in chosen.items() if name != "PATH")])
    kept += [each for each in settings.toolchain.from_host if each.startswith("/")]
    kept += map(str, (context.workspace.root, cache_folder()))
    environment = context.workspace.backend_environment
    return hide_host_files(environment, context.compilers, wrapping.folder, wrapping.observed, kept)


def _string_flags(context: BuildContext) -> list[str]:
    compilers, snapshot = context.compilers, context.snapshot
    files = chain((snapshot.root / name for name in snapshot.files), compilers.prefix.glob("lib/*"))
    return string_flags(compilers.system_runtime, files) if compilers.system_runtime else []


def _optimising(context: BuildContext, chosen: Mapping[str, str]) -> dict[str, str]:
    """The user's flags take the place of those of setuptools or a Makefile, -O among them."""
    if context.job.variant.diagnostic or context.settings.compile.build_type not in {
        None,
        "Release",
    }:
        return {}
    return {"PACKAGER_OPTIMISE": _LEVEL} | {
        name: f"{_LEVEL} {flags}".strip()
        for name, flags in chosen.items()
        if name in {"CFLAGS", "CXXFLAGS", "FFLAGS", "FCFLAGS"} and not re.search(r"(^|\s)-O", flags)
    }


def _path_hiding_flags(work: Path) -> list[str]:
    # The later flag wins, and a read-only project's work folder lies inside the cache.
    return [f"-ffile-prefix-map={cache_folder()}=/cache", f"-ffile-prefix-map={work}=/work"]


def _ccache_namespace(context: BuildContext, linking: Linking) -> str:
    """ccache does not notice a new header that hides an old one, so the headers' names count."""
    headers = [n for n in context.snapshot.files if PurePosixPath(n).suffix not in _NEVER_INCLUDED]
    if context.compilers.packages_prefix:
        headers += files_under(context.compilers.prefix / "include")
    # A device compiler's launcher cannot see the flags inside the host compiler's wrapper.
    hidden = (*context.settings.toolchain.flags, *linking.flags)
    flags = hidden if context.compilers.cxx_variables else ()
    return value_sha256([context.toolchain.digest, headers, flags])[:32]
