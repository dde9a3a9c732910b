"""macOS, on the system's own libc++. Nothing of Apple's SDK is used, so there are no frameworks."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from packager.files import value_sha256
from packager.platforms import Platform
from packager.provision import conda
from packager.provision.interpreters import python_request
from packager.provision.lock import Resolver
from packager.pythons import Python
from packager.settings.plan import Job
from packager.toolchains.compilers import Compilers, TargetPython, Toolkit
from packager.toolchains.llvm.macos_root import CXX_FOLDER, newer_tag, system_root
from packager.toolchains.llvm.macos_scripts import apple_tools, driver_lines
from packager.toolchains.llvm.macos_system import libcxx_builds
from packager.toolchains.llvm.macos_universal import joined_headers, joined_prefix
from packager.toolchains.llvm.toolchain import (
    MAJOR,
    LlvmToolchain,
    Target,
    llvm_programs,
    why_not_llvm,
)
from packager.toolchains.llvm.zig import zig_folder
from packager.toolchains.provisioned import python_headers
from packager.toolchains.target_facts import target_facts

# Its archive holds the code for ARM too.
_BUILTINS = conda.Request((f"compiler-rt{MAJOR}_osx-64",), "osx-64", "")
_MODULE_FLAGS = "-bundle -undefined dynamic_lookup"
_SOURCE = re.compile(r".*\.(c|h|hh|[chit]pp|[ch]xx|cc|pyx)")
_MODULE = re.compile(rb"#\s*include\s*.(Python\.h|pybind11/|nanobind/)")
_NEWER_HEADERS = re.compile(rb"<(format|print|charconv|memory_resource|expected|syncstream)>")
# How Apple configures libc++. zig has taken out the header that would say.
_LIBCXX_HAS = ["FILESYSTEM", "LOCALIZATION", "MONOTONIC_CLOCK", "RANDOM_DEVICE", "TERMINAL"]
_LIBCXX_HAS += ["THREADS", "UNICODE", "WIDE_CHARACTERS"]
_LIBCXX = {
    **{f"HAS_{name}": 1 for name in _LIBCXX_HAS},
    "ABI_VERSION": 1,
    "ABI_NAMESPACE": "__1",
    "PSTL_BACKEND_SERIAL": 1,
    "HARDENING_MODE_DEFAULT": "_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT": "_LIBCPP_ASSERTION_SEMANTIC_HARDENING_DEPENDENT",
}


@dataclass(frozen=True)
class MacosToolchain(LlvmToolchain):
    libraries: tuple[conda.Prefix, ...]
    """The native dependencies of each processor."""
    builtins: conda.Prefix
    is_static: bool
    """libc++ is linked in."""

    @property
    def prefixes(self) -> tuple[conda.Prefix, ...]:
        return (*self.libraries, self.builtins, self.compilers)

    @property
    def digest(self) -> str:
        read = [each.digest for each in libcxx_builds(self.resolver)]
        return value_sha256([super().digest, read, self.is_static, self._is_stripped])

    @property
    def _is_stripped(self) -> bool:
        return self.job.settings.repair.strip != "none"

    def target(self, programs: Path) -> Target:
        platform = self.job.platform
        root = system_root(platform, self.resolver)
        homes = [each.install("native dependencies").path for each in self.libraries]
        prefix = joined_prefix(platform, homes, programs / "llvm-lipo")
        builtins = self.builtins.install("clang's runtime").path
        builtins /= f"lib/clang/{MAJOR}/lib/darwin/libclang_rt.osx.a"
        tools = apple_tools(platform, programs, root)
        flags = ["-target", platform.fill(platform.slices[0].support.triple)]
        flags += ["-isysroot", str(root), "-isystem", str(prefix / "include")]
        flags += self._libcxx_flags(root)
        # Such a call links, and crashes on the older macOS.
        flags += ["-Werror=unguarded-availability-new"]
        # The system's libffi defines this. Code that misses it does without the functions that ARM
        # needs for callbacks and variadic calls, and fails only when it runs.
        flags += ["-DFFI_AVAILABLE_APPLE="] if self.libraries[0].package("libffi") else []
        flags += ["-fuse-ld=lld", f"--ld-path={programs / 'ld64.lld'}", "-fuse-lipo=llvm-lipo"]
        # The system's libc++ comes before conda-forge's, and its other libraries after.
        flags += [f"-L{root / CXX_FOLDER}"]
        linking = ["-Wl,-arch_errors_fatal", "-Wl,-headerpad_max_install_names"]
        # Debug entries name this machine's folders, and would get into the file's UUID.
        linking += ["-Wl,-S"] if self._is_stripped else []
        static = ("-nostdlib++", "-Xlinker", "-load_hidden", "-Xlinker", f"{prefix}/lib/libc++.a")
        # It refuses two processors there. The driver builds for both in any case.
        is_meson = self.job.pyproject("build-system").get("build-backend") == "mesonpy"
        return Target(
            flags=tuple(flags),
            lines=driver_lines(platform, programs, root, prefix, builtins, linking),
            prefix=prefix,
            static_runtime_flags=(*static, "-lc++abi"),
            library_folders=(prefix / "lib",),
            programs=tools,
            env={
                "MACOSX_DEPLOYMENT_TARGET": platform.fill("{version}"),
                **({} if is_meson else {"ARCHFLAGS": " ".join(_arch_flags(platform))}),
                "LDSHARED": f"cc {_MODULE_FLAGS}",
                "LDCXXSHARED": f"c++ {_MODULE_FLAGS}",
            },
            define=_cmake_defines(platform, root, tools),
        )

    def install(self) -> Compilers:
        compilers = replace(super().install(), links_runtime_in=self.is_static)
        if len(self.libraries) == 1:
            return compilers
        # ccache must see both, to look at the headers that each includes.
        both, first = _arch_flags(self.job.platform), self.libraries[0].path
        archives = (path.relative_to(first) for path in first.glob("lib/**/*.a"))
        return replace(
            compilers,
            cc=(*compilers.cc, *both),
            cxx=(*compilers.cxx, *both),
            stand_ins={compilers.prefix / name: (first / name).resolve() for name in archives},
        )

    def _libcxx_flags(self, root: Path) -> list[str]:
        """For `cc` too, which compiles C++ by the file's name."""
        values = _LIBCXX | {"HAS_VENDOR_AVAILABILITY_ANNOTATIONS": int(not self.is_static)}
        folders = [zig_folder() / f"lib/{name}/include" for name in ("libcxx", "libcxxabi")]
        folders[:0] = [root / "static"] if self.is_static else []
        return [
            *(f"-D_LIBCPP_{name}={value}" for name, value in values.items()),
            *(f"-stdlib++-isystem{folder}" for folder in folders),
        ]

    def python_prefixes(self, version: Python) -> tuple[conda.Prefix, ...]:
        """It is never run, so what it depends on is not fetched."""
        specs = python_request(version).specs
        solved = (
            self.resolver.prefix(_request(e, specs), new=True) for e in self.job.platform.slices
        )
        return tuple(
            replace(each, packages=tuple(p for p in each.packages if p.name == "python"))
            for each in solved
        )

    def target_python(self, version: Python, compilers: Compilers) -> TargetPython:
        folders = [python_headers(home) for home in self.python_homes(version)]
        shared = {name: compilers.env[name] for name in ("LDSHARED", "LDCXXSHARED")}
        return TargetPython(joined_headers(self.job.platform, folders), variables=shared)


