"""Machines as people really have them."""

import os
import subprocess
import sys

import pytest

import packager
from packager.files import files_under, remove
from packager.folders import cache_folder
from support import servers
from support.cli import packager as packager_command
from support.cli import write_files
from support.platforms import setuptools_module
from support.projects import (
    BYTES_ONLY,
    CMAKE_SETTINGS,
    QUICK,
    another_cache,
    build,
    make_project,
    refusal,
    skipping,
)


def test_warm_caches_need_no_network(tmp_path):
    root, gates = make_project(tmp_path), skipping("baseline-cpu")
    build(root, gates=gates)
    write_files(root, {"demo.c": "int answer(void) { return 43; }"})
    built = build(root, "--no-cache", gates=gates, env=servers.dead_network())
    assert built.gate("oldest-libc")["result"] == "passed"
    assert built.answer() == 43


def test_a_mirror_that_cannot_be_reached_is_named_with_the_cure(tmp_path):
    mirror = f"127.0.0.1:{servers.free_port()}"
    env = {
        "PACKAGER_CACHE": str(tmp_path / "cache"),
        "CONDA_CHANNEL_ALIAS": f"http://me:hush@{mirror}",
    }
    said = refusal(make_project(tmp_path / "project"), env=env)
    assert mirror in said
    assert "hush" not in said
    assert 'toolchain.kind = "host"' in said


def test_a_read_only_tree_builds_into_another_folder(tmp_path, monkeypatch):
    root = make_project(tmp_path / "project")
    for path in (*root.rglob("*"), root):
        path.chmod(path.stat().st_mode & 0o555)
    before = files_under(root)
    if os.geteuid() == 0:  # root may write anywhere, so it must be told
        usual = os.access
        monkeypatch.setattr(os, "access", lambda path, *rest: path != root and usual(path, *rest))
    (wheel,) = packager.build_wheels(
        root, out=tmp_path / "out", skip=["oldest-libc", "baseline-cpu"]
    )
    assert wheel.path.parent == tmp_path / "out"
    assert files_under(root) == before


def test_a_project_builds_with_its_toolchain_whatever_its_path_holds(tmp_path):
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(demo C)\n"
        "add_library(demo SHARED demo.c)\n",
        "demo.c": "int answer(void) { return __GNUC__; }\n",
    }
    root = make_project(tmp_path / 'a:b;c,d=$e#f"g\nh', files, CMAKE_SETTINGS)
    built = build(root)
    packager_command("smoke", built.path, *QUICK, cwd=root)
    (work,) = (each.resolve() for each in root.glob(".packager/jobs/*/"))
    assert (work / "logs/compile.log").is_file()
    assert not work.is_relative_to(root)

    plain = root.rename(tmp_path / "plain")
    again = build(plain, "--no-cache", gates=BYTES_ONLY)
    assert again.record["sha256"] == built.record["sha256"]
    assert str(again.answer()) == built.record["toolchain"]["gcc"].partition(".")[0]
    assert not (plain / ".packager/jobs").is_symlink()
    remove(work.parents[1])


@pytest.mark.parametrize(("name", "code"), [("a:b", 2), ("a=b", 2), ("file/cache", 1)])
def test_a_cache_that_cannot_work_is_refused_with_the_cure(tmp_path, name, code):
    env = {"PACKAGER_CACHE": str(write_files(tmp_path, {"file": ""}) / name)}
    assert "Set PACKAGER_CACHE" in refusal(make_project(tmp_path / "project"), env=env, code=code)


def test_only_the_cache_needs_a_place_when_the_home_folder_has_none(tmp_path):
    home = write_files(tmp_path, {"file": ""}) / "file/home"
    env = {"HOME": str(home), "XDG_CACHE_HOME": "", "PACKAGER_CACHE": str(cache_folder())}
    uv = "import packager.provision.bundled_tools as t; print(t.uv_environment()['UV_CACHE_DIR'])"
    kept = {name: value for name, value in os.environ.items() if name != "UV_CACHE_DIR"}
    chosen = subprocess.check_output([sys.executable, "-c", uv], env=kept | env, text=True)
    assert chosen.startswith(str(cache_folder()))
    said = refusal(make_project(tmp_path / "project"), env=env | {"PACKAGER_CACHE": ""})
    assert f"The cache cannot be kept in {home}" in said


def test_a_module_and_a_recursive_make_build_from_a_cache_with_a_space(tmp_path):
    files = setuptools_module() | {"Makefile": "all:\n\t$(MAKE) inner\ninner:\n\ttrue\n"}
    root = make_project(tmp_path / "project", files, 'compile.commands = [["make"]]')
    built = build(root, "--python=3.12", env=another_cache(tmp_path / "my cache"))
    assert built.gate("smoke")["result"] == "passed"
