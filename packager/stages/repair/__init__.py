"""The repair stage: outside libraries are grafted in, and only $ORIGIN search paths remain."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from packager.errors import BuildError
from packager.formats.elf import Elf
from packager.formats.wheel_tree import WheelTree
from packager.platforms import Platform, policies
from packager.settings.plan import Job
from packager.stages.binaries import read_binaries
from packager.stages.repair.auditwheel_run import run_auditwheel
from packager.stages.repair.companions import find_companions
from packager.stages.repair.cxx_runtime import ship_private_runtime
from packager.stages.repair.needs import Needs, find_needs, search_folders
from packager.stages.repair.search_paths import add_search_paths, point_inside
from packager.stages.values import Compiled, Graft, Repaired
from packager.stages.workspace import Workspace
from packager.toolchains.kit import Kit, Toolchain


def repair(
    tree: WheelTree,
    workspace: Workspace,
    toolchain: Toolchain,
    kit: Kit,
    compiled: Sequence[Compiled],
) -> Repaired:
    job, log = workspace.job, workspace.log("repair")
    own = read_binaries(tree, job.platform)
    companions = find_companions(job, toolchain)
    needs = find_needs(tree, own, job, search_folders(workspace, kit), kit, companions)
    wanted_paths = point_inside(tree, own, log)
    if own:
        run_auditwheel(tree, needs, job, workspace.root / "repair", log)
    grafts = _confirm_grafts(tree, needs)
    grafts += ship_private_runtime(tree, job, kit, grafts, log)
    supplied = {name: found for name in needs.excluded if (found := companions(name))}
    add_search_paths(tree, job, own, wanted_paths, supplied, log)
    platform = _oldest_platform(tree, job) if job.tag_from_binaries else job.platform
    tree = WheelTree(tree.root, replace(tree.name, platform=platform.tag))
    tree.write_wheel_file()
    return Repaired(
        tree,
        grafts,
        _archives_linked_into(own, compiled),
        tuple(sorted(needs.excluded)),
        tuple(sorted({each.requirement for each in supplied.values()})),
    )


def _confirm_grafts(tree: WheelTree, needs: Needs) -> tuple[Graft, ...]:
    """auditwheel's exit status is no proof: look for each library in what it left."""
    grafts = tuple({graft.member: graft for graft in needs.grafts}.values())
    if missing := [graft for graft in grafts if not (tree.root / graft.member).is_file()]:
        raise BuildError(
            "auditwheel did not graft every library that the wheel needs.",
            evidence=[" -> ".join([*graft.chain, graft.soname]) for graft in missing],
            cure="Choose a newer platform, or, if the host supplies them, use repair.exclude.",
        )
    return grafts


def _archives_linked_into(own: Mapping[str, Elf], compiled: Sequence[Compiled]) -> tuple[Path, ...]:
    """What a test program was linked with is not in the wheel."""
    stems = {PurePosixPath(member).name.split(".")[0] for member in own}
    archives = {
        Path(archive)
        for step in compiled
        for output, linked in step.archives.items()
        if output.split(".")[0] in stems
        for archive in linked
    }
    return tuple(sorted(archives))


def _oldest_platform(tree: WheelTree, job: Job) -> Platform:
    binaries = read_binaries(tree, job.platform)
    inside = {PurePosixPath(member).name for member in binaries}
    known = policies(job.platform.family, job.platform.arch)
    newest = known[max(known, key=lambda platform: platform.version)]
    needed = {name for elf in binaries.values() for name in elf.needed} - inside
    needed = set(filter(newest.allows_library, needed))
    versions = {
        version
        for elf in binaries.values()
        for name in needed
        for version in elf.version_needs.get(name, ())
    }
    for platform, policy in known.items():
        if all(map(policy.allows_library, needed)) and all(map(policy.allows_version, versions)):
            return platform
    return Platform("linux", job.platform.arch)
