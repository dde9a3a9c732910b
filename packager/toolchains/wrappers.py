"""Makes a toolchain reach whatever compiler CMake, Meson, setuptools or make calls.

Flags live inside `cc` and `c++` scripts on PATH: an absolute CC with a space breaks setuptools,
and CXXFLAGS would replace its own flags.
"""

import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packager import process
from packager.files import empty_folder
from packager.folders import cache_folder
from packager.platforms import Platform
from packager.provision.bundled_tools import bundled_tool
from packager.provision.interpreters import local_python
from packager.pythons import Python
from packager.toolchains.compiler_script import HOST_FOLDERS, compiler_script
from packager.toolchains.compilers import Compilers
from packager.toolchains.configuring import BUILD_FOLDERS
from packager.toolchains.fortran.signs import PROGRAMS as FORTRAN_NAMES
from packager.toolchains.host_path import link_host_programs
from packager.toolchains.jobserver import BEFORE_CMAKE_BUILDS, make_script, ninja_script
from packager.toolchains.usual_programs import usual_links, usual_scripts

FAILED_LOOKUPS = "pkg-config-failures"

# For backends that run `cmake` themselves and know nothing of CMAKE_ARGS.
_CMAKE = """#!/bin/sh
real=$(PATH={path} command -v cmake) first=
for argument; do
  case $argument in
    --build) {before_building}
      exec "$real" "$@" ;;
    --install|--version|--help*|--open|--find-package|-E|-P) exec "$real" "$@" ;;
    # Given two, CMake fails in each try_compile. The host is kept out all the same.
    -DCMAKE_TOOLCHAIN_FILE*|CMAKE_TOOLCHAIN_FILE*|--toolchain*)
      unset CMAKE_TOOLCHAIN_FILE; first=-DCMAKE_PROJECT_INCLUDE_BEFORE={searching} ;;
  esac
done
exec "$real" ${{first:+"$first"}} "$@" {defines}
"""
# f2py and some setup scripts run Meson themselves, and do not know that the build is a cross one.
_MESON = """#!/bin/sh
case " $* " in
  *" --cross-file"*) ;;
  " setup "*) shift; set -- setup {options} "$@" ;;
esac
exec {meson} "$@"
"""
_GIT = """#!/bin/sh
[ "$1" = --version ] || : > {mark}
exec {git} "$@"
"""
# Scripts seldom show what it said, and that tells which package they lack.
_PKG_CONFIG = """#!/bin/sh
{real} "$@" && exit
status=$?
printf '%s\\n' "$*" >> {note}
exit $status
"""
# Builds that find ccache put it before the compiler. Outside the scripts, it would hide calls from
# them, keep their own ccache idle, and not see the flags in them.
_CCACHE = """#!/bin/sh
case ${{1:--}} in -*) exec {launcher} "$@" ;; esac
while case $1 in */*) false ;; *=*) shift ;; *) false ;; esac; do :; done
exec "$@"
"""
# CMake puts it before this machine's Python too. Bytes 18 and 19 of an ELF file name its machine.
_EMULATOR = """#!/bin/sh
machine() {{ od -An -j18 -N2 -tx1 "$1" 2>/dev/null; }}
[ "$(machine "$1")" != "$(machine /bin/sh)" ] || head -c 2048 "$1" | grep -qa /ld-musl- ||
  exec "$@"
exec {emulator} "$@"
"""


@dataclass(frozen=True)
class Wrapping:
    """What one job adds to its compilers."""

    folder: Path
    """Emptied, then filled with the scripts and links."""
    observed: Path
    path_first: Path
    """Programs that come before all but the wrappers: the backend's own requirements."""
    flags: Sequence[str]
    link_flags: Sequence[str]
    cxx_link_flags: Sequence[str]
    cmake_arguments: Sequence[str]
    meson_arguments: Sequence[str]
    toolchain_file: Path | None
    ccache_namespace: str
    recompile: bool
    platform: Platform
    from_host: Sequence[str]


