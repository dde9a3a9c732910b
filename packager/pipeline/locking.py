"""Finds everything that the jobs would fetch to build with, and pins it in `packager.lock`."""

from collections.abc import Sequence
from pathlib import Path

from packager.cache.pruning import cache_in_use
from packager.errors import BuildError
from packager.pipeline import job as stages
from packager.pipeline.fleet import check_jobs, opened
from packager.pipeline.machine import processors
from packager.pipeline.options import BuildOptions
from packager.pipeline.runner import Runner
from packager.settings.plan import Job
from packager.stages.compile.backend import Backend
from packager.stages.compile.native import has_native_step
from packager.toolchains.lock import Lock, Resolver, read_lock, write_lock


def lock_jobs(jobs: Sequence[Job], *, keep_others: bool) -> tuple[Path, Lock]:
    """Pin the newest of everything. `keep_others` leaves what other jobs have pinned."""
    options, root = BuildOptions(), jobs[0].project.root
    check_jobs(jobs, options)
    lock = (read_lock(root) if keep_others else None) or Lock()
    resolver = Resolver(None, "newest")
    with cache_in_use():
        for job in jobs:
            with opened(job, options, resolver, processors) as run:
                for python in job.pythons:
                    _pin_backend(run, python)
    lock.prefixes |= resolver.given.prefixes
    lock.requirements |= resolver.given.requirements
    return write_lock(root, lock), lock


def _pin_backend(run: Runner, python: str) -> None:
    run.keys.backend(python)
    run.start_clean()
    try:
        _ask_backend(run, python)
    except BuildError:
        if not has_native_step(run.job.settings):
            raise
        # Some setup.py files answer nothing until the library has been built.
        stages.native(run)
        _ask_backend(run, python)


def _ask_backend(run: Runner, python: str) -> None:
    context = run.context()
    with run.stage("backend"):
        backend = Backend(context, run.toolchain, run.resolver, python)
        backend.install_requirements("wheel")
        backend.install_requirements("sdist")
