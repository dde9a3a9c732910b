"""Fuzzes the readers of untrusted binaries and archives. Anything but FormatError is a finding.

Usage: .venv/bin/uv pip install atheris; .venv/bin/python scripts/fuzz.py [--seconds N] [READER...]
An input that crashes a reader, hangs it or exhausts memory is kept under --work.
"""

import argparse
import gzip
import os
import struct
import subprocess
import sys
import tempfile
import zipfile
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import atheris

with atheris.instrument_imports(include=["packager"]):
    from packager.binaries import (
        elf,
        elf_edit,
        elf_layout,
        elf_relink,
        elf_strip,
        entry_code,
        fatbin,
        macho,
        offload_bundles,
        pe,
        spirv,
        wasm,
    )
    from packager.binaries.code_digest import code_digest
    from packager.errors import FormatError
    from packager.files import empty_folder
    from packager.gates.request import GateRequest
    from packager.gates.running import run_gates
    from packager.gates.static import metadata
    from packager.gates.static.regressions import symbols
    from packager.publish.preflight.pypi_zip_rules import zip_problems
    from packager.settings.model import Settings
    from packager.wheels import reader, tarball, variant_json

WHEEL = "demo-1.0-py3-none-any.whl"
DOCUMENTS = ("METADATA", "WHEEL", "RECORD", "packager.json")


def read_symbols(binary):
    if binary:
        binary.imports()
        binary.firm_exports()
        binary.module_hooks()
        binary.uses_python()
        code_digest(binary)
        assert 0 <= binary.appended_size() < binary.path.stat().st_size
        entry_code.is_program(binary)
        keeps_size(binary.path, lambda path: entry_code.exit_at_entry(path, binary))


def keeps_size(path, edit):
    size = path.stat().st_size
    with suppress(FormatError):
        edit(path)
    assert path.stat().st_size == size


def edit_elf(path):
    content = path.read_bytes()
    for edit in (
        elf_edit.weaken_unique_symbols,
        partial(elf_edit.rename_versions, rename=private_version, needed_from=None),
        partial(elf_edit.rename_versions, rename=private_version, needed_from="libc.so.6"),
        partial(elf_edit.offer_only, allowed=lambda name, version: version < "V2"),
        partial(elf_edit.leave_to_others, names={"f"}),
    ):
        path.write_bytes(content)
        keeps_size(path, edit)


def relink_elf(path):
    """An edit is declined with nothing written, or can be read back and edited again."""
    content = path.read_bytes()
    options = ["--set-soname", "libnew.so", "--replace-needed", "libc.so.6", "libd.so.6"]
    for search_path in ("$ORIGIN/new", "$ORIGIN/newer"):
        before = path.read_bytes()
        if not elf_relink.relink(path, [*options, "--set-rpath", search_path]):
            assert path.read_bytes() == before
            break
        assert loader_view(path)[1:] == (b"libnew.so", search_path.encode())
    path.write_bytes(content)
    if not elf_strip.strip_in_place(path, first=lambda: None):
        assert path.read_bytes() == content
        return
    stripped = loader_view(path)
    path.write_bytes(content)
    assert stripped == loader_view(path)


def loader_view(path):
    """The tags, the name and the search path."""
    with path.open("rb") as stream:
        layout = elf_layout.Layout(stream)
        strings, values = layout.content(layout.strings), dict(layout.tags)
    texts = (strings[values.get(tag, 0) :].partition(b"\0")[0] for tag in (14, 29))
    return layout.tags, *texts


def private_version(name):
    return name.replace("V", "P").replace("GLIBC", "PRIVC")


def read_elf(path):
    read_symbols(elf.read_elf(path))


def read_fatbin(path):
    if size := path.stat().st_size:
        fatbin.read_device_code(path, SimpleNamespace(sections={".nv_fatbin": (0, size)}))


def read_offload_bundles(path):
    sections = {offload_bundles.SECTION: (0, size := path.stat().st_size)}
    offload_bundles.read_targets(SimpleNamespace(path=path, sections=sections if size else {}))


def read_macho(path):
    if macho.is_macho(path):
        read_symbols(macho.read_macho(path))


def read_wheel(path):
    reader.read_dist_info(path, "METADATA")
    reader.unpack_wheel(path, empty_folder(path.with_name("unpacked")))
    with reader.open_wheel(path) as archive:
        list(zip_problems(path, archive))


def read_documents(path):
    """The static gates, on the dist-info files that the input holds between form feeds."""
    parts = path.read_bytes().split(b"\f")
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in zip(DOCUMENTS, parts, strict=False):
            archive.writestr(f"demo-1.0.dist-info/{name}", content)
    # Starting twine for each input would leave no time for the rest.
    metadata._ask_twine = lambda *arguments: ()
    run_gates(path, GateRequest(Settings(), path.with_name("work"), path.with_name("logs")))


