"""Runs the rows of the stage table, each only if its result is wanted and is not cached."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from packager import secrets
from packager.accelerators.accelerator import toolchain_of
from packager.cache.entries import Key
from packager.cache.fingerprints import fingerprints_of
from packager.errors import BuildError
from packager.files import locked, remove
from packager.folders import cache_folder
from packager.pipeline.pieces import Piece
from packager.pipeline.reuse import Reuse
from packager.pipeline.stages import COMPILE, STAGES, Stage, key_of, row_for
from packager.pipeline.timeline import Timeline
from packager.provision.lock import LOCK_FILE, Resolver
from packager.pythons import Python
from packager.settings.options import BuildOptions
from packager.settings.plan import Job
from packager.settings.publish_tables import FOLDER, target_kind
from packager.stages.context import Context, Made
from packager.stages.source.snapshot import Snapshot, Snapshots
from packager.stages.values import Arrival
from packager.stages.workspace import Workspace
from packager.toolchains.absent import NoToolchain
from packager.toolchains.compilers import Toolkit
from packager.toolchains.pass_env import private_values

T = TypeVar("T")


class JobRun:
    """What all the wheels of a job share."""

    def __init__(
        self,
        job: Job,
        options: BuildOptions,
        resolver: Resolver,
        threads: Callable[[], int],
        snapshots: Snapshots,
    ) -> None:
        self.job, self.options = job, options
        secrets.remember(private_values(job.settings))
        self.snapshot = snapshots.of(job, output_folders(job, options))
        self.workspace = Workspace(
            job, self.snapshot.checkout.subfolder if self.snapshot.checkout else ""
        )
        sources, adopted = without_settings(self.snapshot, job), job.settings.adopt
        toolchain = NoToolchain(job, Toolkit()) if adopted else toolchain_of(job, resolver)
        self.context = Context(
            self.workspace, options, sources, toolchain, resolver, threads, job.pythons[0]
        )
        self.reuse, self.timeline = Reuse(self.context), Timeline(job.name)
        self.results: dict[Stage[Any], Any] = {}


class Build:
    """One pass down the table, which starts from a clean copy of the source."""

    def __init__(
        self, run: JobRun, python: Python | None = None, arrival: Arrival | None = None
    ) -> None:
        self.run = run
        self.context = replace(run.context, python=python or run.context.python, arrival=arrival)
        self._results: dict[Stage[Any], Any] = {}
        self._gathering = threading.RLock()
        self.timeline = Timeline(run.job.name, run.timeline)

    def result(self, stage: Stage[T]) -> T:
        results = self.run.results if stage.once_for == "job" else self._results
        with self._gathering:
            if stage not in results:
                results[stage] = self.perform(stage, self.context)
        return cast(T, results[stage])

    def has_run(self, stage: Stage[Any]) -> bool:
        return stage in self._results

    def perform(self, place: Stage[T], context: Context) -> T:
        stage = row_for(place, context)

        def make() -> Made[T]:
            if stage.compiles and context.options.no_compile:
                raise _not_compiled(stage.name)
            needed = [*stage.reads, *stage.also_needs(context.settings)]
            read = [self.result(each) for each in needed][: len(stage.reads)]
            shown = self._timeline_of(stage.name).stage(stage.name, self._python_of(stage, context))
            with shown if stage.is_shown else nullcontext():
                made = stage.function(context, *read)
            return made if isinstance(made, Made) else Made(made)

        if stage.after:
            self.result(stage.after)
        if stage.clears:
            remove(stage.clears(context.workspace))
        if stage.pieces:
            return cast(T, stage.function(context, *self._each_piece(stage, stage.pieces(context))))
        if stage.makes is None:
            return make().value
        if not stage.when(context.settings):
            return stage.makes()
        value = self.cached(key_of(place, context), stage.makes, make)
        if stage.restored:
            stage.restored(context, value)
        return value

    def _timeline_of(self, stage: str) -> Timeline:
        """What was compiled for the first wheel serves them all."""
        shared = (each.name for each in STAGES if each.once_for == "job" or each is COMPILE)
        return self.run.timeline if stage in shared else self.timeline

    def _python_of(self, stage: Stage[Any], context: Context) -> str:
        """For people, where it tells a job's wheels apart."""
        is_one_of_several = stage.once_for != "job" and len(self.run.job.pythons) > 1
        return str(context.tested_on or context.python) if is_one_of_several else ""

    def _each_piece(self, stage: Stage[Any], pieces: Sequence[Piece]) -> Iterator[object]:
        """What one piece read outside the project must not make its neighbours stale."""
        reuses: dict[str, Reuse] = {}
        for piece in pieces:
            reuse = reuses[piece.name] = Reuse(piece.context)
            for name in piece.needs:
                reuse.follow(reuses[name])
            # Other jobs want the same, and wait for it.
            lock = f"{reuse.cache.manifest_path(piece.key)}.lock"
            with locked(Path(lock), f"another job to finish {piece.name}"):
                make = partial(self._make_piece, stage, piece)
                value = self.cached(piece.key, piece.makes, make, reuse, piece.name)
            self.run.reuse.follow(reuse)
            yield value

    def _make_piece(self, stage: Stage[Any], piece: Piece) -> Made[Any]:
        if stage.compiles and self.run.options.no_compile:
            raise _not_compiled(piece.name)
        read = [self.result(each) for each in stage.reads]
        before = fingerprints_of(piece.named_files)
        with self.run.timeline.stage(piece.name):
            made = piece.make(*read)
        # One that the build itself writes to is no input.
        unchanged = dict(before.items() & fingerprints_of(piece.named_files).items())
        return replace(made, outside_inputs=[*made.outside_inputs, *unchanged])

    def key_after(self, stage: Stage[Any], name: str, parts: Mapping[str, object]) -> Key:
        """For a product that is no row of the table, such as the sdist."""
        return Key(name, {**key_of(stage, self.context).parts, **parts})

    def cached(
        self,
        key: Key,
        kind: type[T],
        make: Callable[[], Made[T]],
        reuse: Reuse | None = None,
        name: str = "",
    ) -> T:
        """The value, with its files in the work folder: from a cache, or made now."""
        adapter, began, reuse = TypeAdapter(kind), time.time(), reuse or self.run.reuse
        seen_before = key.digest in reuse.used
        if (seen_before or not self.run.options.no_cache) and (entry := reuse.restore(key, name)):
            if not seen_before:
                self._timeline_of(key.stage).ended(name or key.stage, began, "cached")
            return adapter.validate_python(entry.value)
        watched, made = reuse.watch(key), make()
        if made.keep:
            value = adapter.dump_python(made.value, mode="json")
            reuse.keep(key, value, made.files, made.outside_inputs, watched)
        return made.value


def without_settings(snapshot: Snapshot, job: Job) -> Snapshot:
    own = [each for files in job.project.variant_files.values() for each in files]
    names = {"packager.toml", LOCK_FILE, *(each.layer.origin for each in own)}
    return snapshot.without(names)


def _not_compiled(name: str) -> BuildError:
    return BuildError(
        f"--no-compile was given, and no cache holds the {name} stage's result.",
        cure="Build this commit with these settings first. Between machines, that takes cache.url "
        "and packager.lock.",
    )


def output_folders(job: Job, options: BuildOptions) -> list[Path]:
    """Folders inside the project that packager writes to, and that must not count as source."""
    root = job.project.root
    published = job.project.settings.publish.values()
    urls = [target.url for target in published if target_kind(target.url) is FOLDER]
    targets = [root / url for url in (*urls, job.settings.cache.url) if url]
    given = [*filter(None, [options.out]), *options.adopting]
    return [job.project.dist, cache_folder(), *given, *targets]
