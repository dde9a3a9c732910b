"""Runs a Python tool many times, and pays for its imports once. See guests/warm_worker.py."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from packager import process
from packager.folders import own_file

_PYTHON = (sys.executable, "-P")

_lock = threading.Lock()
_runs = 0
_idle: dict["Tool", list["subprocess.Popen[bytes]"]] = {}


@contextmanager
def keeping_warm() -> Iterator[None]:
    """Workers stay until the last such block ends. Outside one, each use starts the tool anew."""
    global _runs
    with _lock:
        _runs += 1
    try:
        yield
    finally:
        with _lock:
            _runs -= 1
            left = [] if _runs else [each for tool in list(_idle) for each in _idle.pop(tool)]
        for worker in left:
            process.end_resident(worker)


@dataclass(frozen=True)
class Tool:
    command: tuple[str, ...]
    """What follows `python`: a script, or `-m` and a module."""
    modules: tuple[str, ...]
    """Those that it is slow to import."""

    def warm_up(self) -> None:
        """Start a worker, unless this run has had one."""
        with _lock:
            if _is_wanted() and self not in _idle:
                _idle[self] = [self._start()]

    def run(
        self,
        arguments: Sequence[str | Path],
        *,
        env: Mapping[str, str],
        cwd: Path,
        log: Path | None = None,
        timeout: float | None = None,
    ) -> process.Finished:
        """As `process.run`, with `env` added to packager's own.

        If the worker is lost, the tool is started anew, so the work must bear being done twice.
        """
        argv = [*self.command, *map(str, arguments)]
        task = {"argv": argv, "cwd": str(cwd), "env": dict(env), "timeout": timeout}
        if finished := self._in_worker(task):
            if log:
                process.add_to_log(log, f"$ {shlex.join([*_PYTHON, *argv])}\n{finished.output}")
            return finished
        whole = _environment() | dict(env)
        return process.run([*_PYTHON, *argv], env=whole, cwd=cwd, log=log, timeout=timeout)

    def _in_worker(self, task: Mapping[str, object]) -> process.Finished | None:
        with _lock:
            if not _is_wanted():
                return None
            idle = _idle.setdefault(self, [])
            worker = idle.pop() if idle else self._start()
        status = None
        with tempfile.NamedTemporaryFile(prefix="packager-") as output:
            try:
                status = _ask(worker, {**task, "output": output.name})
            finally:
                if status is None:
                    process.end_resident(worker)
            said = process.hide_secrets(output.read().decode(errors="replace"))
        if status is None:
            return None
        with _lock:
            _idle.setdefault(self, []).append(worker)
        process.raise_if_stopping()
        return process.Finished(status, said, timed_out=status == -signal.SIGALRM)

    def _start(self) -> "subprocess.Popen[bytes]":
        command = [*_PYTHON, str(own_file("guests/warm_worker.py")), *self.modules]
        return process.start_resident(command, _environment())


def _is_wanted() -> bool:
    return bool(_runs) and hasattr(os, "fork")


def _environment() -> dict[str, str]:
    # The order of a set must not reach a wheel.
    return process.own_environment() | {"PYTHONHASHSEED": "0"}


def _ask(worker: "subprocess.Popen[bytes]", task: Mapping[str, object]) -> int | None:
    assert worker.stdin and worker.stdout
    with suppress(BrokenPipeError, ValueError):
        worker.stdin.write(json.dumps(task).encode() + b"\n")
        worker.stdin.flush()
        return int(worker.stdout.readline())
    return None
