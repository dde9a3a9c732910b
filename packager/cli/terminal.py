"""Shows events and results: live lines on a terminal, plain lines anywhere else."""

import re
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

import click

from packager import events
from packager.errors import PackagerError
from packager.files import human_size

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

# Text from wheels, logs and servers must not be able to drive the terminal.
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_QUIET_SECONDS = 0.05


def printable(text: str) -> str:
    return _CONTROL.sub("", text.encode(errors="replace").decode())


class Terminal:
    def __init__(self, *, verbose: bool, results_to_stderr: bool) -> None:
        self._verbose = verbose
        self._results_to_stderr = results_to_stderr
        self._animated = sys.stderr.isatty() and not verbose
        self._lock = threading.RLock()
        self._live: Live | None = None
        self._jobs: dict[str, tuple[str, float, float]] = {}
        self._bars: dict[str, events.Progress] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stop_live()

    def say(self, text: str) -> None:
        with self._lock:
            self._stop_live()
            click.echo(printable(text), err=self._results_to_stderr)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Columns are never cut or wrapped, so that file names can be copied."""
        lines = [headings, *([printable(cell) for cell in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            self.say("  ".join(map(str.ljust, line, widths)).rstrip())

    def error(self, error: PackagerError, job: str = "") -> None:
        self._line(f"[{job}] {error}" if job else str(error), "error: ", "red")

    def show(self, event: events.Event) -> None:
        with self._lock:
            match event:
                case events.Message("warning", text):
                    self._line(text, "warning: ", "yellow")
                case events.Message(kind, text) if kind == "note" or self._verbose:
                    self._line(text)
                case events.StageStarted(job, stage):
                    now = time.monotonic()
                    self._jobs[job] = (stage, now, self._jobs.get(job, ("", now, now))[2])
                    if not self._animated:
                        self._line(f"[{job}] {stage}")
                case events.StageEnded(job, stage, seconds, outcome) if not self._animated:
                    if outcome != "done" or seconds >= _QUIET_SECONDS:
                        self._line(f"[{job}] {stage}: {outcome} in {seconds:.1f} s")
                case events.JobEnded(job):
                    self._jobs.pop(job, None)
                case events.Progress(label, done, total) if done >= total:
                    self._bars.pop(label, None)
                case events.Progress(label, _, total):
                    if label not in self._bars and not self._animated:
                        self._line(f"{label} ({human_size(total)})")
                    self._bars[label] = event
            if self._animated and (self._jobs or self._bars):
                self._start_live()

    def _line(self, text: str, prefix: str = "", colour: str | None = None) -> None:
        if self._live:
            from rich.text import Text

            self._live.console.print(
                Text.assemble((prefix, colour or ""), printable(text)), soft_wrap=True
            )
        else:
            lead = click.style(prefix, fg=colour, bold=True) if prefix else ""
            click.echo(lead + printable(text), err=True)

    def _start_live(self) -> None:
        if self._live is None:
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(stderr=True),
                get_renderable=self._picture,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()

    def _stop_live(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _picture(self) -> "RenderableType":
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        grid = Table.grid(padding=(0, 2))
        now = time.monotonic()
        for job, (stage, since, began) in self._jobs.copy().items():
            times = f"{now - since:.0f} s (job {now - began:.0f} s)"
            grid.add_row(Text(job, "bold"), Text(stage, "cyan"), Text(times, "dim"))
        for label, bar in self._bars.copy().items():
            moved = f"{human_size(bar.done)} of {human_size(bar.total)}"
            picture = ProgressBar(bar.total, bar.done, width=24)
            grid.add_row(Text(printable(label)), picture, Text(moved, "dim"))
        return grid
