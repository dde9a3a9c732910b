import shutil

import pytest

import packager
from packager.provision.bundled_tools import tool_version
from packager.stages import tree_editor
from packager.stages.repair import auditwheel_run
from support.cli import write_files
from support.finishing import run_python, uv_install
from support.projects import BYTES_ONLY, build, make_project, make_unique, refusal
from support.wheels import compile_library

SKIPPED = BYTES_ONLY[1::2]


def vendored(root, soname, source, *flags):
    return compile_library(source, root / "vendor" / soname, f"-Wl,-h{soname}", *flags)


def linked_project(root, source, *link, settings=""):
    command = ["cc", "-shared", "-fPIC", "demo.c", "-o", "{build}/libdemo.so", *link]
    usual = f"""
compile.commands = [{command}]
layout.files."demo/lib" = "{{build}}/libdemo.so"
repair.search = "vendor"
licenses.bundled."lib[ab].so*" = {{ spdx = "MIT", files = "LICENSE" }}
"""
    return make_project(root, {"demo.c": source}, usual + settings)


@pytest.fixture
def grafting(tmp_path):
    b = vendored(tmp_path, "libb.so.2", "int b() { return 40; }")
    vendored(tmp_path, "liba.so.1", "int b(); int a() { return b() + 2; }", b)
    source = "int a(); int answer() { return a(); }"
    return linked_project(tmp_path, source, "vendor/liba.so.1", "-Wl,-rpath,/builder/lib")


def test_repairing_in_place_gives_the_same_wheel_as_the_stock_command(grafting, monkeypatch):
    assert tool_version("auditwheel") in auditwheel_run.TESTED_VERSIONS
    (in_place,) = packager.build_wheels(grafting, skip=["oldest-libc", "baseline-cpu"])
    (log,) = grafting.glob(".packager/jobs/*/logs/repair-*.log")
    assert "auditwheel_worker.py" in log.read_text()
    assert "--set-soname" in log.read_text()

    monkeypatch.setattr(auditwheel_run, "TESTED_VERSIONS", frozenset())
    make_unique(grafting)
    (stock,) = packager.build_wheels(grafting, skip=SKIPPED)
    assert "-m auditwheel" in log.read_text()
    assert stock.sha256 == in_place.sha256


@pytest.mark.parametrize(
    ("hook", "tested"), [("PyInit", frozenset()), ("PyModExport", auditwheel_run.TESTED_VERSIONS)]
)
def test_a_module_that_needs_no_libc_gets_its_grafts(tmp_path, monkeypatch, hook, tested):
    monkeypatch.setattr(auditwheel_run, "TESTED_VERSIONS", tested)
    vendored(tmp_path, "liba.so.1", "int a() { return 42; }", "-nostdlib")
    source = f"int a(); int {hook}_libdemo() {{ return a(); }}"
    root = linked_project(tmp_path, source, "-nostdlib", "vendor/liba.so.1")
    (built,) = packager.build_wheels(root, skip=SKIPPED)
    site = uv_install(tmp_path / "site", built.path)
    assert run_python(site, f"import demo; print(demo.lib.{hook}_libdemo())").stdout == "42\n"


def test_a_patchelf_that_does_nothing_yields_no_wheel(grafting, monkeypatch, tmp_path_factory):
    # It reports success, and hands back the file as it was.
    idle = """#!/bin/sh
[ "$1" = --version ] && echo patchelf 0.17.2
while [ $# -gt 2 ]; do [ "$1" = --output ] && cp "$3" "$2"; shift; done
exit 0
"""
    fake = write_files(tmp_path_factory.mktemp("tools"), {"patchelf": idle}) / "patchelf"
    fake.chmod(0o755)
    monkeypatch.setattr(tree_editor, "bundled_tool", lambda name: fake)
    with pytest.raises(packager.BuildError, match=r"libdemo\.so still asks for liba\.so\.1"):
        packager.build_wheels(grafting, skip=SKIPPED)
    assert not list(grafting.glob("dist/*.whl"))


def test_large_libraries_are_grafted_without_patchelf_to_the_same_bytes_on_any_threads(tmp_path):
    filler = f"const char filler[{tree_editor.EDITED_IN_PLACE_FROM}] = {{2}};"
    vendored(tmp_path, "liba.so.1", filler + "int a() { return 40; }")
    source = f"static {filler} int a(); int answer() {{ return a() + *(volatile char *)filler; }}"
    root = linked_project(tmp_path, source, "vendor/liba.so.1", "-Wl,-rpath,/builder/lib")
    built = build(root, "--jobs", "2", gates=BYTES_ONLY)
    (log,) = root.glob(".packager/jobs/*/logs/repair-*.log")
    assert "--set-" not in log.read_text()
    assert built.answer() == 42
    assert "--strip-all" not in next(log.parent.glob("assemble-*.log")).read_text()
    assert ".symtab" not in built.elf("demo/lib/libdemo.so").sections
    (debug,) = root.glob("dist/.debug/**/*.debug")
    assert b"\0.symtab\0" in debug.read_bytes()
    assert b"/builder" not in built.read("demo/lib/libdemo.so")
    alone = build(make_unique(root), "--jobs", "1", gates=BYTES_ONLY)
    assert "pack" in alone.stages
    assert alone.record["sha256"] == built.record["sha256"]


def test_a_library_that_cannot_be_found_is_named_with_its_chain(grafting):
    (grafting / "vendor/libb.so.2").unlink()
    assert "demo/lib/libdemo.so -> liba.so.1 -> libb.so.2" in refusal(grafting)


def test_a_declared_search_path_survives_and_the_driver_is_never_grafted(tmp_path):
    root = tmp_path / "project"
    vendored(root, "liba.so.1", "int a() { return 40; }")
    driver = vendored(root, "libcuda.so.1", "int driver() { return 1; }")
    companion = vendored(root, "libmaths.so.3", "int maths() { return 1; }")
    linked_project(
        root,
        "int a(), driver(), maths(); int answer() { return a() + driver() + maths(); }",
        *("vendor/liba.so.1", "vendor/libcuda.so.1", "vendor/libmaths.so.3"),
        settings='repair.exclude = "libmaths.so.3"\nrepair.rpath = "$ORIGIN/../../maths/lib"',
    )
    built = build(root, "--skip", "cuda", gates=BYTES_ONLY)
    assert [each["library"] for each in built.record["bundled"] if each["path"]] == ["liba.so.1"]
    assert b'"libcuda.so.1"' in built.read("demo-1.0.dist-info/packager.json")

    site = uv_install(tmp_path / "site", built.path)
    (site / "maths/lib").mkdir(parents=True)
    for library in (companion, driver):
        shutil.copy(library, site / "maths/lib")
    assert run_python(site, "import demo; print(demo.lib.answer())").stdout == "42\n"


def test_openmp_is_bundled_with_its_licence_unless_it_is_excluded(tmp_path):
    source = "#include <omp.h>\nint answer() { return omp_get_max_threads(); }"
    root = linked_project(tmp_path, source, "-fopenmp", settings="")
    (root / "vendor").mkdir()
    built = build(root)
    (gomp,) = (each for each in built.record["bundled"] if each["library"] == "libgomp.so.1")
    assert f"demo-1.0.dist-info/licenses/{gomp['license-files'][0]}" in built.members

    built = build(root, "--set", "repair.exclude=libgomp.so.1", gates=BYTES_ONLY)
    assert not any("gomp" in name for name in built.members)
    assert b'"libgomp.so.1"' in built.read("demo-1.0.dist-info/packager.json")
    assert "compile" not in built.stages
