"""Imports a tool once, and then runs it in a fork for each task.

Usage: python warm_worker.py MODULE...

A task is a line of JSON with `argv` (what would follow `python`), `cwd`, `env`, `output` and
`timeout`. The answer is a line that holds the exit status.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import sys
import traceback
from typing import Any


def _run(task: dict[str, Any]) -> int:
    output = os.open(task["output"], os.O_WRONLY | os.O_APPEND)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.chdir(task["cwd"])
    os.environ.update(task["env"])
    signal.setitimer(signal.ITIMER_REAL, task["timeout"] or 0)
    is_module = task["argv"][0] == "-m"
    sys.argv[:] = task["argv"][is_module:]
    try:
        (runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return int(ending.code or 0)
        sys.stderr.write(f"{ending.code}\n")
        return 1
    return 0


def main(modules: list[str]) -> None:
    gc.disable()
    for name in modules:
        importlib.import_module(name)
    gc.freeze()  # or each fork would copy every page that the collector looks at
    gc.enable()
    for line in sys.stdin:
        if not (child := os.fork()):
            status = 1
            try:
                status = _run(json.loads(line))
            except BaseException:
                traceback.print_exc()
            finally:
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(status)
        sys.stdout.write(f"{os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main(sys.argv[1:])