READERS = {
    "documents": read_documents,
    "elf": read_elf,
    "elf-edit": edit_elf,
    "elf-relink": relink_elf,
    "fatbin": read_fatbin,
    "macho": read_macho,
    "offload": read_offload_bundles,
    "spirv": lambda path: (spirv.read_shaders(path), spirv.is_cut_short(path)),
    "pe": lambda path: read_symbols(pe.read_pe(path)),
    "symbols": lambda path: symbols._names(path.read_text(errors="replace").split("\n")),
    "tarball": lambda path: tarball.unpack_tarball(path, empty_folder(path.with_name("unpacked"))),
    "variants": lambda path: variant_json.merge_variants(
        ("it", each) for each in path.read_bytes().split(b"\f")
    ),
    "wasm": lambda path: read_symbols(wasm.read_wasm(path)),
    "wheel": read_wheel,
}


def seeds(kind, folder):
    """Small, sound inputs, made as the tests make them."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.gates import Bench
    from support.wheels import make_wheel

    bench, calls = Bench(folder), "int getpid(void); int f(void) { return getpid(); }"
    if kind == "documents":
        bundled = [{"library": "liba.so", "license": "MIT", "license-files": ["a"], "path": "a"}]
        wheel = bench.wheel(
            platform="any",
            facts={"cuda": "13.0", "bundled": bundled},
            metadata="Requires-Dist: a>1\nRequires-Python: >3\nLicense-Expression: MIT OR ISC\n",
        )
        return [b"\f".join(reader.read_dist_info(wheel, name) for name in DOCUMENTS)]
    if kind == "symbols":
        return [b"_ZN4demo3addEii\n_ZNK4demo5ThingIiE4sizeEv\n_ZTVN4demo1AE\n?add@demo@@YAHHH@Z"]
    if kind == "variants":
        labels = [variant_json.variant_json(e, {"nvidia": {"cuda": [e]}}) for e in ("a", "b")]
        return [b"\f".join(labels)]
    if kind == "tarball":
        members = {"demo/a.py": Path(__file__), "demo/b": tarball.Link("a.py")}
        packed = tarball.write_tarball(folder / "demo.tar.gz", members).read_bytes()
        return [packed, gzip.decompress(packed)]
    if kind == "offload":
        name = b"hipv4-amdgcn-amd-amdhsa--gfx90a"
        bundle = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<4Q", 1, 0, 1, len(name)) + name
        return [bundle, b"CCOB\1\0\0\0" + bytes(12) + zlib.compress(bundle)]
    if kind == "spirv":
        words = (0x07230203, 0x10000, 0, 9, 0, 0x20011, 1, 0x3000F, 5, 1, 0x10038)
        return [struct.pack("<11I", *words)]
    if kind == "fatbin":
        entry = struct.pack("<H2xIQ10xHI8xQ", 2, 48, 8, 1, 80, 0) + bytes(8)
        return [struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry]
    small, versions = ["-Wl,-z,noseparate-code,-z,norelro"], folder / "versions"
    versions.write_text("V1 { f; }; V2 { } V1;")
    made = {
        "elf": lambda: [
            bench.library(calls, "-s", "-Wl,-z,noseparate-code,-rpath,$ORIGIN,--build-id"),
            bench.cross("arm-linux-gnueabihf", calls),
            bench.program("int main(void) { return 0; }", *small),
        ],
        "elf-edit": lambda: [bench.library(calls, *small, f"-Wl,--version-script={versions}")],
        "elf-relink": lambda: [
            *made["elf-edit"](),
            bench.library(calls, *small, "-s", "-Wl,--build-id,--spare-dynamic-tags=1,-rpath,/f"),
            bench.cross("aarch64-linux-gnu", calls),
        ],
        "macho": lambda: [bench.cross("aarch64-macos.11.0", name="libdemo.dylib")],
        "pe": lambda: [bench.cross("x86_64-windows-gnu", name="demo.dll")],
        "wasm": lambda: [bench.wasm(calls, bench.wasm(name="libinner.so"))],
        "wheel": lambda: [make_wheel(folder, {"demo/a.py": "a = 1\n" * 50}, WHEEL)],
    }
    return [path.read_bytes() for path in made[kind]()]


def fuzz(reader, work, seconds):
    corpus = work / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for number, content in enumerate(seeds(reader, Path(scratch))):
            (corpus / f"seed-{number}").write_bytes(content)

    def attempt(content):
        (work / WHEEL).write_bytes(content)
        with suppress(FormatError):
            READERS[reader](work / WHEEL)

    os.chdir(work)
    limits = [f"-max_total_time={seconds}", "-timeout=30", "-rss_limit_mb=1024", "-verbosity=0"]
    atheris.Setup([sys.argv[0], str(corpus), "-print_final_stats=1", *limits], attempt)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", metavar="READER", help=", ".join(READERS))
    parser.add_argument("--seconds", type=int, default=180, help="for each reader")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "packager-fuzz"))
    options = parser.parse_args()
    if unknown := set(options.readers) - set(READERS):
        parser.error(f"not known: {', '.join(sorted(unknown))}")
    if len(options.readers) == 1:
        return fuzz(
            options.readers[0], options.work.resolve() / options.readers[0], options.seconds
        )
    # atheris ends the process when it is done, so each reader gets its own.
    command = [sys.executable, __file__, f"--seconds={options.seconds}", f"--work={options.work}"]
    failed = [r for r in options.readers or READERS if subprocess.run([*command, r]).returncode]
    print(f"Findings in: {', '.join(failed)}" if failed else "No findings.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