def _arch_flags(platform: Platform) -> list[str]:
    return [flag for each in platform.slices for flag in ("-arch", each.arch)]


def _cmake_defines(platform: Platform, root: Path, tools: dict[str, Path]) -> dict[str, str]:
    archivers = {
        f"CMAKE_{language}_COMPILER_{name.upper()}": str(tools[name])
        for language in ("C", "CXX")
        for name in ("ar", "ranlib")
    }
    return archivers | {
        "CMAKE_SYSTEM_VERSION": str(target_facts(platform, Python.running())["release"]),
        "CMAKE_SYSTEM_PROCESSOR": platform.slices[-1].arch,
        "CMAKE_OSX_ARCHITECTURES": ";".join(each.arch for each in platform.slices),
        "CMAKE_OSX_SYSROOT": str(root),
        "CMAKE_INSTALL_NAME_TOOL": str(tools["install_name_tool"]),
        # Nothing is run in the build folder, and installing then has nothing to edit.
        "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
    }


def _request(platform: Platform, specs: tuple[str, ...]) -> conda.Request:
    return conda.Request(specs, platform.support.conda_subdir, platform.fill("{version}"))


def why_not_macos(job: Job) -> str | None:
    if job.settings.toolchain.cxx_runtime == "private":
        return 'macOS has libc++: toolchain.cxx-runtime may be "auto", "system" or "static"'
    asked = job.settings.env.get("MACOSX_DEPLOYMENT_TARGET", "")
    if (version := tuple(map(int, re.findall(r"\d+", asked)[:2]))) > job.platform.version:
        return (
            f"env.MACOSX_DEPLOYMENT_TARGET is {asked}, which is newer than the tag: "
            f"build for {newer_tag(job.platform, version)}"
        )
    return why_not_llvm(job)


def _counts_on_static_libcxx(job: Job) -> bool:
    """0.1.0 linked it so, and built no modules. What only that allowed must go on building."""
    settings = job.settings
    if settings.toolchain.cxx_runtime != "auto" or settings.expects("0.2.0"):
        return False
    uses_newer = False
    for folder, inner, names in os.walk(job.project.root):
        inner[:] = [e for e in inner if e[0] != "." and not Path(folder, e, "pyvenv.cfg").exists()]
        for file in (Path(folder, name) for name in names if _SOURCE.fullmatch(name)):
            text = file.read_bytes() if file.is_file() else b""
            if file.suffix == ".pyx" or _MODULE.search(text):
                return False
            uses_newer = uses_newer or bool(_NEWER_HEADERS.search(text))
    return uses_newer


def resolve_macos(job: Job, resolver: Resolver, toolkit: Toolkit) -> MacosToolchain:
    chosen = job.settings.toolchain
    # In one prefix, so that a library which needs OpenMP shares the project's runtime.
    specs = ("llvm-openmp", *chosen.packages)
    is_static = chosen.cxx_runtime == "static" or _counts_on_static_libcxx(job)
    specs += (f"libcxx={MAJOR}",) if is_static else ()
    libraries = [resolver.prefix(_request(each, specs), new=True) for each in job.platform.slices]
    builtins = resolver.prefix(_BUILTINS, new=True)
    programs = llvm_programs(resolver)
    parts = (programs, None, tuple(libraries), builtins)
    return MacosToolchain(job, toolkit, resolver, *parts, is_static)
