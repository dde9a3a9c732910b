"""Follows what the wheel's binaries need, to learn where each outside library lies and why."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from packager.errors import BuildError
from packager.files import file_sha256, files_under
from packager.formats.elf import Elf, is_elf, read_elf
from packager.formats.wheel_tree import WheelTree
from packager.platforms import DRIVER_LIBRARIES, default_platform
from packager.settings.plan import Job
from packager.stages.repair.companions import Companions
from packager.stages.values import Graft
from packager.stages.workspace import Workspace
from packager.toolchains.kit import Kit
from packager.toolchains.wrappers import HOST_FOLDERS

ORIGIN = re.compile(r"\$(ORIGIN|\{ORIGIN\})(?=/|$)")

_LIBPYTHON = re.compile(r"libpython\d+(\.\d+)?\w*\.so.*")  # auditwheel drops this need


@dataclass(frozen=True)
class Needs:
    grafts: tuple[Graft, ...]
    """Each `member` is where auditwheel is expected to put it."""
    excluded: frozenset[str]


def search_folders(workspace: Workspace, kit: Kit) -> list[Path]:
    settings, places = workspace.job.settings, workspace.places(kit.prefix)
    named = [places.path(folder) for folder in settings.repair.search]
    built = [
        (root / name).parent
        for root in (workspace.install, workspace.build, workspace.backend_build, workspace.source)
        for name in files_under(root)
        if ".so" in PurePosixPath(name).suffixes
    ]
    return list(dict.fromkeys([*named, *built, *kit.library_folders]))


def find_needs(
    tree: WheelTree,
    own: Mapping[str, Elf],
    job: Job,
    folders: Sequence[Path],
    kit: Kit,
    companions: Companions,
) -> Needs:
    policy = job.platform.policy or default_platform().policy
    assert policy is not None
    exclusions = (*job.settings.repair.exclude, *DRIVER_LIBRARIES)
    seen = {PurePosixPath(member).name for member in own}
    pending: deque[tuple[Elf, Path | None, tuple[str, ...]]] = deque(
        (elf, None, (member,)) for member, elf in own.items()
    )
    grafts, excluded, missing = [], set(), []
    while pending:
        elf, location, chain = pending.popleft()
        for soname in elf.needed:
            if soname in seen or policy.allows_library(soname) or _LIBPYTHON.fullmatch(soname):
                continue
            seen.add(soname)
            if any(fnmatchcase(soname, each) for each in exclusions) or companions(soname):
                excluded.add(soname)
            elif found := _locate(soname, elf, [*_own_folders(elf, location, kit), *folders]):
                path, library = found
                grafts.append(Graft(soname, _grafted_member(tree, path), path.resolve(), chain))
                pending.append((library, path.resolve().parent, (*chain, soname)))
            else:
                missing.append(" -> ".join([*chain, soname]))
    if missing:
        raise BuildError(
            "The wheel needs libraries that cannot be found.",
            evidence=missing,
            cure="Add the conda-forge package to toolchain.packages, or a folder to repair.search. "
            "If the user's machine supplies it, add its full soname to repair.exclude.",
        )
    return Needs(tuple(grafts), frozenset(excluded))


def _own_folders(elf: Elf, location: Path | None, kit: Kit) -> Iterator[Path]:
    for entry in elf.search_paths:
        if ORIGIN.match(entry):
            if location:
                yield location / ORIGIN.sub(".", entry)
        elif entry.startswith("/") and not (kit.isolated and entry.startswith(HOST_FOLDERS)):
            yield Path(entry)


def _locate(soname: str, user: Elf, folders: Sequence[Path]) -> tuple[Path, Elf] | None:
    for path in (folder / soname for folder in folders):
        if path.is_file() and is_elf(path) and (elf := read_elf(path)).arch == user.arch:
            return path, elf
    return None


def _grafted_member(tree: WheelTree, path: Path) -> str:
    real = path.resolve()
    base, _, suffix = real.name.partition(".")
    mark = f"-{file_sha256(real)[:8]}"
    return f"{libs_folder(tree)}/{base.removesuffix(mark)}{mark}.{suffix}"


def libs_folder(tree: WheelTree) -> str:
    return f"{tree.name.distribution}.libs"
