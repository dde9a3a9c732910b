"""A running build gets the processors of a job that has ended."""

import pytest

from support.cli import packager
from support.projects import make_project

STEPS = range(400)
# Each step looks for another that runs beside it. Until one has, the steps are slow.
STEP = """\
cd "$MARKS"
[ -e beside ] && exit
if mkdir running 2>/dev/null; then
  echo >> steps; sleep 0.3; rmdir running
else
  [ -e quick-done ] || touch too-early
  touch beside
fi
"""
QUICK = """\
cd "$MARKS"
until [ "$(cat steps 2>/dev/null | wc -l)" -ge 3 ]; do sleep 0.05; done
touch quick-done
"""
FILES = {
    "step.sh": STEP,
    "quick.sh": QUICK,
    "variants/quick.toml": 'compile.commands = [["sh", "quick.sh"]]',
    "Makefile": f"all: {' '.join(f's{n}' for n in STEPS)}\ns%:\n\t@sh step.sh\n",
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.24)\nproject(demo NONE)\n"
    + "".join(f"add_custom_target(s{n} ALL sh ${{CMAKE_SOURCE_DIR}}/step.sh)\n" for n in STEPS),
    "old/Makefile": "all:\n\ttrue\n",
}
BY_SCRIPT = '["cmake", "-G", "Ninja", "-B", "{build}"], ["cmake", "--build", "{build}"]'


def compiled(tmp_path, settings, files=None):
    marks = tmp_path / "marks"
    marks.mkdir()
    files = FILES | {"variants/slow.toml": settings} | (files or {})
    root = make_project(tmp_path / "project", files, f'env.MARKS = "{marks}"')
    packager("compile", "quick", "slow", "--jobs=2", "--fail-fast", cwd=root)
    return {each.name for each in marks.iterdir()} - {"steps", "quick-done"}


@pytest.mark.parametrize(
    "settings",
    [
        'compile.cmake = "."',
        f"compile.commands = [{BY_SCRIPT}]",
        # The system's own make may be too old for the jobserver, and must still work.
        'compile.commands = [["sh", "-c", "PATH=/usr/bin:$PATH make -C old && make"]]',
    ],
)
def test_a_build_grows_once_the_other_job_has_ended(tmp_path, settings):
    assert compiled(tmp_path, settings) == {"beside"}


@pytest.mark.parametrize(
    "settings",
    [
        'compile.commands = [["make", "-j1"]]',
        'compile.commands = [["sh", "-c", "MAKEFLAGS=-j1 make"]]',
        'compile.commands = [["make"]]\nenv.MAKEFLAGS = "-j1"',
    ],
)
def test_a_build_that_asks_for_one_processor_keeps_to_it(tmp_path, settings):
    few = {"Makefile": "all: s0 s1 s2 s3 s4 s5 s6 s7 s8\ns%:\n\t@sh step.sh\n"}
    assert compiled(tmp_path, settings, few) == set()


def test_what_runs_under_it_sees_the_usual_variables(tmp_path):
    check = """\
set -eu
[ "$CMAKE_BUILD_PARALLEL_LEVEL" -ge 1 ]
[ "$(MAKEFLAGS="$MAKEFLAGS -s" make -C old name)" = make ]
MAKEFLAGS="$MAKEFLAGS -s" PATH=/usr/bin:$PATH make -C old
"""
    files = {
        "check.sh": check,
        "old/Makefile": "all:\n\ttrue\nname:\n\techo $(MAKE)\n",
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.24)\nproject(demo NONE)\n"
        "add_custom_target(check ALL sh check.sh WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})",
        "quick.sh": 'until [ -e "$MARKS/checked" ]; do sleep 0.05; done',
    }
    last = '["sh", "-c", "touch $MARKS/checked"]'
    settings = f'compile.commands = [["sh", "check.sh"], {BY_SCRIPT}, {last}]'
    assert compiled(tmp_path, settings, files) == {"checked"}