def wrap_toolchain(compilers: Compilers, wrapping: Wrapping) -> dict[str, str]:
    """Write the scripts, and return the environment that leads builds to them."""
    folder = empty_folder(wrapping.folder)
    tools = {name: bundled_tool(name) for name in ("cmake", "ninja", "patchelf")}
    tools["ctest"] = bundled_tool("ctest", "cmake")
    tools |= dict.fromkeys(("python", "python3"), local_python(Python.running()))
    folders = list(compilers.path)
    if compilers.isolated:
        tools |= usual_links(compilers)
        shown = str(link_host_programs(wrapping.from_host))
        folders = [shown if each == process.SYSTEM_PATH else each for each in folders]
    _link_all(folder / "tools", tools | dict(compilers.binutils))
    _link_all(folder / "runtime", {path.name: path for path in compilers.runtime_libraries})
    path = ":".join(map(str, (wrapping.path_first, folder / "tools", *folders)))
    if compilers.isolated:
        for name, script in usual_scripts(compilers, wrapping.platform, folder / "bin").items():
            _write_script(folder / "tools" / name, script)
        _write_jobserver_clients(compilers, folder)

    launcher = _write_launcher(compilers, wrapping)
    _write_compilers(compilers, wrapping, launcher)
    searching = folder / "searching.cmake"
    searching.write_text("\n".join(_cmake_searching(compilers)) + "\n", encoding="utf-8")
    cmake = _CMAKE.format(
        path=shlex.quote(path),
        defines=shlex.join(wrapping.cmake_arguments),
        searching=shlex.quote(str(searching)),
        before_building=BEFORE_CMAKE_BUILDS,
    )
    _write_script(folder / "bin/cmake", cmake)
    if wrapping.meson_arguments and (meson := shutil.which("meson", path=path)):
        options = shlex.join(wrapping.meson_arguments)
        _write_script(
            folder / "bin/meson", _MESON.format(options=options, meson=shlex.quote(meson))
        )
    if real := compilers.binutils.get("pkg-config"):
        note = shlex.quote(str(wrapping.observed / FAILED_LOOKUPS))
        script = _PKG_CONFIG.format(real=shlex.quote(str(real)), note=note)
        _write_script(folder / "bin/pkg-config", script)
    if launcher:
        _write_script(folder / "bin/ccache", _CCACHE.format(launcher=shlex.quote(str(launcher))))
    if git := shutil.which("git", path=":".join(compilers.path)):
        mark = shlex.quote(str(wrapping.observed / "git"))
        _write_script(folder / "bin/git", _GIT.format(mark=mark, git=shlex.quote(git)))
    if compilers.emulator:
        _write_script(
            folder / "emulator", _EMULATOR.format(emulator=shlex.join(compilers.emulator))
        )
    (folder / "toolchain.cmake").write_text(_cmake_toolchain(compilers, wrapping), encoding="utf-8")

    env = {
        "PATH": f"{folder / 'bin'}:{path}",
        "CC": "cc",
        "CXX": "c++",
        # These drop the -L and -rpath that the interpreter was built with.
        "LDSHARED": "cc -shared",
        "LDCXXSHARED": "c++ -shared",
        "AR": "ar",
        "CMAKE_TOOLCHAIN_FILE": str(folder / "toolchain.cmake"),
        "CMAKE_ARGS": shlex.join(wrapping.cmake_arguments),
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
    }
    if compilers.fortran:
        env |= dict.fromkeys(("FC", "F77", "F90", "F95"), "gfortran")
    if compilers.runtime_libraries:
        env["LD_LIBRARY_PATH"] = str(folder / "runtime")
    env |= dict.fromkeys(compilers.cxx_variables, str(folder / "bin/c++"))
    env |= dict.fromkeys(compilers.launcher_variables if launcher else (), str(launcher))
    return env | dict(compilers.env)


def _write_jobserver_clients(compilers: Compilers, folder: Path) -> None:
    _write_script(folder / "tools/ninja", ninja_script((folder / "tools/ninja").readlink()))
    if make := compilers.binutils.get("make"):
        _link_all(folder / "make", names := dict.fromkeys(("make", "gmake"), make))
        for name in names:
            _write_script(folder / "tools" / name, make_script(folder / "make"))


def _write_compilers(compilers: Compilers, wrapping: Wrapping, launcher: Path | None) -> None:
    names: dict[Literal["c", "c++", "fortran"], Sequence[str]] = {
        "c": ("cc", "gcc"),
        "c++": ("c++", "g++"),
        "fortran": FORTRAN_NAMES if compilers.fortran else (),
    }
    notes = empty_folder(wrapping.observed / "calls")
    for language in filter(names.get, names):
        own_link_flags = wrapping.cxx_link_flags if language == "c++" else ()
        script = compiler_script(
            compilers,
            language=language,
            work=wrapping.folder.parent,
            flags=wrapping.flags,
            link_flags=[*wrapping.link_flags, *own_link_flags],
            # ccache knows nothing of Fortran's modules.
            launcher=None if language == "fortran" else launcher,
            notes=notes,
        )
        for name in names[language]:
            _write_script(wrapping.folder / "bin" / name, script)


