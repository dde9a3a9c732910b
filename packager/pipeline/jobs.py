"""Runs jobs side by side, within one budget of processors."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed, wait
from contextlib import contextmanager, suppress
from pathlib import Path

from packager import events, process
from packager.cache.pruning import cache_in_use
from packager.children import holding
from packager.errors import PackagerError, UsageError, suggestion, system_error
from packager.files import remove, unwritable_part, write_atomically
from packager.folders import ANOTHER_CACHE, SEPARATORS, cache_folder, characters_in
from packager.pipeline import stages as stages
from packager.pipeline.results import BuiltWheel, JobResult
from packager.pipeline.runner import Build, JobRun
from packager.pipeline.shell_traces import forget_shell, refuse_own_shell
from packager.pipeline.stages import BACKEND, COMPILE, DEPENDENCIES
from packager.provision.installing import checking_once
from packager.provision.lock import Resolver, read_lock
from packager.settings.gate_tables import check_gate_name
from packager.settings.options import BuildOptions
from packager.settings.plan import Job, ready_work_folder
from packager.settings.stubs import required_variants
from packager.stages.compile.requirements import build_system
from packager.stages.metadata.requirements import added_requirements
from packager.stages.source.snapshot import Snapshots
from packager.stages.workspace import FAILURE_LOG, LAST_STEP
from packager.toolchains.choice import refuse_unbuildable
from packager.warm_workers import keeping_warm
from packager.wheels.head_start import all_closed
from packager.wheels.name import WheelName
from packager.wording import listing

# ccache takes `a=b` for a setting and `$a` for a variable, and in GCC's specs `#` starts a comment.
_BREAK_COMPILERS = "=$#"

Work = Callable[[JobRun], Iterator[BuiltWheel]]


def build_into_dist(jobs: Sequence[Job], options: BuildOptions, work: Work) -> list[JobResult]:
    """Plan to smoke. A job that fails is in the result, with its error."""
    if obstacle := unwritable_part(options.out or jobs[0].project.dist):
        raise UsageError(
            f"{obstacle} is not a folder that wheels can be written to.",
            cure="Name another with --out.",
        )
    _warn_of_idle_skips(jobs, options.skip)
    results = run_jobs(jobs, options, work)
    _warn_of_twins(results)
    return results


def compile_jobs(jobs: Sequence[Job], options: BuildOptions) -> list[JobResult]:
    jobs = built_here(jobs)
    return run_jobs(jobs, options, _compile) if jobs else []


def built_here(jobs: Sequence[Job]) -> list[Job]:
    """It says which jobs it leaves out."""
    if adopted := [job.name for job in jobs if job.settings.adopt]:
        events.note(
            f"Left out, since adopt = true: {', '.join(adopted)}. "
            "Build those wheels elsewhere, and give them to `packager adopt`."
        )
    return [job for job in jobs if not job.settings.adopt]


def _compile(run: JobRun) -> Iterator[BuiltWheel]:
    step, waiting = run.job.settings.compile, list(run.job.pythons)
    Build(run).result(DEPENDENCIES)  # whoever packs the wheel needs them too
    if step.cmake is not None or step.commands:
        Build(run).result(COMPILE)
        return
    while waiting:
        name = WheelName.parse(Build(run, waiting[0]).result(BACKEND).wheel)
        waiting = waiting[0].uncovered(waiting, name)
    yield from ()


def run_jobs(jobs: Sequence[Job], options: BuildOptions, work: Work) -> list[JobResult]:
    check_jobs(jobs, options)
    lock = read_lock(jobs[0].project.root)
    budget = options.processors
    unfinished = {job.name for job in jobs}
    snapshots = Snapshots(afresh=options.no_cache)

    def threads() -> int:
        return max(1, budget // len(unfinished))

    def run_one(job: Job, after: Sequence[Future[JobResult]]) -> JobResult:
        wait(after)
        wheels: list[BuiltWheel] = []
        resolver = Resolver(lock)
        try:
            with opened(job, options, resolver, threads, snapshots) as run:
                for wheel in work(run):
                    wheels.append(wheel)
        except PackagerError as error:
            return JobResult(job, tuple(wheels), error)
        except OSError as error:
            return JobResult(job, tuple(wheels), system_error(error))
        finally:
            unfinished.discard(job.name)
        return JobResult(job, tuple(wheels))

    with (
        cache_in_use(),
        checking_once(),
        keeping_warm(),
        snapshots,
        process.thread_pool(min(budget, len(jobs))) as pool,
    ):
        futures: dict[str, Future[JobResult]] = {}
        # A stub is tested with the wheels of the variants that it requires, so those come first.
        required = {job.name: required_variants(job) for job in jobs}
        for job in sorted(jobs, key=lambda each: bool(required[each.name])):
            first = (each.name for each in jobs if each.variant.name in required[job.name])
            after = [futures[name] for name in first if name in futures]
            futures[job.name] = pool.submit(run_one, job, after)
        for future in as_completed(futures.values()):
            if options.fail_fast and not future.result().ok:
                process.stop_programs(pool)
                break
    stopped = process.StoppedError("Stopped before it started.")
    return [
        JobResult(job, error=stopped) if (each := futures[job.name]).cancelled() else each.result()
        for job in jobs
    ]


@contextmanager
def opened(
    job: Job,
    options: BuildOptions,
    resolver: Resolver,
    threads: Callable[[], int],
    snapshots: Snapshots,
) -> Iterator[JobRun]:
    """The job's work folder, held against any other packager."""
    refuse_own_shell(job)
    ready_work_folder(job.project)
    try:
        with holding(job.work, f"another packager to finish {job.name}"):
            events.emit(events.StageStarted(job.name, "plan"))
            forget_shell(job.work)
            remove(job.work / LAST_STEP)
            run = JobRun(job, options, resolver, threads, snapshots)
            remove(run.workspace.wheels)
            remove(run.workspace.gates)
            remove(job.work / FAILURE_LOG)
            with _new_logs(run.workspace.logs), all_closed(run.context.head_starts):
                yield run
    except PackagerError as error:
        with suppress(OSError):
            write_atomically(job.work / FAILURE_LOG, f"{error}\n".encode(errors="replace"))
        raise
    finally:
        events.emit(events.JobEnded(job.name))


