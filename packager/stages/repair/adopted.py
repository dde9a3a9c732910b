"""Repair of a wheel that was built elsewhere: only if it needs one, and only what needs it."""

import importlib.util
import posixpath
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from packager import events
from packager.accelerators.accelerator import accelerator_of, host_libraries
from packager.binaries.binary import Binary, mapped
from packager.binaries.elf import Elf
from packager.errors import BuildError
from packager.files import copy_file, empty_folder, everything_in, file_sha256, matches, remove
from packager.gates.linking import exclusions
from packager.stages.context import Context, Made
from packager.stages.repair import repair
from packager.stages.tree_editor import TreeEditor
from packager.stages.values import Arrival, Compiled, Graft, Repaired
from packager.stages.workspace import Workspace
from packager.toolchains.compilers import Compilers
from packager.wheels.grafts import original_name
from packager.wheels.tree import WheelTree
from packager.wording import listing

# Both Microsoft's and Apple's certificates end the file as PKCS #7 data, which has this identifier.
_SIGNED_DATA = bytes.fromhex("06092a864886f70d010702")
_LONGEST_SIGNATURE = 64 << 10
_REPAIR_THERE = "Repair it where it was built, with auditwheel, delocate or delvewheel"


def repair_adopted(context: Context, compilers: Compilers, tree: WheelTree) -> Made[Repaired]:
    arrival, job, workspace = context.arrival, context.job, context.workspace
    assert arrival
    editor = TreeEditor(tree, workspace, compilers, context.log("repair"))
    binaries = editor.binaries()
    declared = (*exclusions(job.settings, arrival.facts), *host_libraries(accelerator_of(job)))
    unmet = [(member, name) for member, name in arrival.unmet if member in binaries]
    left_out = {name for _, name in unmet if matches(posixpath.basename(name), declared)}
    faulty = {member for member, name in unmet if name not in left_out}
    faulty |= binaries.keys() & arrival.straying
    # Under its own tag, such as linux_x86_64, it may have counted on more than the new one has.
    wanted = bool(faulty) or tree.name.platform != arrival.name.platform
    earlier = _earlier_grafts(arrival, binaries)
    if wanted and job.platform.system.repair_tools and not arrival.origin.repaired_by:
        made = _repair(context, editor, faulty)
        grafts = (*earlier, *made.value.grafts)
        return replace(made, value=replace(made.value, grafts=grafts))
    excluded = tuple(sorted(map(posixpath.basename, left_out)))
    linked = arrival.facts.linked if arrival.facts else ()
    return Made(Repaired(tree, earlier, excluded=excluded, linked=linked), everything_in(tree.root))


def _repair(context: Context, editor: TreeEditor, faulty: set[str]) -> Made[Repaired]:
    tree, job, binaries = editor.tree, context.job, editor.binaries()
    if importlib.util.find_spec(job.platform.system.repair_tools[0]) is None:
        raise BuildError(
            f"{tree.name} is not repaired, and the tools for that come with an extra.",
            cure=f"Run `pip install 'wheel-packager[cross]'`. Or: {_REPAIR_THERE}.",
        )
    originals = empty_folder(context.workspace.root / "originals")
    # A signature would not survive even an edit that changes nothing. ELF files have none.
    signable = [member for member, each in binaries.items() if not isinstance(each, Elf)]
    for member in signable:
        copy_file(tree.root / member, originals / member)
    # No toolchain is at hand whose C++ runtime could be shipped.
    toolchain = job.settings.toolchain.model_copy(update={"cxx_runtime": "system"})
    workspace = Workspace(
        job.with_settings(toolchain=toolchain, links_to=()), context.workspace.subfolder
    )
    unrepaired = replace(tree.name, platform=job.platform.fill(job.platform.system.unrepaired_tag))
    (given := WheelTree(tree.root, unrepaired)).write_wheel_file()
    try:
        made = repair(replace(context, workspace=workspace), editor.compilers, given, Compiled())
    except BuildError as error:
        if "toolchain.packages" in error.cure:
            error.cure = (
                f"{_REPAIR_THERE}. Or name a folder that holds them in repair.search. "
                "If the user's machine supplies one, add its full name to repair.exclude."
            )
        raise
    for member in set(signable) - faulty:
        copy_file(originals / member, tree.root / member)
    _refuse_lost_signatures(tree, {name: originals / name for name in faulty if name in signable})
    remove(originals)
    tree.write_wheel_file()
    if grafted := [each.soname for each in made.value.grafts]:
        events.note(f"[{job.name}] grafted {listing(grafted)}")
    return replace(made, value=replace(made.value, tree=tree))


def _refuse_lost_signatures(tree: WheelTree, originals: Mapping[str, Path]) -> None:
    if lost := [
        member
        for member, original in sorted(originals.items())
        if _has_certificate(original) and file_sha256(original) != file_sha256(tree.root / member)
    ]:
        raise BuildError(
            f"{tree.name} needs repair, and that would break the signatures of its binaries.",
            evidence=lost,
            cure=f"{_REPAIR_THERE}, and sign after that.",
        )


def _has_certificate(path: Path) -> bool:
    with mapped(path) as data:
        return _SIGNED_DATA in data[-_LONGEST_SIGNATURE:]


def _earlier_grafts(arrival: Arrival, binaries: Mapping[str, Binary]) -> tuple[Graft, ...]:
    return tuple(
        Graft(name, member, binaries[member].path, _chain(member, arrival, binaries))
        for member, name in arrival.outsiders.items()
        if member in binaries
    )


def _chain(member: str, arrival: Arrival, binaries: Mapping[str, Binary]) -> tuple[str, ...]:
    """What brought it in, starting with one of the project's own binaries if there is one."""
    way = [member]
    while way[0] in arrival.outsiders:
        name = posixpath.basename(way[0]).lower()
        users = [
            user
            for user, binary in binaries.items()
            if user not in way and name in (posixpath.basename(e).lower() for e in binary.needed)
        ]
        if not users:
            break
        way.insert(0, min(users, key=lambda user: (user in arrival.outsiders, user)))
    return tuple(original_name(e) if e in arrival.outsiders else e for e in way[:-1])
