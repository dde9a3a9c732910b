"""Strips the project's binaries before anything patches them, and keeps what was taken."""

from pathlib import Path

from packager import events
from packager.formats.elf import Elf, read_elf
from packager.formats.wheel_tree import WheelTree
from packager.settings.plan import Job
from packager.stages.binaries import objcopy, read_binaries
from packager.toolchains.kit import Kit

_OPTIONS = {"all": "--strip-all", "debug": "--strip-debug"}


def strip_binaries(tree: WheelTree, job: Job, kit: Kit, debug: Path, log: Path) -> None:
    level = job.settings.repair.strip
    if level == "none":
        return
    removable = (".debug_", ".symtab") if level == "all" else (".debug_",)
    for member, elf in read_binaries(tree, job.platform).items():
        if not any(section.startswith(removable) for section in elf.sections):
            continue
        path = tree.root / member
        stripped = debug / "stripped"
        objcopy(kit, _OPTIONS[level], path, stripped, log=log)
        if not _still_loads(read_elf(stripped)):
            events.warn(
                f"{member} is left unstripped: stripping breaks it, as it was patched earlier."
            )
            stripped.unlink()
            continue
        kept = debug / _debug_name(member, elf)
        kept.parent.mkdir(parents=True, exist_ok=True)
        objcopy(kit, "--only-keep-debug", path, kept, log=log)
        stripped.chmod(path.stat().st_mode)
        stripped.replace(path)


def _still_loads(elf: Elf) -> bool:
    return all(
        (each.address - each.offset) % (each.alignment or 1) == 0 for each in elf.load_segments
    )


def _debug_name(member: str, elf: Elf) -> str:
    """Where gdb looks, below its debug-file-directory."""
    if elf.build_id:
        return f".build-id/{elf.build_id[:2]}/{elf.build_id[2:]}.debug"
    return f"{member}.debug"
