"""Cached conda-forge prefixes. With a warm cache, nothing here touches the network."""

import functools
import json
import platform
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from packager import events, process
from packager.errors import BuildError
from packager.files import files_under, value_sha256
from packager.folders import ANOTHER_CACHE, SEPARATORS, cache_folder, characters_in
from packager.once import once
from packager.platforms import default_platform, host_arch
from packager.provision.answers import read_answer, write_answer
from packager.provision.conda_refusals import Lack, conflict_cure
from packager.provision.installing import READY, install_once
from packager.provision.package_cache import drop_if_damaged
from packager.provision.workers import ask_worker

LICENSES = ".packager-licenses"


class UnsolvableError(BuildError):
    """conda-forge answered, and has no such set of packages."""

    lacking: Sequence[str] = ()
    """The specs that no package fits. There are none if packages only rule each other out."""


def host_subdir() -> str:
    return default_platform().support.conda_subdir or f"linux-{host_arch()}"


def host_glibc() -> str:
    # Solving for an older glibc than the host's lets many machines share one answer.
    version = tuple(int(part) for part in (platform.libc_ver()[1] or "2.17").split(".")[:2])
    return ".".join(map(str, min(version, (2, 28))))


@dataclass(frozen=True)
class Request:
    """By default, for programs that run on this machine."""

    specs: tuple[str, ...]
    subdir: str = field(default_factory=host_subdir)
    glibc: str = field(default_factory=host_glibc)
    """For macOS, whose C library has no version of its own, the system's."""

    @property
    def macos(self) -> str:
        """The oldest that the packages must run on, if they are for macOS."""
        if not self.subdir.startswith("osx"):
            return ""
        return "11.0" if self.glibc[:2] in {"", "2."} else self.glibc


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    build: str
    subdir: str
    file: str
    sha256: str
    size: int
    license: str
    noarch: str = ""
    constrains: Sequence[str] = ()


_PACKAGES = TypeAdapter(list[Package])


@dataclass(frozen=True)
class Prefix:
    """Where a solved set of packages lies, or will once `install` has run."""

    request: Request
    packages: tuple[Package, ...]

    @functools.cached_property
    def digest(self) -> str:
        return value_sha256(sorted(package.sha256 for package in self.packages))[:20]

    @property
    def path(self) -> Path:
        return cache_folder() / "prefixes" / self.digest

    def package(self, name: str) -> Package | None:
        return next((package for package in self.packages if package.name == name), None)

    def owner(self, file: Path) -> Package | None:
        """The package that installed `file`, or the file that it links to."""
        real = file.resolve()
        if not real.is_relative_to(self.path):
            return None
        return self.package(self._owners.get(real.relative_to(self.path).as_posix(), ""))

    def license_files(self, package: Package) -> list[Path]:
        folder = self.path / LICENSES / package.name
        return [folder / name for name in files_under(folder)]

    @once
    def _owners(self) -> Mapping[str, str]:
        try:
            return self._listed_files()
        except (ValueError, LookupError, TypeError):
            # Damage that kept the size, or is older than the list of sizes.
            (self.path / READY).unlink(missing_ok=True)
            return self.install("what was damaged")._listed_files()

    def _listed_files(self) -> dict[str, str]:
        return {file: entry["name"] for entry in self._installed() for file in entry["files"]}

    def _installed(self) -> list[dict[str, Any]]:
        return [json.loads(path.read_bytes()) for path in self.path.glob("conda-meta/*.json")]

    def install(self, label: str) -> "Prefix":
        """Install unless it is there. `label` names the progress bar."""
        if found := characters_in(self.path, SEPARATORS):
            fact = f"Programs cannot run from {cache_folder()}, since its path has {found}."
            raise BuildError(fact, cure=ANOTHER_CACHE)
        install_once(self.path, lambda: self._install(label))
        return self

    def _install(self, label: str) -> None:
        label = f"Fetching {label}"
        total = sum(package.size for package in self.packages) + 1

        def show(line: str) -> None:
            if line.startswith("fetched "):
                events.emit(events.Progress(label, min(int(line.split()[1]), total - 1), total))

        task = {
            "packages": [asdict(package) for package in self.packages],
            "prefix": str(self.path),
            "subdir": self.request.subdir,
            "cache": str(cache_folder() / "packages"),
        }
        for package in self.packages:
            drop_if_damaged(cache_folder() / "packages", package.file)
        events.emit(events.Progress(label, 0, total))
        try:
            _ask_worker("install", task, self.request, show)
        finally:
            events.emit(events.Progress(label, total, total))
        # Licence texts are kept with the prefix, so that the package cache can be pruned.
        for entry in self._installed():
            texts = Path(entry["extracted_package_dir"], "info", "licenses")
            if texts.is_dir():
                shutil.copytree(texts, self.path / LICENSES / entry["name"])


