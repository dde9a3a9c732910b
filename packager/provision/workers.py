"""Runs one of the modules that use py-rattler, in a process of its own."""

import json
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from packager import process


def ask_worker(
    module: str,
    task: Mapping[str, object],
    *arguments: str,
    timeout: float | None = None,
    on_line: Callable[[str], None] | None = None,
) -> tuple[Any, process.Finished]:
    """Its answer, which is None if it gave none, and how it ended."""
    with tempfile.TemporaryDirectory(prefix="packager-") as folder:
        question, answer = Path(folder, "task.json"), Path(folder, "result.json")
        question.write_text(json.dumps(task))
        worker = [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments]
        env = process.own_environment()
        finished = process.run(
            [*worker, question, answer], env=env, timeout=timeout, on_line=on_line
        )
        return (json.loads(answer.read_bytes()) if answer.exists() else None), finished
