"""Resolves and installs a backend's requirements with uv."""

import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name
from pydantic import TypeAdapter

from packager import process
from packager.files import remove, value_sha256
from packager.folders import cache_folder
from packager.platforms import host_arch
from packager.provision.answers import read_answer, write_answer
from packager.provision.bundled_tools import bundled_tool, uv_environment
from packager.provision.local_requirements import local_contents, local_path
from packager.provision.package_sources import PackageSources

_ROWS = TypeAdapter(list[list[str]])
_CURE = (
    "Check build-system.requires, and that the package index can be reached. If no release fits "
    "this Python, choose another with --python, or replace the requirement in compile.requires."
)
_CHOSEN_CURE = (
    "Check compile.requires and build-system.requires. A build that the usual index lacks needs "
    "compile.index-url or compile.find-links."
)


@dataclass(frozen=True)
class RequirementSet:
    requirements: tuple[str, ...]
    python: str
    arch: str = field(default_factory=host_arch)
    sources_digest: str = ""
    sources: PackageSources = field(default=PackageSources(), compare=False, repr=False)

    @property
    def identity(self) -> dict[str, object]:
        """As the lock has it."""
        usual = {"requirements": self.requirements, "python": self.python, "arch": self.arch}
        return {**usual, **({"sources": self.sources_digest} if self.sources_digest else {})}

    @property
    def answer(self) -> Path:
        found = [*local_contents(self.requirements), *self.sources.local_state()]
        digest = value_sha256(self.identity | ({"local": found} if found else {}))
        return cache_folder() / "solved" / f"{digest[:32]}.json"


@dataclass(frozen=True)
class Pin:
    requirement: str
    hashes: tuple[str, ...]

    @property
    def name(self) -> str:
        return requirement_name(self.requirement)

    @property
    def version(self) -> str:
        """Empty for one that is given by its address."""
        found = re.match(r"[\w.-]+==([^\s;]+)", self.requirement)
        return found[1] if found else ""

    def exact(self) -> "Pin":
        """`==1.0` also admits `1.0+cpu`, which is another build, and which uv would prefer."""
        return Pin(self.requirement.replace("==", "===", 1), self.hashes) if self.version else self


def requirement_name(text: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", text.strip())[0])


def resolve_requirements(
    wanted: RequirementSet, python: Callable[[], Path], *, refresh: bool
) -> tuple[Pin, ...]:
    """The first answer is kept, until a refresh."""
    if refresh or (rows := kept_answer(wanted)) is None:
        write_answer(wanted.answer, rows := _compile(wanted, python(), refresh=refresh))
    return tuple(Pin(line, tuple(hashes)) for line, *hashes in rows)


def kept_answer(wanted: RequirementSet) -> list[list[str]] | None:
    rows = read_answer(wanted.answer, _ROWS)
    # Only markers can leave nothing to install.
    may_be_empty = all(";" in each for each in wanted.requirements)
    return rows if rows is not None and all(rows) and (rows or may_be_empty) else None


def for_other_arch(arch: str) -> list[str]:
    """A processor is one of Linux. Any other platform goes by the whole name that uv has for it."""
    named = arch if "-" in arch else f"{arch}-manylinux_2_28"
    return ["--python-platform", named, "--only-binary", ":all:"]


def _compile(wanted: RequirementSet, python: Path, *, refresh: bool) -> list[list[str]]:
    sources = wanted.sources
    options = ["--python", str(python), "--no-header", "--no-annotate", "-q"]
    options += for_other_arch(wanted.arch) if wanted.arch != host_arch() else []
    # uv would answer from the pages that it has, and it refuses to refresh them offline.
    options += ["--refresh"] if refresh and "UV_OFFLINE" not in uv_environment() else []
    cure = _CHOSEN_CURE if sources.chosen else _CURE
    asked = list(wanted.requirements)
    if sources.index and (
        own := [each for each in asked if requirement_name(each) in sources.chosen]
    ):
        # If the index has the name, no package of that name elsewhere may stand in.
        first = _pip_compile(own, [*options, "--no-deps", *sources.options("first-index")], cure)
        asked += [Pin(line, ()).exact().requirement for line in first]
    lines = _pip_compile(asked, [*options, "--generate-hashes", *sources.options()], cure)
    return [[part.strip() for part in line.split("--hash=")] for line in lines]


def _pip_compile(requirements: Sequence[str], options: Sequence[str], cure: str) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="packager-") as name:
        folder = Path(name)
        (folder / "in").write_text("\n".join(requirements), encoding="utf-8")
        process.run_or_fail(
            f"Could not resolve the backend's requirements: {', '.join(requirements)}.",
            [bundled_tool("uv"), "pip", "compile", "in", "-o", "out", *options],
            env=uv_environment(),
            cwd=folder,
            cure=cure,
        )
        lines = (folder / "out").read_text(encoding="utf-8").replace("\\\n", "").splitlines()
    return [line.strip() for line in lines if line.strip()]


def make_environment(python: Path, folder: Path, log: Path) -> Path:
    """An empty virtual environment; returns its Python."""
    remove(folder)
    process.run_or_fail(
        "Could not make the build environment.",
        [bundled_tool("uv"), "venv", "-q", "--no-project", "--python", python, folder],
        env=uv_environment(),
        cwd=Path(folder.anchor),
        log=log,
    )
    return folder / "bin/python"


def install_pins(
    pins: Sequence[Pin],
    python: Path,
    log: Path | None,
    options: Sequence[str] = (),
    what: str = "the backend's requirements",
) -> None:
    if not pins:
        return
    with tempfile.TemporaryDirectory(prefix="packager-") as name:
        folder = Path(name)
        lines = (" --hash=".join([pin.requirement, *pin.hashes]) for pin in pins)
        (folder / "pins").write_text("\n".join(lines), encoding="utf-8")
        command: list[str | Path] = [bundled_tool("uv"), "pip", "install", "--no-deps"]
        command += ["--python", python, "-r", "pins", *options]
        # uv would not notice an edit to a folder's code.
        local = (each.requirement for each in pins if local_path(each.requirement))
        command += [
            f"--reinstall-package={each.partition('@')[0].strip()}" for each in local if "@" in each
        ]
        # The versions are exact, so what uv already has needs no word from the index.
        if not process.run([*command, "--offline"], env=uv_environment(), cwd=folder).ok:
            process.run_or_fail(
                f"Could not install {what}.",
                command,
                env=uv_environment(),
                cwd=folder,
                log=log,
                cure="Check that the package index can be reached. If a package failed to compile, "
                "it has no wheel for this Python: require a release that has, or give --python.",
            )
