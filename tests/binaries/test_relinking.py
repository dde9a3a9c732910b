"""Libraries that are edited in place must load, and must survive the tools that come after."""

import functools
import shutil
import struct
import subprocess
import tracemalloc

import pytest

from packager.binaries.elf import read_elf
from packager.binaries.elf_relink import relink
from packager.binaries.elf_strip import strip_in_place
from packager.provision import conda
from packager.provision.bundled_tools import bundled_tool
from packager.provision.qemu import emulator_for
from support.cli import write_files
from support.gates import arm_compiler
from support.wheels import compile_library

VERSIONED = """
int old(void) { return 1; } int new(void) { return 40; }
__asm__(".symver old, f@V1"); __asm__(".symver new, f@@V2");
"""
# It has all that a loader must still find: versions, zeroed and thread-local data, a constructor.
USER = """
int f(void); static int zeros[9999]; __thread int one = 1; static int started;
__attribute__((constructor)) static void start(void) { started = 1; }
int answer(void) { return f() + one + started + zeros[9998]++; }
"""
OPENER = """
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **words) {
    void *library = dlopen(words[1], RTLD_NOW);
    return library ? ((int (*)(void))dlsym(library, "answer"))() : puts(dlerror()) * 0;
}
"""
GRAFT = ["--replace-needed", "libf.so.1", "libf-0123abcd.so.1"]
GRAFT += ["--force-rpath", "--set-rpath", "$ORIGIN/libs"]


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