@contextmanager
def _new_logs(logs: Path) -> Iterator[None]:
    """A stage that runs starts its log anew; one that is cached keeps the log that it had."""
    earlier = logs.with_name("earlier-logs")
    remove(earlier)
    logs.mkdir(parents=True, exist_ok=True)
    logs.rename(earlier)
    logs.mkdir()
    try:
        yield
    finally:
        for log in earlier.iterdir():
            if not (logs / log.name).exists():
                log.rename(logs / log.name)
        remove(earlier)


def check_buildable(jobs: Sequence[Job]) -> None:
    try:
        refuse_unbuildable([job for job in jobs if not job.settings.adopt])
    except UsageError as error:
        error.cure += " For wheels that are built elsewhere, set adopt = true in such a table."
        raise


def check_jobs(jobs: Sequence[Job], options: BuildOptions) -> None:
    """Refuse what cannot work, before any side effect."""
    check_buildable(jobs)
    _check_folders(jobs)
    for job in jobs:
        build_system(job)
        added_requirements(job)
    if options.no_cache and options.no_compile:
        raise UsageError("--no-cache and --no-compile rule each other out.")
    if options.build_tag and not re.fullmatch(r"\d\w*", options.build_tag, re.ASCII):
        raise UsageError(
            f"--build-tag is '{options.build_tag}'; it must be a digit, then letters or digits."
        )
    if options.baseline and not options.baseline.is_file():
        raise UsageError(f"--baseline: {options.baseline} is not a file.")
    for name in options.skip:
        try:
            check_gate_name(name)
        except ValueError as error:
            raise UsageError(f"--skip: {error}") from None
    known = {tier for job in jobs for tier in job.settings.tests}
    for tier in sorted(set(options.tiers) - known):
        raise UsageError(f"There is no [tests.{tier}] in the settings.{suggestion(tier, known)}")


def _check_folders(jobs: Sequence[Job]) -> None:
    """Only the cache is to blame, since the work folder moves there from an awkward project."""
    provided = any(job.settings.toolchain.kind != "host" and not job.settings.adopt for job in jobs)
    found = characters_in(cache_folder(), SEPARATORS + _BREAK_COMPILERS) if provided else ""
    if found := found or characters_in(jobs[0].work, SEPARATORS):
        fact = f"Compilers cannot work from the cache {cache_folder()}, since its path has {found}."
        raise UsageError(fact, cure=ANOTHER_CACHE)


def _warn_of_idle_skips(jobs: Sequence[Job], skipped: Sequence[str]) -> None:
    """It is no error, since one command line may serve variants with different tiers."""
    known = {name for job in jobs for name in job.settings.own_gates}
    for name in dict.fromkeys(skipped):
        if name.startswith(("tests.", "timing.")) and name not in known:
            hint = suggestion(name, known)
            events.warn(f"--skip {name} skips nothing: these jobs have no [{name}].{hint}")


def _warn_of_twins(results: Sequence[JobResult]) -> None:
    makers = defaultdict[str, dict[str, str]](dict)
    for result in (each for each in results if not each.job.platform.is_pure):
        for wheel in result.wheels:
            makers[wheel.binaries][result.job.name] = result.job.variant.name
    groups = (tuple(jobs) for jobs in makers.values() if len(set(jobs.values())) > 1)
    for *others, last in dict.fromkeys(groups):
        events.warn(
            f"{listing(others)} and {last} have identical binaries. "
            "Does each variant set the `define` that makes it differ?"
        )
