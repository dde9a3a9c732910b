"""One wheel's gates run beside the next wheel's build."""

import signal
import subprocess
import time

import psutil
import pytest

from packager.files import file_sha256
from packager.machines.views import can_cover
from packager.pythons import Python
from support.cli import PACKAGER, packager
from support.platforms import setuptools_module
from support.projects import QUICK, make_project
from support.signals import hear_signals, still_running

FIRST, SECOND = sorted(
    [Python.running(), Python("3.12" if Python.running() == "3.13" else "3.13")], key=Python.order
)
BOTH = ("wheel", *QUICK, f"--python={FIRST}", f"--python={SECOND}")
IN_PYTHON = "import os, pathlib, sys, time\nif sys.version_info[1] == {minor}:\n    {code}\n"


def project(root, on_first_import="pass", in_second_build="pass"):
    assert can_cover()
    files = setuptools_module() | {"demo.c": None}
    files["demo/__init__.py"] = IN_PYTHON.format(minor=FIRST.minor, code=on_first_import)
    files["setup.py"] += IN_PYTHON.format(minor=SECOND.minor, code=in_second_build)
    return make_project(root / "project", files, "")


def in_dist(root):
    files = [*root.glob("dist/*.whl"), *root.glob("dist/.debug/**/*.debug")]
    return {path.name: file_sha256(path) for path in files}


def test_the_bytes_do_not_depend_on_the_schedule(tmp_path):
    root = project(tmp_path)
    wheels = packager(*BOTH, "--jobs=4", "--json", cwd=root).json["wheels"]
    for stages in ([run["stage"] for run in wheel["timeline"]] for wheel in wheels):
        assert [stages.count(name) for name in ("toolchain", "backend", "smoke")] == [1, 1, 1]
    beside = in_dist(root)
    assert len(beside) == 4
    packager(*BOTH, "--jobs=1", "--no-cache", "--out=other/dist", cwd=root)
    assert in_dist(root / "other") == beside


def test_a_wheel_is_proven_while_the_next_one_fails_and_each_has_its_own_log(tmp_path):
    mark = f"pathlib.Path({str(tmp_path / 'second')!r})"
    wait = f"while not {mark}.exists(): time.sleep(0.05)"
    root = project(tmp_path, wait, f"{mark}.touch(); sys.exit('not for this Python')")
    ran = packager(*BOTH, "--jobs=2", "--set=smoke.timeout=120", "--json", cwd=root, code=1)
    (wheel,) = ran.json["wheels"]
    assert wheel["file"] in in_dist(root) and FIRST.digits in wheel["file"]
    logs = {each.name: each.read_text() for each in root.glob(".packager/jobs/*/logs/*.log")}
    blamed = [name for name, text in logs.items() if "not for this Python" in text]
    assert sorted(blamed) == [f"backend-{SECOND}.log", "failure.log"]


def test_ctrl_c_ends_the_gates_and_the_build(tmp_path):
    marks = [tmp_path / "gate", tmp_path / "build"]
    root = project(tmp_path, *(f"open({str(e)!r}, 'w'); time.sleep(3000)" for e in marks))
    running = subprocess.Popen(
        [*PACKAGER, *BOTH, "--jobs=2"], cwd=root, stderr=subprocess.PIPE, preexec_fn=hear_signals
    )
    while not all(each.exists() for each in marks):
        assert running.poll() is None, running.stderr.read()
        time.sleep(0.05)
    family = psutil.Process(running.pid).children(recursive=True)
    running.send_signal(signal.SIGINT)
    assert b"Traceback" not in running.communicate(timeout=120)[1]
    assert running.returncode == 130 and not still_running(family)
    assert not (root / "dist").exists() and not list(root.rglob("*.partial"))


def meeting(tmp_path, then="pass"):
    """Each Python's import waits until the other's has begun."""
    return (
        f"import os, sys, time\nos.chdir({str(tmp_path)!r})\n"
        "open(f'in-{sys.version_info[1]}', 'w')\n"
        f"while not all(map(os.path.exists, ['in-{FIRST.minor}', 'in-{SECOND.minor}'])):\n"
        f"    time.sleep(0.05)\n{then}\n"
    )


@pytest.mark.parametrize("files", [{}, setuptools_module()], ids=["one wheel", "a wheel each"])
def test_with_processors_to_spare_the_pythons_are_tried_together(tmp_path, files):
    settings = [""] if files else []
    root = make_project(tmp_path / "a", files | {"demo/__init__.py": meeting(tmp_path)}, *settings)
    wheels = packager(*BOTH, "--jobs=4", "--json", cwd=root).json["wheels"]
    smoked = [g for each in wheels for g in each["gates"] if g["name"] == "smoke"]
    assert [(g["python"], g["result"]) for g in smoked] == [(FIRST, "passed"), (SECOND, "passed")]


def test_the_record_ends_at_the_first_python_that_fails_on_any_schedule(tmp_path):
    failing = meeting(tmp_path, f"assert sys.version_info[1] != {FIRST.minor}")
    root = make_project(tmp_path / "a", {"demo/__init__.py": failing})

    def results(jobs):
        (wheel,) = packager(*BOTH, f"--jobs={jobs}", "--json", cwd=root, code=1).json["wheels"]
        return [(g["name"], g.get("python"), g["result"]) for g in wheel["gates"]]

    together = results(4)
    assert ("smoke", FIRST, "failed") in together and together == results(1)
    assert not (root / "dist").exists()


def test_commands_that_were_written_for_the_first_release_run_one_at_a_time(tmp_path):
    alone = f"import os, time; p = '{tmp_path}/busy'; os.mkdir(p); time.sleep(1); os.rmdir(p)"
    root = make_project(tmp_path / "a")
    packager(*BOTH, "--jobs=4", f'--set=smoke.commands=[["python", "-c", "{alone}"]]', cwd=root)
    assert len(list(root.glob("dist/*.whl"))) == 1


@pytest.mark.parametrize("says_which", [True, False])
def test_a_wheel_that_reads_a_built_file_fails_though_the_next_build_clears_it(
    tmp_path, says_which
):
    files = setuptools_module() | {"demo.c": None, "demo/extra/__init__.py": "from . import where"}
    reading = "open(%r)" if says_which else "import os; assert os.path.exists(%r)"
    files["setup.py"] = f"""
import os, sys
from setuptools import Extension, setup
if "bdist_wheel" in sys.argv:
    open(table := f"table{{sys.version_info[1]}}", "w")
    open("demo/extra/where.py", "w").write({reading!r} % os.path.abspath(table))
setup(packages=["demo", "demo.extra"], ext_modules=[Extension("demo.extra._core", ["core.c"])])
"""
    root = make_project(tmp_path, files, "")
    # The second time, the wheels come from the cache, and the file is not there at all.
    for _ in range(1 + says_which):
        said = packager(*BOTH, "--jobs=2", cwd=root, code=1).output
        assert "only with the builder's folders" in said and not in_dist(root)