def compiler_for_arm(source, output, *flags, kind="-shared"):
    output.parent.mkdir(parents=True, exist_ok=True)
    command = [*arm_compiler(), kind, "-fPIC", "-x", "c", "-", "-x", "none", "-o", output, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return output


def graft(folder, compile_it=compile_library):
    """The library to link against. Only its renamed copy can be found at run time."""
    script = (
        write_files(folder, {"versions": "V1 { global: f; local: *; }; V2 { f; } V1;"}) / "versions"
    )
    flags = ("-Wl,-soname,libf.so.1", f"-Wl,--version-script={script}")
    original = compile_it(VERSIONED, folder / "built/libf.so.1", *flags)
    (folder / "libs").mkdir()
    renamed = folder / "libs" / GRAFT[2]
    shutil.copy(original, renamed)
    assert relink(renamed, ["--set-soname", renamed.name, "--remove-rpath"])
    assert read_elf(renamed).soname == renamed.name
    return original


@functools.cache
def old_glibc():
    subdir = conda.host_subdir()
    return next(conda.provide("glibc 2.17", f"sysroot_{subdir}=2.17").path.glob("*/sysroot/lib64"))


@pytest.fixture(scope="module")
def opener(tmp_path_factory):
    """It asks for nothing that glibc 2.17 lacks."""
    return compile_library(OPENER, tmp_path_factory.mktemp("opener") / "open", "-ldl", kind="-pie")


def assert_loads(opener, library):
    (loader,) = old_glibc().glob("ld-linux*")
    for launcher in ([], [loader, "--inhibit-cache", "--library-path", old_glibc()]):
        ran = run(*launcher, opener, library)
        assert ran.returncode == 42, ran
    assert not run("readelf", "--all", "--wide", library).stderr


def assert_has_room_for_a_program_header(library):
    """patchelf before 0.18 adds one without seeing what it covers."""
    (count,) = struct.unpack_from("<H", library.read_bytes(), 56)
    assert min(at for at, size in read_elf(library).sections.values() if size) >= 120 + 56 * count


def with_gnu_ld(*flags):
    return lambda bench, output, needed: compile_library(USER, output, needed, *flags)


def with_lld(bench, output, needed):
    target = f"{read_elf(needed).arch}-linux-gnu"
    return shutil.copy(bench.cross(target, USER, str(needed), "-ftls-model=initial-exec"), output)


LAYOUTS = {
    "notes first": with_gnu_ld("-Wl,--build-id", "-fcf-protection=none", "-g"),
    "hash table first": with_gnu_ld("-Wl,--build-id=none,--hash-style=sysv,-z,noseparate-code"),
    "no spare tag": with_gnu_ld("-Wl,--spare-dynamic-tags=1,-z,now,-z,relro"),
    "large pages": with_gnu_ld("-Wl,-z,max-page-size=0x200000,-z,noseparate-code"),
    "lld": with_lld,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_edited_library_loads_and_can_be_edited_and_stripped(bench, tmp_path, opener, layout):
    library = tmp_path / "libuser.so"
    LAYOUTS[layout](bench, library, graft(tmp_path))
    before = read_elf(library)
    assert run(opener, library).returncode != 42
    assert relink(library, GRAFT)
    assert_loads(opener, library)
    once = read_elf(library)
    assert (once.rpath, once.runpath, once.build_id) == (("$ORIGIN/libs",), (), before.build_id)
    assert once.version_needs[GRAFT[2]] == ("V2",)
    assert (once.exports(), once.appended_size()) == (before.exports(), 0)
    assert_has_room_for_a_program_header(library)

    assert relink(library, ["--set-rpath", "$ORIGIN/elsewhere:$ORIGIN/libs"])
    twice = read_elf(library)
    assert (twice.rpath, twice.runpath) == ((), ("$ORIGIN/elsewhere", "$ORIGIN/libs"))
    assert len(twice.load_segments) == len(once.load_segments) == len(before.load_segments) + 1
    assert_loads(opener, library)

    for tool in (["strip"], [bundled_tool("patchelf"), "--set-soname", "libwith-a-longer-name.so"]):
        copy = shutil.copy(library, tmp_path / "libcopy.so")
        assert run(*tool, copy).stderr == ""
        assert_loads(opener, copy)


@pytest.mark.parametrize("layout", ["notes first", "large pages"])
def test_stripping_in_place_keeps_what_objcopy_keeps(bench, tmp_path, opener, layout):
    library, usual, seen = tmp_path / "libuser.so", tmp_path / "usual.so", []
    LAYOUTS[layout](bench, library, graft(tmp_path))
    whole = library.read_bytes()
    assert run("objcopy", "--strip-all", library, usual).returncode == 0
    assert strip_in_place(library, first=lambda: seen.append(library.read_bytes()))
    assert seen == [whole]
    assert section_contents(library) == section_contents(usual)
    assert library.stat().st_size < len(whole)
    assert read_elf(library).appended_size() == 0
    assert relink(library, GRAFT)
    assert_loads(opener, library)


def section_contents(path):
    content, sections = path.read_bytes(), read_elf(path).sections
    return {
        name: None if name in {".bss", ".shstrtab"} else content[at : at + size]
        for name, (at, size) in sections.items()
    }


def with_size(library, name, change):
    """Only in the section's header, which the loader does not read."""
    content, sections = bytearray(library.read_bytes()), read_elf(library).sections
    at = struct.unpack_from("<Q", content, 40)[0] + 64 * list(sections).index(name) + 32
    struct.pack_into("<Q", content, at, change(sections[name][1]))
    library.write_bytes(content)
    return library


def test_stripping_in_place_leaves_an_unusual_end_to_objcopy(bench):
    edited = bench.library(USER, "-g")
    assert relink(edited, GRAFT)
    ragged = with_size(bench.library(), ".dynsym", lambda size: size + 1)
    for library in (edited, ragged, bench.library(USER, "-Wl,--emit-relocs")):
        content = library.read_bytes()
        assert not strip_in_place(library, first=pytest.fail)
        assert library.read_bytes() == content


def test_on_aarch64_it_loads_with_pages_of_64_kib(tmp_path):
    library = compiler_for_arm(USER, tmp_path / "libuser.so", graft(tmp_path, compiler_for_arm))
    program = compiler_for_arm(OPENER, tmp_path / "open", "-ldl", kind="-pie")
    assert relink(library, GRAFT)
    *_, data, added = read_elf(library).load_segments
    assert added.alignment == data.alignment == 1 << 16
    assert (added.address - added.offset) % (1 << 16) == 0
    assert added.address >> 16 > (data.address + 4 * 9999) >> 16
    sysroot = run(*arm_compiler(), "-print-sysroot").stdout.strip()
    ran = run(*emulator_for("aarch64"), "-L", sysroot, program, library)
    assert ran.returncode == 42, ran


def test_an_old_search_path_is_blanked_but_for_what_a_symbol_shares(tmp_path, opener):
    library, flag = tmp_path / "libuser.so", "-Wl,-rpath,/home/somebody/answer"
    compile_library(USER, library, graft(tmp_path), flag)
    assert relink(library, GRAFT)
    assert b"somebody" not in library.read_bytes()
    assert b"XXXanswer\0" in library.read_bytes()
    assert_loads(opener, library)


def test_a_need_is_removed_without_a_new_segment(bench, opener):
    needed = bench.library(soname="libunused.so")
    library = bench.library("int answer(void) { return 42; }", needed)
    size = library.stat().st_size
    assert relink(library, ["--remove-needed", "libunused.so"])
    assert library.stat().st_size == size
    assert_loads(opener, library)


def without_sections(bench):
    content = bytearray((library := bench.library()).read_bytes())
    struct.pack_into("<HH", content, 60, 0, 0)
    library.write_bytes(content)
    return library


def with_own_note(bench):
    note = r'__asm__(".section .note.own,\"a\",@note\n.balign 4\n.long 0, 4, 1, 0\n.text");'
    return bench.cross("x86_64-linux-gnu", note)


def cut_short(bench):
    library = bench.library()
    library.write_bytes(library.read_bytes()[:-100])
    return library


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda bench: bench.program(), GRAFT),
        (lambda bench: bench.cross("x86-linux-gnu"), GRAFT),
        (without_sections, GRAFT),
        (with_own_note, GRAFT),
        (cut_short, GRAFT),
        (lambda bench: bench.library(), ["--add-needed", "libother.so"]),
        (lambda bench: bench.library(OPENER), ["--remove-needed", "libc.so.6"]),
    ],
)
def test_what_cannot_be_shown_safe_is_left_as_it_is(bench, make, options):
    content = (path := make(bench)).read_bytes()
    assert not relink(path, options)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("name", "error"),
    [
        (".gnu.hash", -8),
        (".gnu.hash", 8),
        (".dynsym", -24),
        (".shstrtab", 64),
        (".comment", 1 << 20),
    ],
)
def test_a_section_of_another_size_than_its_header_says_stops_an_edit(bench, name, error):
    library = bench.library(USER, "-Wl,--hash-style=gnu")
    content = with_size(library, name, lambda size: size + error).read_bytes()
    assert not relink(library, GRAFT)
    assert library.read_bytes() == content


