"""ELF files: auditwheel grafts outside libraries, and only $ORIGIN search paths remain."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from packager.accelerators.accelerator import RuntimeWheel, accelerator_of, host_libraries
from packager.binaries.elf import ORIGIN, Elf
from packager.errors import BuildError
from packager.files import matches
from packager.folders import cache_folder
from packager.platforms import Platform, default_platform
from packager.settings.plan import Job
from packager.stages.repair.auditwheel_run import is_tested_auditwheel, run_auditwheel
from packager.stages.repair.builder_paths import blank_old_search_paths, forget_prefix
from packager.stages.repair.cxx_runtime import ship_private_runtime
from packager.stages.repair.linked_packages import (
    describe_links,
    library_folders,
    links_to_cure,
    warn_of_copies,
)
from packager.stages.repair.needs import Needs, follow_needs, refuse_missing
from packager.stages.repair.search_paths import add_search_paths, point_inside
from packager.stages.repair.siblings import promised_siblings
from packager.stages.tree_editor import TreeEditor
from packager.stages.values import Graft, InstalledPackage, Repaired
from packager.toolchains.compiler_script import in_host_folder
from packager.toolchains.compilers import Compilers, Toolchain
from packager.toolchains.llvm.linux_sysroot import musl_name
from packager.wheels.tree import WheelTree

_LIBPYTHON = re.compile(r"libpython\d+(\.\d+)?\w*\.so.*")  # auditwheel drops this need


def repair_linux(
    editor: TreeEditor, toolchain: Toolchain, packages: Sequence[InstalledPackage]
) -> Repaired:
    tree, job = editor.tree, editor.job
    _name_musl(editor)
    own = editor.elves()
    accelerator = accelerator_of(job)

    linked = library_folders(packages, job.settings.links_to)

    def runtime_wheel(soname: str) -> RuntimeWheel | None:
        if accelerator is None or soname in linked:
            return None
        return accelerator.runtime_wheel(soname, job, toolchain)

    def is_supplied(soname: str) -> bool:
        return soname in linked or bool(runtime_wheel(soname))

    needs = _find_needs(editor, own, is_supplied)
    if is_tested_auditwheel() and (
        siblings := promised_siblings(editor, needs, toolchain.prefixes)
    ):
        needs = replace(_find_needs(editor, own, is_supplied, siblings), promised=siblings)
    refuse_missing(needs.missing, links_to_cure(needs.missing, packages))
    warn_of_copies(editor, needs.grafts, packages)
    editor.expect(graft.origin for graft in needs.grafts)
    wanted_paths = point_inside(editor, own)
    if own:
        needs = run_auditwheel(editor, needs)
    grafts = _confirm_grafts(tree, needs)
    _confirm_patches(editor, grafts)
    _name_musl(editor)
    grafts += ship_private_runtime(editor, grafts, needs.excluded.intersection(linked))
    supplied = {name: found for name in needs.excluded if (found := runtime_wheel(name))}
    folders = {name: linked[name] for name in needs.excluded if name in linked}
    folders |= {name: each.folder for name, each in supplied.items()}
    add_search_paths(editor, wanted_paths, folders)
    for elf in editor.elves().values():
        blank_old_search_paths(elf, (job.work, cache_folder()))
        forget_prefix(elf.path, only_padded=True)  # a copy that layout.files or the backend made
    platform = _oldest_platform(editor) if job.tag_from_binaries else job.platform
    return Repaired(
        WheelTree(tree.root, replace(tree.name, platform=platform.tag)),
        grafts,
        excluded=tuple(sorted(needs.excluded)),
        requires=tuple(sorted({each.requirement for each in supplied.values()})),
        linked=describe_links(editor, packages) if job.settings.links_to else (),
    )


def _name_musl(editor: TreeEditor) -> None:
    """Other compilers than packager's give musl its own name."""
    if (platform := editor.job.platform).family == "musllinux":
        name = musl_name(platform)
        for elf in editor.elves().values():
            if "libc.so" in elf.needed:
                editor.patchelf(elf.path, "--replace-needed", "libc.so", name)


def _find_needs(
    editor: TreeEditor,
    own: Mapping[str, Elf],
    is_supplied: Callable[[str], bool],
    promised: frozenset[str] = frozenset(),
) -> Needs:
    """`promised` libraries are grafted though the platform has them."""
    job = editor.job
    policy = job.platform.policy or default_platform().policy
    assert policy is not None
    declared = (*job.settings.repair.exclude, *host_libraries(accelerator_of(job)))

    def outside_needs(elf: Elf) -> Iterator[str]:
        for name in elf.needed:
            # The binary may have come from a cache that another machine filled.
            editor.compilers.on_demand.get(name, lambda: None)()
            if name in promised or not (policy.allows_library(name) or _LIBPYTHON.fullmatch(name)):
                yield name

    return follow_needs(
        editor,
        own,
        [PurePosixPath(member).name for member in own],
        is_excluded=lambda soname: matches(soname, declared) or is_supplied(soname),
        find=lambda folder, soname: editor.read(folder / soname),
        outside_needs=outside_needs,
        own_folders=lambda elf, is_graft: _own_folders(elf, is_graft, job, editor.compilers),
    )


def _own_folders(elf: Elf, is_graft: bool, job: Job, compilers: Compilers) -> Iterator[Path]:
    for entry in elf.search_paths:
        if ORIGIN.match(entry):
            if is_graft:
                yield elf.path.resolve().parent / ORIGIN.sub(".", entry)
        elif entry.startswith("/") and not (compilers.isolated and in_host_folder(entry)):
            # A cached binary may name another checkout's work folder, which has since moved on.
            _, is_work, rest = entry.rpartition(f"/{job.work.parent.name}/{job.name}/")
            yield job.work / rest if is_work else Path(entry)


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


def _confirm_patches(editor: TreeEditor, grafts: Sequence[Graft]) -> None:
    old_names = {each.soname for each in grafts if not each.member.endswith(f"/{each.soname}")}
    binaries = editor.elves() if old_names else {}
    unpatched = [
        f"{member} still asks for {name}"
        for member, elf in binaries.items()
        for name in sorted(old_names.intersection(elf.needed))
    ]
    if unpatched:
        raise BuildError(
            "patchelf reported success, and did not point the binaries at the grafted libraries.",
            evidence=[*unpatched, f"Log: {editor.log}"],
            cure="Install packager again: a working patchelf comes with it.",
        )


def _oldest_platform(editor: TreeEditor) -> Platform:
    binaries, job = editor.elves(), editor.job
    inside = {PurePosixPath(member).name for member in binaries}
    known = job.platform.policies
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
