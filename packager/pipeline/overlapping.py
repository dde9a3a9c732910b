"""Runs one wheel's gates beside the next wheel's build, which has the job's folders."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from packager.pipeline.delivery import deliver_if_sound, set_debug_files_aside
from packager.pipeline.gate_schedule import may_run_beside_a_build, pythons_at_once
from packager.pipeline.results import BuiltWheel
from packager.pipeline.runner import Build, JobRun
from packager.pipeline.stages import PACK, SOURCE
from packager.pythons import Python
from packager.wheels.name import WheelName


def build_each_wheel(run: JobRun) -> Iterator[BuiltWheel]:
    """In the order of the Pythons. One that was packed is still proven if the next fails."""
    waiting = list(run.job.pythons)
    proving: list[Future[BuiltWheel]] = []
    with ThreadPoolExecutor(pythons_at_once(run.context) if waiting[1:] else 1) as beside:
        while waiting:
            try:
                build = Build(run, waiting[0])
                name = WheelName.parse(build.result(PACK).wheel.name)
            except Exception:
                yield from _finished(proving)
                raise
            rest = waiting[0].uncovered(waiting, name)
            prove = _proof(build, [each for each in waiting if each not in rest])
            # For a wheel from the cache, the gates may first have to make the source copy.
            has_neighbour = bool(rest or proving) and build.has_run(SOURCE)
            if has_neighbour and may_run_beside_a_build(build.context):
                proving.append(beside.submit(prove))
            else:
                yield from _finished(proving)
                yield prove()
            waiting = rest
        yield from _finished(proving)


def _proof(build: Build, pythons: Sequence[Python]) -> Callable[[], BuiltWheel]:
    return partial(deliver_if_sound, build, pythons, set_debug_files_aside(build))


def _finished(proving: list[Future[BuiltWheel]]) -> Iterator[BuiltWheel]:
    """An error comes last, so that no wheel in dist/ goes unreported."""
    ended, proving[:] = list(proving), []
    yield from (each.result() for each in ended if not each.exception())
    for each in ended:
        each.result()
