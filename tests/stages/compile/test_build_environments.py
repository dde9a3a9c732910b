"""Requirements that are cloned, and setuptools' two hooks in one program."""

import re
import shutil
import uuid
import zipfile

import pytest

from packager.folders import cache_folder
from support.cli import packager
from support.platforms import python_project, setuptools_module
from support.projects import BYTES_ONLY, build, make_project, refusal

SPOILS = """
import pathlib, sys, iniconfig
module = pathlib.Path(iniconfig.__file__)
stray, needed = module.with_name("stray.py"), module.with_name("exceptions.py")
assert not stray.exists() and needed.exists() and "spoilt" not in module.read_text()
if "bdist_wheel" in sys.argv:
    stray.touch()
    needed.unlink()
    if module.stat().st_nlink == 1:
        module.write_text("spoilt")
"""
BOTH = 'setuptools", "iniconfig'


def project(root, first_lines="", setup_options="", requires="setuptools"):
    files = setuptools_module() | python_project(requires=requires) | {"demo.c": None}
    files["setup.py"] = first_lines + files["setup.py"].replace("setup(", f"setup({setup_options}")
    return make_project(root, files, "")


def backend_log(root):
    (log,) = root.glob(".packager/jobs/*/logs/backend-*.log")
    return log.read_text()


def uv_settings(tmp_path, text):
    """The file's name gives the test kept requirements of its own."""
    (file := tmp_path / f"{uuid.uuid4()}.toml").write_text(text)
    return {"UV_CONFIG_FILE": str(file)}


def kept_files(name):
    return set(cache_folder().glob(f"systems/*/iniconfig/{name}"))


@pytest.mark.parametrize("mode", ["hardlink", "copy"])
def test_cloned_requirements_keep_nothing_of_a_build_and_survive_damage(tmp_path, mode):
    env, others = uv_settings(tmp_path, f'link-mode = "{mode}"'), kept_files("__init__.py")

    def built(folder):
        root = project(tmp_path / folder, SPOILS, requires=BOTH)
        assert "backend" in build(root, gates=BYTES_ONLY, env=env).stages
        return next(root.glob(".packager/jobs/*/backend-environment/lib/*/site-packages"))

    first = built("a")
    second = built("b c")
    # uv writes this anew for each install.
    times = {next(e.glob("iniconfig-*/INSTALLER")).stat().st_mtime_ns for e in (first, second)}
    assert len(times) == 1
    (kept,) = (
        each
        for each in kept_files("__init__.py") - others
        if next(each.parents[1].glob("iniconfig-*/INSTALLER")).stat().st_mtime_ns in times
    )
    kept.unlink()
    built("d")
    assert kept.exists()


def test_requirements_that_lead_into_uvs_cache_are_not_kept(tmp_path):
    env, others = uv_settings(tmp_path, 'link-mode = "symlink"'), kept_files("_version.py")
    build(project(tmp_path / "a", requires=BOTH), gates=BYTES_ONLY, env=env)
    assert not [each for each in kept_files("_version.py") - others if each.is_symlink()]


def test_a_requirements_script_works_in_each_project_with_any_path(tmp_path):
    using = "import subprocess, sys\n"
    using += (
        "subprocess.run([sys.prefix + '/bin/wheel', 'version'], env={'PATH': '/no'}, check=True)\n"
    )
    for folder in (tmp_path / "a", tmp_path / "b"):
        root = project(folder, using, requires='setuptools", "wheel')
        assert "backend" in build(root, gates=BYTES_ONLY).stages
        shutil.rmtree(root)


def test_setup_py_starts_afresh_for_each_hook(tmp_path):
    marking = (
        "import os, sys\nassert not hasattr(os, 'seen')\nos.seen = print('hook', sys.argv[1])\n"
    )
    build(root := project(tmp_path, marking), gates=BYTES_ONLY)
    lines = backend_log(root).splitlines()
    assert [e for e in lines if e.startswith("hook ")] == ["hook egg_info", "hook bdist_wheel"]
    assert sum("hook_runner.py" in each for each in lines) == 1


def test_what_setup_py_asks_for_is_installed_before_it_builds(tmp_path):
    using = "import sys\nif 'bdist_wheel' in sys.argv: import iniconfig\n"
    root = project(tmp_path, using, "setup_requires=['iniconfig'], ")
    assert any(name.endswith(".so") for name in build(root, gates=BYTES_ONLY).members)


def test_a_failure_of_the_first_hook_is_told_once_and_as_it_was(tmp_path):
    root = project(tmp_path / "a", "raise SystemExit('not ' + 'today')\n")
    assert "not today" in refusal(root) and backend_log(root).count("not today") == 1
    root = project(tmp_path / "b", "import os\nos.kill(os.getpid(), 9)\n")
    assert "SIGKILL" in refusal(root)


def test_a_backend_that_is_not_installed_is_named(tmp_path):
    ran = packager("wheel", cwd=project(tmp_path, requires="iniconfig"), code=1)
    assert "setuptools.build_meta" in ran.output and "check build-backend" in ran.output


def test_setuptools_packs_a_large_file_whole_without_holding_it(tmp_path):
    measuring = """
import atexit, os, sys, tracemalloc
if "bdist_wheel" in sys.argv:
    with open("demo/large.bin", "wb") as large:
        large.truncate(40 << 20)
    os.chmod("demo/large.bin", 0o755)
    tracemalloc.start()
    atexit.register(lambda: print("peak MiB", tracemalloc.get_traced_memory()[1] >> 20))
"""
    root = project(tmp_path, measuring, "package_data={'demo': ['large.bin']}, ")
    built = build(root, gates=BYTES_ONLY)
    assert built.read("demo/large.bin") == bytes(40 << 20)
    assert zipfile.ZipFile(built.path).getinfo("demo/large.bin").external_attr >> 16 & 0o100
    assert int(re.findall(r"peak MiB (\d+)", backend_log(root))[0]) < 30
