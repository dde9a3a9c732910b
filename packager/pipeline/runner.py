"""What surrounds each stage of a job: timing, events, the cache, and setting up only on demand."""

import functools
import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import TypeAdapter

from packager import events
from packager.cache.entries import Entry, Key, StageCache
from packager.cache.witnesses import witness
from packager.files import empty_folder, files_under, value_sha256, write_atomically
from packager.folders import cache_folder
from packager.pipeline.keys import Keys, outside_paths
from packager.pipeline.options import BuildOptions
from packager.settings.plan import Job
from packager.stages.compile.environment import BuildContext
from packager.stages.source.copy import sync_source
from packager.stages.source.snapshot import take_snapshot
from packager.stages.workspace import Workspace
from packager.toolchains.choice import resolve_toolchain
from packager.toolchains.kit import Kit
from packager.toolchains.lock import Resolver

T = TypeVar("T")

LAST_KEYS = "last-keys.json"


@dataclass(frozen=True)
class Made(Generic[T]):
    value: T
    files: Sequence[Path] = ()
    """What to keep of the work folder."""
    outside_inputs: Iterable[str | Path] = ()
    keep: bool = True


class Runner:
    def __init__(
        self, job: Job, options: BuildOptions, resolver: Resolver, threads: Callable[[], int]
    ) -> None:
        self.job, self.options, self.resolver, self.threads = job, options, resolver, threads
        self.snapshot = take_snapshot(job, _output_folders(job, options))
        checkout = self.snapshot.checkout
        self.workspace = Workspace(job, checkout.subfolder if checkout else "")
        self.toolchain = resolve_toolchain(job, resolver)
        self.keys = Keys(job, options, self.snapshot, self.toolchain, resolver)
        self.cache = StageCache(job.work)
        self.times: dict[str, float] = {}
        self._made_now: set[str] = set()
        self._witnesses: dict[str, str] = {}
        self._source_is_copied = False

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        events.emit(events.StageStarted(self.job.name, name))
        began = time.monotonic()
        outcome: Literal["done", "failed"] = "failed"
        try:
            yield
            outcome = "done"
        finally:
            seconds = time.monotonic() - began
            self.times[name] = round(self.times.get(name, 0) + seconds, 3)
            events.emit(events.StageEnded(self.job.name, name, seconds, outcome))

    @functools.cached_property
    def kit(self) -> Kit:
        with self.stage("toolchain"):
            return self.toolchain.install()

    def context(self) -> BuildContext:
        digest, recompile = self.toolchain.digest, self.options.no_cache
        return BuildContext(
            self.workspace, self.snapshot, self.kit, digest, self.threads(), recompile
        )

    def start_clean(self) -> None:
        """Nothing that an earlier build left may reach this one."""
        workspace = self.workspace
        with self.stage("source"):
            for folder in (workspace.build, workspace.install, workspace.backend_build):
                empty_folder(folder)
            sync_source(self.snapshot, workspace)
        self._source_is_copied = True

    def need_source(self) -> None:
        if not self._source_is_copied:
            self.start_clean()

    def cached(self, key: Key, kind: type[T], make: Callable[[], Made[T]]) -> T:
        """The stage's value, with its files in the work folder: from the cache, or made now."""
        adapter = TypeAdapter(kind)
        began = time.monotonic()
        allowed = not self.options.no_cache or key.digest in self._made_now
        if allowed and (entry := self.cache.fetch(key)):
            if key.digest not in self._made_now:
                seconds = time.monotonic() - began
                events.emit(events.StageEnded(self.job.name, key.stage, seconds, "cached"))
            self._note(key, entry)
            return adapter.validate_python(entry.value)
        # Seen before the work, so that a change during it makes the result stale.
        named = witness([*outside_paths(key, self.job), *self.toolchain.watched])
        made = make()
        if made.keep:
            keyed = (self.workspace.root, cache_folder() / "prefixes")
            outside = [
                p for p in made.outside_inputs if not any(map(Path(p).is_relative_to, keyed))
            ]
            witnesses = witness(outside) | self._witnesses | named
            value = adapter.dump_python(made.value, mode="json")
            self._note(key, self.cache.store(key, value, list(made.files), witnesses))
            self._made_now.add(key.digest)
        return made.value

    def _note(self, key: Key, entry: Entry) -> None:
        # Whatever is made from this result goes stale with it.
        self._witnesses |= entry.witnesses
        parts = {name: value_sha256(part) for name, part in key.parts.items()}
        path = self.workspace.root / LAST_KEYS
        write_atomically(path, json.dumps(read_last_keys(path) | parts))


def read_last_keys(path: Path) -> dict[str, str]:
    """A digest for each part of the keys, as of the last run; only `plan` reads it."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def everything_in(*folders: Path) -> list[Path]:
    return [folder / name for folder in folders for name in files_under(folder)]


def _output_folders(job: Job, options: BuildOptions) -> list[Path]:
    """Folders inside the project that packager writes to, and that must not count as source."""
    root = job.project.root
    targets = [root / target.url for target in job.project.settings.publish.values()]
    return [job.project.dist, cache_folder(), *filter(None, [options.out]), *targets]
