"""The libraries of installed distributions, and what linking to those in `links-to` takes."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from packager.accelerators.accelerator import accelerator_of
from packager.binaries.formats import read_binary
from packager.errors import BuildError, suggestion
from packager.files import empty_folder
from packager.provision.bundled_tools import recorded_files
from packager.pythons import Python
from packager.settings.plan import Job
from packager.stages.values import InstalledPackage

_LIBRARY = re.compile(r"(?P<stem>.+\.so)(\.\d+)*")
_OLD_STRING = re.compile(r"_ZNK?Ss")
_ABI = "_GLIBCXX_USE_CXX11_ABI"


@dataclass(frozen=True)
class Linking:
    flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    new_strings: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)


def installed_packages(*sites: Path) -> tuple[InstalledPackage, ...]:
    """Of two with one name, the one in the later folder counts."""
    found = {}
    for each in distributions(path=list(map(str, sites))):
        paths = sorted(path for path in recorded_files(each) if ".so" in path)
        libraries = {
            posixpath.basename(path): posixpath.dirname(path)
            for path in paths
            if _LIBRARY.fullmatch(path) and not Python.of_module(path)
            if not path.startswith("../") and not path.endswith(".abi3.so")
        }
        name = canonicalize_name(each.name or "")
        found[name] = InstalledPackage(name, each.version, libraries)
    return tuple(found[name] for name in sorted(found))


def refuse_absent(job: Job, packages: Sequence[InstalledPackage]) -> None:
    names = [each.name for each in packages]
    for name in (each for each in job.settings.links_to if each not in names):
        raise BuildError(
            f"links-to names {name}, which is not among what the project is built with."
            + suggestion(name, names),
            cure=f'Set compile.extend-requires = ["{name}"], with the version to build for.',
        )


def prepare_linking(job: Job, site: Path, folder: Path) -> Linking:
    """`folder` gets the names that a linker looks for, which wheels leave out."""
    policy, empty = job.platform.policy, empty_folder(folder)
    new_strings = old_strings = False
    homes = []
    for package, path in _linked_libraries(job, site):
        binary = read_binary(path)
        if not binary or (policy and policy.allows_library(path.name)):
            continue
        homes.append(path.parent)
        _add_link_name(empty, path)
        if "libstdc++.so.6" in binary.needed:
            _refuse_own_runtime(job, package)
            taken = [each.name for each in binary.imports()]
            new_strings |= any("St7__cxx11" in name for name in taken)
            old_strings |= any(map(_OLD_STRING.match, taken))
    if not homes:
        return Linking()
    flags = [f"-D{_ABI}=0"] if old_strings and not new_strings else []
    # torch's headers include those of cuBLAS and others, which came with it and not with nvcc.
    prefixes = _accelerator_prefixes(job, site)
    for prefix in prefixes:
        flags.append(f"-idirafter{prefix / 'include'}")
        for path in sorted(prefix.glob("lib/*.so.*")):
            homes.append(path.parent)
            _add_link_name(empty, path)
    return Linking(
        flags=tuple(flags),
        link_flags=(f"-L{empty}", *(f"-Wl,-rpath-link,{home}" for home in dict.fromkeys(homes))),
        new_strings=new_strings,
        variables={
            "CMAKE_LIBRARY_PATH": str(empty),
            "CMAKE_INCLUDE_PATH": ":".join(str(each / "include") for each in prefixes),
        },
    )


def _add_link_name(folder: Path, library: Path) -> None:
    link = folder / _LIBRARY.sub(r"\g<stem>", library.name)
    if not link.is_symlink():
        link.symlink_to(library)


def _accelerator_prefixes(job: Job, site: Path) -> list[Path]:
    patterns = accelerator.wheel_prefixes if (accelerator := accelerator_of(job)) else ()
    return sorted(each.parent for pattern in patterns for each in site.glob(f"{pattern}/include"))


def _linked_libraries(job: Job, site: Path) -> Iterator[tuple[str, Path]]:
    for package in installed_packages(site):
        if package.name in job.settings.links_to:
            yield from (
                (package.name, site / home / name) for name, home in package.libraries.items()
            )


def _refuse_own_runtime(job: Job, package: str) -> None:
    if (choice := job.settings.toolchain.cxx_runtime) in {"private", "static"}:
        raise BuildError(
            f"{package} uses the system's C++ runtime, and with a {choice} one beside it, a "
            "string or an exception that passes between them crashes.",
            cure='Set toolchain.cxx-runtime = "auto".',
        )
