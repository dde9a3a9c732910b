"""Environments that are cloned, and setuptools' two hooks in one program."""

from support.cli import packager
from support.platforms import python_project, setuptools_module
from support.projects import BYTES_ONLY, build, make_project, make_unique, refusal

USES_AND_SPOILS = """
import pathlib, subprocess, sys, wheel
said = subprocess.check_output(["wheel", "version"], text=True)
script = pathlib.Path(sys.prefix, "bin/wheel")
stray = pathlib.Path(wheel.__file__).with_name("stray.py")
if "bdist_wheel" in sys.argv:
    assert not stray.exists() and wheel.__version__ in said
    stray.touch()
    script.write_text("spoilt")
    pathlib.Path(wheel.__file__).with_name("__main__.py").unlink()
"""


def project(root, first_lines="", setup_options="", requires="setuptools"):
    files = setuptools_module() | python_project(requires=requires) | {"demo.c": None}
    files["setup.py"] = first_lines + files["setup.py"].replace("setup(", f"setup({setup_options}")
    return make_project(root, files, "")


def backend_log(root):
    (log,) = root.glob(".packager/jobs/*/logs/backend-*.log")
    return log.read_text()


def test_a_cloned_environment_works_elsewhere_and_keeps_nothing_of_a_build(tmp_path):
    both = 'setuptools", "wheel'
    first = build(project(tmp_path / "a", USES_AND_SPOILS, requires=both), gates=BYTES_ONLY)
    (tmp_path / "a").rename(tmp_path / "gone")
    root = project(tmp_path / "b c", USES_AND_SPOILS, requires=both)
    for _ in range(2):
        assert "backend" in first.stages & build(make_unique(root), gates=BYTES_ONLY).stages
        assert " venv " not in backend_log(root)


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
