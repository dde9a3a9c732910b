"""A tool gives the same results in a warm worker as on its own."""

import os
from contextlib import nullcontext

import psutil
import pytest

from packager.warm_workers import Tool, keeping_warm

SCRIPT = """
import json, os, sys, time
print(hasattr(json, "seen"), os.getcwd(), os.environ.get("WORD"), repr(sys.stdin.read()))
json.seen = True
exec(sys.argv[1])
"""


@pytest.fixture
def run(tmp_path):
    (script := tmp_path / "tool.py").write_text(SCRIPT)
    tool = Tool((str(script),), ("json",))
    return lambda code, env=(), **more: tool.run([code], env=dict(env), cwd=tmp_path, **more)


@pytest.mark.parametrize("setting", [keeping_warm, nullcontext])
def test_each_use_starts_clean_and_ends_as_the_tool_does(run, tmp_path, setting):
    with setting():
        first = run("pass", {"WORD": "a"})
        assert (first.ok, first.output) == (True, f"False {tmp_path} a ''\n")
        second = run("sys.exit(3)")
        assert (second.returncode, second.output) == (3, f"False {tmp_path} None ''\n")
        assert "no good" in run("sys.exit('no good')").output
        raised = run("1 / 0")
        assert raised.returncode == 1 and "ZeroDivisionError" in raised.output
        assert run("time.sleep(600)", timeout=0.5).timed_out


def test_one_worker_serves_until_it_is_lost_and_none_is_left(run):
    def parent():
        return int(run("print(os.getppid())").tail(1)[0])

    with keeping_warm():
        worker = parent()
        assert worker == parent() != os.getpid()
        psutil.Process(worker).kill()
        assert parent() == os.getpid()
        another = parent()
    assert another not in {worker, os.getpid()} and not psutil.pid_exists(another)
