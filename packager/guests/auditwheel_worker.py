"""auditwheel's own command, on an unpacked wheel. This is the only code that reaches inside it.

Usage: python auditwheel_worker.py TREE repair [OPTIONS] EMPTY_FILE_NAMED_AS_THE_WHEEL

Three costs go: unzipping twice and zipping once; walking every symbol in Python once for each
policy; and asking the package manager for an SBOM that the licenses stage replaces.
patchelf is not run: its options for each file go to edits.json, beside that empty file.
"""

import importlib
import json
import os
import struct
import sys
from pathlib import Path
from typing import Any

_MODULE_ENTRY_POINTS = (b"init", b"PyInit_", b"PyModExport_", b"_cffi_pypyinit_")


def _work_in_place(tree: Path) -> None:
    def start(self: Any, in_wheel: Path, out_wheel: Path | None = None) -> None:
        self.in_wheel, self.out_wheel, self.path = in_wheel, out_wheel, tree

    def members(self: Any) -> list[Path]:
        return sorted(path.relative_to(tree) for path in tree.rglob("*") if path.is_file())

    context: Any = importlib.import_module("auditwheel.wheeltools").InWheelCtx
    context.__init__ = start
    context.__enter__ = lambda self: self
    context.__exit__ = lambda self, *error: None
    context.name = tree
    context.iter_files = members
    os.chdir(tree)


class _RelevantSymbols:
    """auditwheel looks only for undefined symbols and for the entry points of modules."""

    def __init__(self, elf: Any, table: Any) -> None:
        names = table.stringtable.data()
        layout = ("<" if elf.little_endian else ">") + (
            "L2xH16x" if elf.elfclass == 64 else "L10xH"
        )
        self._symbols = [
            table.get_symbol(number)
            for number, (start, section) in enumerate(struct.iter_unpack(layout, table.data()))
            if section == 0 or names.startswith(_MODULE_ENTRY_POINTS, start)
        ]

    def iter_symbols(self) -> list[Any]:
        return self._symbols


def _read_symbols_once() -> None:
    elfutils: Any = importlib.import_module("auditwheel.elfutils")
    usual = elfutils._get_section_by_type
    known: dict[str, _RelevantSymbols | None] = {}

    def section(elf: Any, kind: type) -> Any:
        if kind is not elfutils.SymbolTableSection:
            return usual(elf, kind)
        path = os.path.realpath(elf.stream.name)
        if path not in known:
            table = usual(elf, kind)
            known[path] = None if table is None else _RelevantSymbols(elf, table)
        return known[path]

    elfutils._get_section_by_type = section


def _pass_over_hash_tables() -> None:
    """pyelftools parses each whole, whenever it looks for any section."""
    elffile: Any = importlib.import_module("elftools.elf.elffile")
    plain = importlib.import_module("elftools.elf.sections").Section
    elffile.GNUHashSection = elffile.ELFHashSection = lambda *given: plain(*given[:3])


def _leave_edits_to_packager(listed: Path) -> None:
    patcher: Any = importlib.import_module("auditwheel.patcher")
    usual = patcher._Patchelf.apply_updates

    def apply_updates(self: Any) -> None:
        commands: list[list[Any]] = []
        patcher.check_call = commands.append
        usual(self)
        edits = {str(path): options for _, *options, path in commands}
        listed.write_text(json.dumps(edits), encoding="utf-8")

    patcher._Patchelf.apply_updates = apply_updates
    patcher._Patchelf.get_rpath_direct = lambda self, path: _search_path(path)


def _search_path(path: Path) -> str:
    """patchelf would read the whole file to print it."""
    elffile: Any = importlib.import_module("elftools.elf.elffile")
    with path.open("rb") as stream:
        segments = elffile.ELFFile(stream).iter_segments("PT_DYNAMIC")
        tags = {tag["d_tag"]: tag for each in segments for tag in each.iter_tags()}
    if "DT_RUNPATH" in tags:
        return str(tags["DT_RUNPATH"].runpath)
    return str(tags["DT_RPATH"].rpath) if "DT_RPATH" in tags else ""


def _graft_too(promised: list[str]) -> None:
    policy: Any = importlib.import_module("auditwheel.policy")
    usual = policy._fixup_musl_libc_soname  # it gives each policy its list of libraries
    policy._fixup_musl_libc_soname = lambda *given: usual(*given).difference(promised)


def main() -> None:
    _work_in_place(Path(sys.argv.pop(1)))
    _read_symbols_once()
    _pass_over_hash_tables()
    _graft_too(os.environ.get("PACKAGER_GRAFT_PROMISED", "").split())
    _leave_edits_to_packager(Path(sys.argv[-1]).with_name("edits.json"))
    repair: Any = importlib.import_module("auditwheel.repair")
    repair.create_sbom_for_wheel = lambda **_: None
    sys.exit(importlib.import_module("auditwheel.main").main())


if __name__ == "__main__":
    main()