def test_what_no_section_header_tells_of_is_not_written_over(bench):
    library = bench.library(USER)
    assert relink(library, GRAFT)
    content = bytearray(library.read_bytes())
    content[64 + 56 * struct.unpack_from("<H", content, 56)[0]] = 1
    library.write_bytes(content + b"appended, so that the strings must move again")
    assert not relink(library, ["--set-soname", "libanother.so"])


def with_long_table(bench, name, filling):
    """The section's header, and its tag if it has one, lead to a megabyte of `filling`."""
    source = '__attribute__((section(".long"))) const char room[1 << 20] = {1};'
    library = bench.library(OPENER + source)
    content, sections = bytearray(library.read_bytes()), read_elf(library).sections
    table = struct.unpack_from("<Q", content, 40)[0]
    row, other = (table + 64 * list(sections).index(each) for each in (name, ".long"))
    content[row + 16 : row + 40] = content[other + 16 : other + 40]  # address, offset and size
    content[other + 32 : other + 40] = bytes(8)
    at, size = sections[name]
    content[at : at + size] = bytes(size)
    at, size = sections[".long"]
    content[at : at + size] = (filling * size)[: size - 64] + bytes(64)
    if name == ".gnu.version_r":
        tag = content.index(struct.pack("<Q", 0x6FFFFFFE), sections[".dynamic"][0])
        content[tag + 8 : tag + 16] = content[row + 16 : row + 24]
    library.write_bytes(content)
    return library


def test_chains_of_versions_that_run_into_each_other_are_not_followed(bench):
    """There are two billion ways along them."""
    assert not relink(with_long_table(bench, ".gnu.version_r", struct.pack("<L", 16)), GRAFT)


def test_a_dynamic_section_of_a_wrong_size_is_not_read(bench):
    library = with_long_table(bench, ".dynamic", b"no tag")
    tracemalloc.start()
    try:
        assert not strip_in_place(library, first=pytest.fail)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()