def _write_launcher(compilers: Compilers, wrapping: Wrapping) -> Path | None:
    if not compilers.ccache:
        return None
    settings = {
        "CCACHE_DIR": str(cache_folder() / "ccache"),
        # It maps a table there, and crashes ever after if that was cut short.
        "CCACHE_TEMPDIR": str(wrapping.folder / "ccache-tmp"),
        "CCACHE_CONFIGPATH": "/dev/null",
        "CCACHE_NAMESPACE": wrapping.ccache_namespace,
        # The namespace names the toolchain exactly, and reinstalling it changes only times.
        "CCACHE_COMPILERCHECK": "none" if compilers.isolated else "mtime",
        **({"CCACHE_RECACHE": "1"} if wrapping.recompile else {}),
    }
    assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in settings.items())
    script = f'#!/bin/sh\n{assignments} exec {shlex.quote(str(compilers.ccache))} "$@"\n'
    return _write_script(wrapping.folder / "cached", script)


def _cmake_searching(compilers: Compilers) -> list[str]:
    """Where CMake looks for libraries, and where it does not."""
    lines = []
    if compilers.isolated:
        arches = [
            str(path)
            for folder in ("/usr/lib", "/usr/include", "/lib")
            for path in Path(folder).glob("*-linux-*")
        ]
        folders = [*HOST_FOLDERS, "/usr/lib64", "/usr/local/lib64", "/lib64", *sorted(arches)]
        lines += [
            "list(APPEND CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local /opt)",
            f"list(APPEND CMAKE_IGNORE_PATH {cmake_list(folders)})",
            f"list(APPEND CMAKE_PREFIX_PATH {cmake_list([compilers.prefix])})",
            "set(CMAKE_FIND_USE_PACKAGE_REGISTRY OFF)",
        ]
    elif compilers.packages_prefix:
        lines.append(f"list(APPEND CMAKE_PREFIX_PATH {cmake_list([compilers.prefix])})")
    if compilers.cross and compilers.isolated:
        lines.append(f"list(APPEND CMAKE_IGNORE_PATH {cmake_list([compilers.prefix / 'bin'])})")
    return lines


def _cmake_toolchain(compilers: Compilers, wrapping: Wrapping) -> str:
    # A build-tree RPATH would put this folder's name into the binary.
    lines = ["set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)"]
    noted = cmake_list([wrapping.observed / BUILD_FOLDERS])
    lines.append(f'file(APPEND {noted} "${{CMAKE_BINARY_DIR}}\\n")')
    lines += _cmake_searching(compilers)
    if compilers.emulator:
        emulator = cmake_list([wrapping.folder / "emulator"])
        lines.append(f"set(CMAKE_CROSSCOMPILING_EMULATOR {emulator})")
    lines += [f"set({name} {cmake_list([value])})" for name, value in compilers.define.items()]
    if wrapping.toolchain_file:
        lines.append(f"include({cmake_list([wrapping.toolchain_file])})")
    if compilers.from_file and compilers.packages_prefix:
        # The file may have kept CMake's searches to its own roots.
        lines.append(f"list(APPEND CMAKE_FIND_ROOT_PATH {cmake_list([compilers.prefix])})")
    if compilers.from_file:
        # The same compilers, but watched, and with the job's flags.
        for language, name in (("C", "cc"), ("CXX", "c++")):
            wrapper = cmake_list([wrapping.folder / "bin" / name])
            lines.append(f"set(CMAKE_{language}_COMPILER {wrapper})")
    return "\n".join(lines) + "\n"


def cmake_list(values: Iterable[str | Path]) -> str:
    return " ".join(f"[==[{value}]==]" for value in values)


def _link_all(folder: Path, targets: Mapping[str, Path]) -> None:
    folder.mkdir()
    for name, target in targets.items():
        (folder / name).symlink_to(target)


def _write_script(path: Path, text: str) -> Path:
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)  # it may be a link into the toolchain
    path.write_text(text, encoding="utf-8")
    path.chmod(0o755)
    return path
