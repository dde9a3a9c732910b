"""Exercises an installed wheel, and keeps what happened at each step for the gates to judge."""

import marshal
import os
import re
import shlex
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from packager.binaries.binary import Binary
from packager.binaries.elf import Elf
from packager.binaries.entry_code import exit_at_entry
from packager.files import copy_file
from packager.findings import CannotRunError
from packager.folders import own_file
from packager.machines.environment import Environment
from packager.process import Finished

_LISTED = re.compile(r"(?m) => (/.*) \(0x\w+\)$")
_MARSHAL_VERSION = 4  # every Python from 3.4 reads it
_MOST_CRASHES = 5
_SPARE_SECONDS = 30

Kind = Literal[
    "start",
    "import",
    "module",  # an extension module that no import brought in
    "bare",  # such a module, without the packages above it
    "features",
    "load",
    "entry",  # of a console script
    "plugin",  # any other entry point
    "script",
    "program",
    "exit",
    "command",
]


class Step(NamedTuple):
    kind: Kind
    name: str = ""
    """A module, a callable, a member of the wheel or a command line."""


@dataclass(frozen=True)
class Outcome:
    step: Step
    trouble: str = ""
    """How it went wrong, as a phrase such as "was killed by SIGILL"; empty if it did not."""
    evidence: Sequence[str] = ()
    mapped: Sequence[str] = ()
    """Files of code that it brought into the process."""
    flushes: bool = False
    """It turned flush-to-zero on."""
    origin: str = ""
    features: Mapping[str, bool] = field(default_factory=dict)
    raised: str = ""
    """The type of the exception, if that is how it went wrong."""
    absent: str = ""
    """The Python module for want of which it went wrong."""
    needs_builder: bool = False
    """It went wrong only because the builder's folders were out of sight."""
    retried: bool = False
    """It came from a process of its own, after a failure among others."""
    extensions: Mapping[str, str] = field(default_factory=dict)
    """The extension modules that it imported, with their files."""
    gil_users: Sequence[str] = ()
    """Modules for which a free-threaded Python turned the GIL on."""


def _reports(file: Path) -> Iterator[dict[str, Any]]:
    """A crash may have cut the last one short."""
    with file.open("rb") as stream, suppress(EOFError, ValueError, TypeError):
        while True:
            yield marshal.load(stream)


@dataclass(frozen=True)
class Probe:
    environment: Environment
    log: Path
    timeout: float

    def steps(self, steps: Sequence[Step], paths: Mapping[str, Path]) -> list[Outcome]:
        """All the steps in one process. After a crash, the others go on in a new one."""
        crashes: list[Outcome] = []
        remaining = list(steps)
        while True:
            outcomes, finished = self._probe_once(remaining, paths)
            if not outcomes:
                return [self._not_started(finished)]
            if len(outcomes) > len(remaining):
                break
            crashes.append(self.crash(remaining.pop(len(outcomes) - 1), finished))
            if len(crashes) == _MOST_CRASHES:
                return [*outcomes, *crashes]
        if not finished.ok:
            # Users never load every library at once, so only what the imports cause counts.
            imports = [step for step in remaining if step.kind != "load"]
            if imports != remaining:
                finished = self._probe_once(imports, paths)[1]
            if not finished.ok:
                crashes.append(self.crash(Step("exit"), finished))
        return [*outcomes, *crashes]

    def command(self, arguments: Sequence[str], env: Mapping[str, str]) -> Outcome:
        with tempfile.TemporaryDirectory(dir=self.environment.root) as maps:
            finished = self.environment.run(
                arguments, log=self.log, timeout=self.timeout, env={**env, "PACKAGER_MAPS": maps}
            )
            reports = [os.fsdecode(path.read_bytes()) for path in Path(maps).iterdir()]
        step = Step("command", shlex.join(arguments))
        if not finished.ok:
            return self.crash(step, finished)
        paths = (path for text in reports for path in text.splitlines())
        return Outcome(step, mapped=list(map(self.environment.machine.local_path, paths)))

    def program(self, step: Step, binary: Binary, *, lazy: bool = False) -> Outcome:
        """The loader does all its work, on a copy that ends where the program would begin."""
        # Beside the original, so that $ORIGIN holds.
        copy = binary.path.with_name(f".{threading.get_ident()}{binary.path.suffix}")
        try:
            copy_file(binary.path, copy)
            copy.chmod(0o755)
            if not exit_at_entry(copy, binary):
                reason = f"a program for {binary.cpus[0]} cannot be started without running it"
                raise CannotRunError(reason, cure="Run it in smoke.commands.")
            loader = self.environment.machine.loader(binary)
            finished = self._start([*loader, copy], {} if lazy else {"LD_BIND_NOW": "1"})
            if not finished.ok:
                said = finished.output.replace(copy.name, binary.path.name)
                return self.crash(step, replace(finished, output=said))
            lists = isinstance(binary, Elf) and binary.needed
            listed = self._start([*loader, "--list", copy], {}).output if lists else ""
        finally:
            copy.unlink(missing_ok=True)
        return Outcome(step, mapped=list(map(os.path.realpath, _LISTED.findall(listed))))

    def _start(self, command: Sequence[str | Path], env: Mapping[str, str]) -> Finished:
        variables = {**self.environment.machine.variables, **env}
        return self.environment.start(command, log=self.log, timeout=self.timeout, env=variables)

    def _probe_once(
        self, steps: Sequence[Step], paths: Mapping[str, Path]
    ) -> tuple[list[Outcome], Finished]:
        plan = self.environment.root / f"plan-{threading.get_ident()}"
        report = plan.with_suffix(".report")
        named = [
            (kind, str(paths[name]) if kind in {"load", "script"} else name) for kind, name in steps
        ]
        asked = {"steps": named, "report": str(report), "timeout": self.timeout}
        plan.write_bytes(marshal.dumps(asked | {"version": _MARSHAL_VERSION}, _MARSHAL_VERSION))
        report.write_text("")
        finished = self.environment.run(
            [
                self.environment.python,
                "-I",
                "-X",
                "faulthandler",
                own_file("guests/probe.py"),
                plan,
            ],
            log=self.log,
            timeout=self.timeout * (1 + sum(step.kind != "load" for step in steps))
            + _SPARE_SECONDS,
        )
        pairs = zip([Step("start"), *steps], _reports(report), strict=False)
        return [self._outcome(step, line) for step, line in pairs], finished

    def crash(self, step: Step, finished: Finished) -> Outcome:
        trouble = finished.ending
        if finished.timed_out or "SIGALRM" in trouble:
            ending = Finished(finished.returncode, "").ending
            trouble = f"did not finish within {self.timeout:g} s, and {ending}"
        return Outcome(step, trouble, [*finished.tail(20), f"Log: {self.log}"])

    def _outcome(self, step: Step, line: dict[str, Any]) -> Outcome:
        error, local = line.pop("error", ()), self.environment.machine.local_path
        line |= {"mapped": [*map(local, line["mapped"])], "origin": local(line.get("origin", ""))}
        line["extensions"] = {k: local(v) for k, v in line.get("extensions", {}).items()}
        return Outcome(step, "failed" if error else "", error, **line)

    def _not_started(self, finished: Finished) -> Outcome:
        """It is the wheel's fault, through a .pth file, if Python starts without `site`."""
        bare = self.environment.run(
            [self.environment.python, "-S", "-c", "pass"], log=self.log, timeout=_SPARE_SECONDS
        )
        if not bare.ok:
            raise CannotRunError(f"Python itself {bare.ending}", evidence=bare.tail(5))
        return self.crash(Step("start"), finished)
