"""The repair stage: outside libraries are grafted in, and the builder's folders are forgotten."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from packager import events
from packager.binaries.binary import holds_bytes
from packager.files import everything_in
from packager.late import late
from packager.stages.appended_data import appended_data_kept, restore_grafts
from packager.stages.context import Context, Made
from packager.stages.early_deflating import deflate_early
from packager.stages.repair.linux import repair_linux
from packager.stages.repair.provenance import Products
from packager.stages.tree_editor import TreeEditor
from packager.stages.values import Compiled, Repaired
from packager.toolchains.compilers import Compilers
from packager.wheels.crates import each_once
from packager.wheels.tree import WheelTree

_REPAIRS: dict[str, Callable[..., Repaired]] = {
    "elf": repair_linux,
    "macho": late("stages.repair.macos", "repair_macos"),
    "pe": late("stages.repair.windows", "repair_windows"),
}


def repair(
    context: Context, compilers: Compilers, tree: WheelTree, *compiled: Compiled
) -> Made[Repaired]:
    workspace = context.workspace
    deflate_early(context, everything_in(tree.root))
    if context.job.platform.is_pure:
        return Made(Repaired(tree), everything_in(workspace.tree))
    editor = TreeEditor(
        tree, workspace, compilers, context.log("repair"), partial(deflate_early, context)
    )
    with appended_data_kept(editor):
        repaired = _REPAIRS[context.job.platform.system.binary_format](
            editor, context.toolchain, compiled[-1].packages
        )
    restore_grafts(editor, repaired.grafts)
    deflate_early(context, (tree.root / graft.member for graft in repaired.grafts))
    repaired.tree.write_wheel_file()
    repaired = _with_provenance(repaired, editor, compiled)
    origins = [graft.origin for graft in repaired.grafts]
    return Made(repaired, everything_in(workspace.tree, workspace.debug), origins)


def _with_provenance(
    repaired: Repaired, editor: TreeEditor, compiled: Sequence[Compiled]
) -> Repaired:
    """What a test program was made of is not in the wheel."""
    products = Products(each for step in compiled for each in step.products)
    grafted = {graft.member: graft.origin for graft in repaired.grafts}
    makers = {
        member: products.makers(binary, by_name=member not in grafted)
        for member, binary in editor.binaries().items()
        if grafted.get(member, editor.workspace.root).is_relative_to(editor.workspace.root)
    }
    found = {member: products.provenance(each) for member, each in makers.items() if each}
    _warn_of_second_runtime({member: each.archives for member, each in found.items()})
    archives = {archive for each in found.values() for archive in each.archives}
    # An import library only names a DLL.
    archives = {path for path in archives if not (path.is_file() and holds_bytes(path, b".idata$"))}
    return replace(
        repaired,
        static_archives=tuple(sorted(archives)),
        built=tuple(found),
        folders=tuple(sorted({folder for each in found.values() for folder in each.folders})),
        unoptimised=tuple(sorted({name for each in found.values() for name in each.unoptimised})),
        crates=each_once(crate for each in found.values() for crate in each.crates),
    )


def _warn_of_second_runtime(linked: Mapping[str, Iterable[Path]]) -> None:
    libraries = [
        PurePosixPath(output).name
        for output, archives in linked.items()
        if {".so", ".dll", ".pyd"} & set(PurePosixPath(output).suffixes)
        and any(archive.name == "libc++.a" for archive in archives)
    ]
    if len(libraries) > 1:
        events.warn(
            f"{', '.join(libraries)} each hold a copy of libc++. "
            "A C++ exception must not pass from one to another."
        )
