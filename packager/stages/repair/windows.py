"""DLLs: delvewheel grafts outside ones under new names, and makes the package find them."""

import posixpath
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packager import process
from packager.errors import BuildError
from packager.files import copy_file, empty_folder, remove
from packager.formats.pe import Pe, is_pe, read_pe
from packager.formats.wheel_reader import unpack_wheel
from packager.formats.wheel_tree import WheelTree
from packager.formats.wheel_writer import write_wheel
from packager.stages.binaries import has_symbol_table, objcopy, read_pes
from packager.stages.repair.needs import (
    Binary,
    Needs,
    follow_needs,
    libs_folder,
    matcher,
    refuse_missing,
    search_folders,
)
from packager.stages.values import Graft, Repaired
from packager.stages.workspace import Workspace
from packager.toolchains.kit import Kit, Toolchain

_GRAFT_HASH = re.compile(r"-[0-9a-f]{32}(?=\.dll$)")


def repair_windows(
    tree: WheelTree, workspace: Workspace, toolchain: Toolchain, kit: Kit
) -> Repaired:
    job, log = workspace.job, workspace.log("repair")
    own = read_pes(tree, job.platform)

    def find(folder: Path, name: str) -> tuple[Path, Binary] | None:
        for path in folder.glob("*.[dD][lL][lL]"):
            if path.name.lower() == name and is_pe(path):
                pe = read_pe(path)
                return (path, Binary(pe.needed)) if pe.arch == job.platform.machine else None
        return None

    # Only delvewheel knows which DLLs come with Windows, so those count as missing for now.
    needs = follow_needs(
        tree,
        {member: Binary(pe.needed) for member, pe in own.items()},
        [pe.soname for pe in own.values() if pe.soname],
        search_folders(workspace, kit),
        is_excluded=matcher([pattern.lower() for pattern in job.settings.repair.exclude]),
        find=find,
    )
    if own:
        _run_delvewheel(tree, needs, kit, empty_folder(workspace.root / "repair"), log)
    binaries = read_pes(tree, job.platform)
    added = {
        _GRAFT_HASH.sub("", posixpath.basename(member).lower()): member
        for member in binaries.keys() - own.keys()
    }
    grafts = [
        replace(each, member=added[each.soname]) for each in needs.grafts if each.soname in added
    ]
    return Repaired(
        tree, _serve_programs(tree, binaries, grafts), excluded=tuple(sorted(needs.excluded))
    )


def _run_delvewheel(tree: WheelTree, needs: Needs, kit: Kit, scratch: Path, log: Path) -> None:
    # It is shown exactly the libraries that were chosen.
    chosen = scratch / "libraries"
    for graft in needs.grafts:
        copy_file(graft.origin, chosen / graft.soname)
        # MinGW's come with symbols, many times their own size, where delvewheel needs the room.
        if has_symbol_table(graft.origin):
            objcopy(kit, "--strip-all", graft.origin, chosen / graft.soname, log=log)
    wheel = write_wheel(tree, scratch, level=0)
    options: list[str | Path] = ["--add-path", chosen, "-w", scratch / "out", "--with-mangle"]
    options += ["--ignore-existing", "--analyze-existing", "--analyze-existing-exes"]
    options += ["--exclude", ":".join(sorted(needs.excluded))] if needs.excluded else []
    env = process.own_environment() | {"PYTHONHASHSEED": "0", "PATH": str(chosen)}
    finished = process.run(
        [sys.executable, "-P", "-m", "delvewheel", "repair", *options, wheel], env=env, log=log
    )
    unfound = re.findall(r"Unable to find library: (\S+)", finished.output)
    refuse_missing({name: needs.missing.get(name.lower(), ()) for name in unfound})
    repaired = scratch / "out" / wheel.name
    if not finished.ok or not repaired.is_file():
        raise BuildError(
            "delvewheel could not repair the wheel.", evidence=[*finished.tail(5), f"Log: {log}"]
        )
    unpack_wheel(repaired, empty_folder(tree.root))
    remove(tree.dist_info / "DELVEWHEEL")  # it holds the command line, with this machine's folders
    remove(scratch)


def _serve_programs(
    tree: WheelTree, binaries: Mapping[str, Pe], grafts: Sequence[Graft]
) -> tuple[Graft, ...]:
    """A program looks only in its own folder, whatever the package has told Python."""
    by_name = {pe.soname: member for member, pe in binaries.items()}
    grafted = {graft.member: graft for graft in grafts}
    placed = {}
    for user in binaries.keys() - grafted.keys():
        reached = [user]
        for member in reached:
            needed = (by_name[name] for name in binaries[member].needed if name in by_name)
            reached += [each for each in needed if each not in reached]
        folder = libs_folder(tree) if binaries[user].soname else posixpath.dirname(user)
        for member in grafted.keys() & reached:
            placed[posixpath.join(folder, posixpath.basename(member))] = grafted[member]
    for member, graft in placed.items():
        if member != graft.member:
            copy_file(tree.root / graft.member, tree.root / member)
    for member in grafted.keys() - placed.keys():
        remove(tree.root / member)
    return tuple(replace(graft, member=member) for member, graft in sorted(placed.items()))
