"""Machines are stood in for by checkouts with cache folders of their own."""

import json
import shutil

import pytest

from packager.files import files_under
from support import servers
from support.cli import packager, write_files
from support.git import commit_all
from support.projects import (
    BYTES_ONLY,
    COMMAND_SETTINGS,
    another_cache,
    build,
    make_project,
    refusal,
)


@pytest.fixture(scope="module")
def other_machine(tmp_path_factory):
    """Empties a second cache of results, and returns its environment. Its toolchain stays."""
    folder = tmp_path_factory.mktemp("machine") / "cache"
    env = another_cache(folder)

    def fresh():
        for results in ("stages", "blobs", "ccache"):
            shutil.rmtree(folder / results, ignore_errors=True)
        return env

    return fresh


def checkout(root):
    other = root.with_name(f"checkout-{len(list(root.parent.iterdir()))}")
    return shutil.copytree(root, other, ignore=shutil.ignore_patterns(".packager", "dist"))


def test_three_machines_compile_once_through_s3(tmp_path, other_machine):
    bucket = servers.minio().bucket()
    s3 = bucket.server.env
    root = make_project(
        tmp_path / "first", settings=f'cache.url = "{bucket.url}"{COMMAND_SETTINGS}'
    )
    commit = commit_all(root)
    assert "--no-compile" in refusal(root, "--no-compile", env=s3)
    packager("compile", cwd=root, env=s3)

    second = build(checkout(root), gates=BYTES_ONLY, env=s3 | other_machine())
    assert "compile" not in second.stages
    assert "pack" in second.stages
    third = build(checkout(root), "--no-compile", env=s3 | other_machine())
    assert third.stages.isdisjoint({"compile", "backend", "repair", "pack"})
    assert third.gate("smoke")["result"] == "passed"
    assert third.record["sha256"] == second.record["sha256"]

    key = next(key for key in bucket.keys() if "entries/" in key)  # noqa: SIM118
    manifest = json.load(bucket.client.get_object(Bucket=bucket.name, Key=key)["Body"])
    assert (manifest["format"], manifest["commit"], manifest["variant"]) == (1, commit, "cpu")
    assert manifest["platform"] == third.record["platform"]


def test_a_read_only_store_gains_nothing_and_a_later_run_fills_it(tmp_path):
    root = make_project(tmp_path, settings='cache.url = "store"' + COMMAND_SETTINGS)
    packager("compile", "--set", "cache.read-only=true", cwd=root)
    assert files_under(root / "store") == []
    packager("compile", cwd=root)
    assert len(files_under(root / "store/entries")) == 1


@pytest.mark.parametrize("part", ["blobs", "entries"])
def test_a_damaged_store_costs_a_warning_and_is_put_right(tmp_path, other_machine, part):
    root = make_project(tmp_path / "first", settings='cache.url = "../store"' + COMMAND_SETTINGS)
    packager("compile", cwd=root)
    for path in (tmp_path / "store" / part).iterdir():
        path.write_bytes(path.read_bytes().replace(b"libdemo", b"libDEMO").replace(b"ELF", b"elf"))
    said = packager("compile", cwd=checkout(root), env=other_machine()).stderr
    assert "warning: Passing over an entry of the shared store" in said
    healed = build(checkout(root), gates=BYTES_ONLY, env=other_machine())
    assert "compile" not in healed.stages
    assert healed.answer() == 42


def test_an_unreachable_store_costs_one_warning(tmp_path):
    root = make_project(tmp_path, settings='cache.url = "s3://bucket/cache"' + COMMAND_SETTINGS)
    nobody = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{servers.free_port()}"}
    built = build(root, gates=BYTES_ONLY, env=nobody)
    assert built.ran.stderr.count("warning: Going on without the shared store") == 1
    assert built.answer() == 42


def test_outside_files_count_by_their_content(tmp_path, other_machine):
    header = tmp_path / "outside/value.h"
    write_files(header.parent, {header.name: "#define VALUE 1"})
    settings = f'cache.url = "../store"\ntoolchain.flags = "-I{header.parent}"{COMMAND_SETTINGS}'
    source = {"demo.c": "#include <value.h>\nint answer(void) { return VALUE; }"}
    root = make_project(tmp_path / "first", source, settings)
    packager("compile", cwd=root)
    header.write_text("#define VALUE 1")
    assert "shared store" in packager("compile", cwd=checkout(root), env=other_machine()).stderr
    header.write_text("#define VALUE 2")
    assert build(checkout(root), gates=BYTES_ONLY, env=other_machine()).answer() == 2