def _answer(request: Request) -> Path:
    return cache_folder() / "solved" / f"{value_sha256(asdict(request))[:32]}.json"


def _kept(answer: Path) -> tuple[Package, ...]:
    return tuple(sorted(read_answer(answer, _PACKAGES) or (), key=lambda package: package.name))


def is_solved(request: Request) -> bool:
    return bool(_kept(_answer(request)))


def solve(request: Request, *, refresh: bool = False) -> Prefix:
    """The first answer is kept, so a toolchain does not change under a project by itself."""
    answer = _answer(request)
    if refresh or not _kept(answer):
        task = asdict(request) | {"cache": str(cache_folder() / "repodata")}
        write_answer(answer, _ask_worker("solve", task, request))
    return Prefix(request, _kept(answer))


def solve_oldest(request: Request) -> Prefix:
    """The oldest version of the first of the specs that can be had."""
    answer = _answer(replace(request, specs=("the oldest of", *request.specs)))
    for spec in () if _kept(answer) else request.specs:
        task = asdict(request) | {"cache": str(cache_folder() / "repodata"), "oldest": True}
        try:
            found = _ask_worker("solve", task | {"specs": [spec]}, request)
        except UnsolvableError:
            if spec == request.specs[-1]:
                raise
        else:
            write_answer(answer, found)
            break
    return Prefix(request, _kept(answer))


def provide(label: str, *specs: str) -> Prefix:
    """Programs for this machine, installed."""
    return solve(Request(specs)).install(label)


def _ask_worker(
    action: str,
    task: Mapping[str, object],
    request: Request,
    on_line: Callable[[str], None] | None = None,
) -> Any:
    task = {**task, "macos": request.macos}
    answer, finished = ask_worker("conda_worker", task, action, on_line=on_line)
    result = answer or {"error": "\n".join([f"The installer {finished.ending}.", *finished.tail()])}
    if "error" not in result:
        return result["value"]
    wanted = ", ".join(request.specs)
    evidence = process.hide_secrets(result["error"]).strip().splitlines()[:25]
    if result.get("kind") in {"SolverError", "InvalidMatchSpecError"} and "solve" in action:
        system = f"macOS {request.macos}" if request.macos else f"glibc {request.glibc}"
        lacks = [Lack(**each) for each in result.get("lacks", ())]
        wanted = ", ".join(each.spec for each in lacks) or wanted
        error = UnsolvableError(
            f"conda-forge cannot supply {wanted} for {request.subdir} with {system}.",
            evidence=[each.fact(request.subdir) for each in lacks] or evidence,
            cure=" ".join(dict.fromkeys(each.cure for each in lacks))
            or conflict_cure(result["error"]),
        )
        error.lacking = [each.spec for each in lacks]
        raise error
    raise BuildError(
        f"Could not fetch {wanted} from conda-forge.",
        evidence=evidence,
        cure="Check the network and the disk, or set CONDA_CHANNEL_ALIAS to a mirror. "
        'Offline, toolchain.kind = "host" builds with the compilers and libraries of this machine, '
        "and with no toolchain.packages.",
    )
