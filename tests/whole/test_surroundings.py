"""Machines as people really have them."""

import os

import packager
from packager.files import files_under
from support import servers
from support.cli import write_files
from support.projects import build, make_project, refusal, skipping


def dead_network():
    proxy = f"http://127.0.0.1:{servers.free_port()}"
    names = ("http_proxy", "https_proxy", "all_proxy")
    return (
        {name: proxy for each in names for name in (each, each.upper())}
        | dict.fromkeys(("no_proxy", "NO_PROXY"), "")
        | {"UV_HTTP_RETRIES": "0"}
    )


def test_warm_caches_need_no_network(tmp_path):
    root, gates = make_project(tmp_path), skipping("baseline-cpu")
    build(root, gates=gates)
    write_files(root, {"demo.c": "int answer(void) { return 43; }"})
    built = build(root, "--no-cache", gates=gates, env=dead_network())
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
