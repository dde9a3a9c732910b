"""When each stage of a job ran, for the events and for the records."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal

from packager import events
from packager.wheels.record import StageRun


class Timeline:
    def __init__(self, job: str, shared: "Timeline | None" = None) -> None:
        """A wheel's own has that of its job as `shared`."""
        self._job, self._shared = job, shared
        self._runs: list[StageRun] = []

    @property
    def runs(self) -> tuple[StageRun, ...]:
        shared = self._shared.runs if self._shared else ()
        return tuple(sorted([*shared, *self._runs], key=lambda run: run.start))

    @property
    def seconds(self) -> dict[str, float]:
        found: dict[str, float] = {}
        for run in (each for each in self.runs if not each.cached):
            found[run.stage] = round(found.get(run.stage, 0) + run.seconds, 3)
        return found

    @contextmanager
    def stage(self, name: str, python: str = "") -> Iterator[None]:
        events.emit(events.StageStarted(self._job, name, python))
        began = time.time()
        try:
            yield
        except BaseException:
            self.ended(name, began, "failed", python)
            raise
        self.ended(name, began, "done", python)

    def ended(
        self,
        stage: str,
        began: float,
        outcome: Literal["done", "cached", "failed"],
        python: str = "",
    ) -> None:
        seconds, cached = round(max(0, time.time() - began), 3), outcome == "cached"
        start = datetime.fromtimestamp(began, UTC).isoformat(timespec="milliseconds")
        self._runs.append(StageRun(stage=stage, start=start, seconds=seconds, cached=cached))
        events.emit(events.StageEnded(self._job, stage, seconds, outcome, python))
