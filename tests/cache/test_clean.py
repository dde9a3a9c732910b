import os
import subprocess

from packager.cache.pruning import cache_in_use
from packager.files import files_under
from support.cli import PACKAGER, packager, write_files

KIB = "x" * 1024
CACHE = {
    "packages/gcc/bin/gcc": KIB,
    "prefixes/old/bin/gcc": KIB,
    "blobs/aa/old": KIB,
    "blobs/bb/new": KIB,
    "prefixes/used/bin/gcc": KIB,
}
NEVER_PRUNED = {"solved/answer.json": "[]", "notes.txt": "the user's own"}


def test_clean_keeps_what_was_used_last_and_never_touches_wheels(tmp_path):
    cache = write_files(tmp_path / "cache", CACHE | NEVER_PRUNED)
    for path in ("prefixes/old", "blobs/aa/old", "prefixes/used"):
        os.utime(cache / path, (1, 1))
    (cache / "prefixes/used/.packager-ready").touch()
    files = {"pyproject.toml": "", "dist/demo.whl": "", ".packager/jobs/cpu/build/a.o": ""}
    root, env = write_files(tmp_path / "project", files), {"PACKAGER_CACHE": str(cache)}

    told = packager("clean", "--max-size", "2 KiB", "--json", cwd=root, env=env).json
    assert (told["size"], told["freed"]) == (2048, 3072)
    assert set(files_under(cache)) & set(CACHE) == {"blobs/bb/new", "prefixes/used/bin/gcc"}
    assert (root / "dist/demo.whl").exists()
    assert not (root / ".packager/jobs/cpu").exists()

    packager("clean", "--max-size", "0", cwd=root, env=env)
    assert set(files_under(cache)) == {*NEVER_PRUNED, "in-use.lock"}
    assert "not a size" in packager("clean", "--max-size", "lots", cwd=root, env=env, code=2).stderr


def test_clean_waits_for_running_builds(tmp_path, monkeypatch):
    cache = write_files(tmp_path / "cache", CACHE)
    monkeypatch.setenv("PACKAGER_CACHE", str(cache))
    with cache_in_use():
        command = [*PACKAGER, "clean", "--max-size", "0"]
        cleaning = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
        assert "Waiting for running builds" in cleaning.stderr.readline()
        assert set(files_under(cache)) >= set(CACHE)
    cleaning.communicate(timeout=120)
    assert files_under(cache) == ["in-use.lock"]
