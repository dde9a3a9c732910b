"""Runs auditwheel on the unpacked wheel: in place where that is known to work, else as usual."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packager import process
from packager.errors import BuildError
from packager.files import copy_file, empty_folder, remove
from packager.folders import own_file
from packager.provision.bundled_tools import bundled_tool, tool_version
from packager.stages.repair.builder_paths import forget_prefix, names_prefix
from packager.stages.repair.cxx_runtime import CXX_RUNTIME
from packager.stages.repair.needs import Needs, grafted_member
from packager.stages.tree_editor import TreeEditor
from packager.stages.values import Graft
from packager.warm_workers import Tool
from packager.wheels.reader import unpack_wheel
from packager.wheels.tree import WheelTree
from packager.wheels.writer import write_wheel

# auditwheel_worker.py reaches inside these; a test compares its result with the stock command's.
TESTED_VERSIONS = frozenset({"6.8.2"})

_IN_PLACE = Tool(
    (str(own_file("guests/auditwheel_worker.py")),),
    tuple(f"auditwheel.{each}" for each in ("main", "main_repair", "repair", "wheel_abi")),
)
_STOCK = Tool(("-m", "auditwheel"), ("auditwheel.main",))


def is_tested_auditwheel() -> bool:
    """Only that works in place, and can graft a library that the policy promises."""
    return tool_version("auditwheel") in TESTED_VERSIONS


def warm_up() -> None:
    (_IN_PLACE if is_tested_auditwheel() else _STOCK).warm_up()


def run_auditwheel(editor: TreeEditor, needs: Needs) -> Needs:
    """Returns the needs with the members that they were grafted as."""
    tree, log, scratch = editor.tree, editor.log, editor.workspace.root / "repair"
    # It is shown exactly the libraries that were chosen, so the host's cannot slip in.
    chosen = empty_folder(scratch) / "libraries"
    needs = replace(needs, grafts=_offer(needs.grafts, empty_folder(chosen), tree))
    # The tag is packager's to set and the gates' to judge; `auto` also works across architectures.
    options: list[str | Path] = ["repair", "--plat", "auto", "--no-update-tags", "-z", "0"]
    options += ["--ldpaths", chosen, "-w", scratch / "out"]
    options += [f"--exclude={soname}" for soname in sorted({*needs.excluded, CXX_RUNTIME})]
    if editor.job.settings.cpu_baseline != "x86-64":
        options.append("--disable-isa-ext-check")  # the baseline-cpu gate knows the true baseline
    env = {
        "PATH": f"{bundled_tool('patchelf').parent}:{process.SYSTEM_PATH}",
        "PACKAGER_GRAFT_PROMISED": " ".join(sorted(needs.promised)),
    }
    in_place, wheel = is_tested_auditwheel(), scratch / _name_with_libc(editor)
    if in_place:
        wheel.touch()
        finished = _IN_PLACE.run([tree.root, *options, wheel], env=env, cwd=scratch, log=log)
    else:
        write_wheel(tree, scratch, level=0).replace(wheel)
        finished = _STOCK.run([*options, wheel], env=env, cwd=scratch, log=log)
    if not finished.ok:
        raise process.failure("auditwheel could not repair the wheel.", "auditwheel", finished, log)
    if in_place:
        _apply_edits(editor, wheel.with_name("edits.json"))
    else:
        _take_result(tree, scratch / "out" / wheel.name, log)
    remove(scratch)
    return needs


def _apply_edits(editor: TreeEditor, listed: Path) -> None:
    edits = json.loads(listed.read_bytes()) if listed.exists() else {}
    with process.thread_pool(2) as pool:
        list(pool.map(lambda path: editor.patchelf(Path(path), *edits[path]), edits))


def _offer(grafts: Sequence[Graft], folder: Path, tree: WheelTree) -> tuple[Graft, ...]:
    if not any(names_prefix(graft.origin) for graft in grafts):
        for graft in grafts:
            (folder / graft.soname).symlink_to(graft.origin)
        return tuple(grafts)
    # All are copied, or one's search path would lead to another's original.
    for graft in grafts:
        copy_file(graft.origin, copy := folder / "copies" / graft.origin.name)
        forget_prefix(copy)
        (folder / graft.soname).symlink_to(copy)
    return tuple(
        replace(each, member=grafted_member(tree, folder / each.soname)) for each in grafts
    )


def _name_with_libc(editor: TreeEditor) -> str:
    """Of a module that needs no C library, auditwheel can learn the kind only from the tag."""
    name, platform = editor.tree.name, editor.job.platform
    if not name.platform.startswith("linux_"):
        return str(name)
    needed = {library for elf in editor.elves().values() for library in elf.needed}
    family = (
        "musllinux_1_2"
        if any(each.startswith("libc.musl-") for each in needed)
        else "manylinux_2_17"
    )
    return str(replace(name, platform=f"{family}_{platform.cpu}"))


def _take_result(tree: WheelTree, repaired: Path, log: Path) -> None:
    if not repaired.is_file():
        raise BuildError("auditwheel reported success, and wrote no wheel.", evidence=f"Log: {log}")
    unpack_wheel(repaired, empty_folder(tree.root))
    remove(tree.dist_info / "sboms/auditwheel.cdx.json")
