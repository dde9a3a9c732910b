"""What surrounds each stage of a job: timing, events, the cache, and setting up only on demand."""

import functools
import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Literal, TypeVar

from pydantic import TypeAdapter

from packager import events
from packager.cache.entries import Entry, Key, StageCache
from packager.cache.witnesses import witness
from packager.errors import BuildError
from packager.files import empty_folder, files_under, value_sha256, write_atomically
from packager.folders import cache_folder
from packager.formats.record import StageRun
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

if TYPE_CHECKING:
    from packager.cache.shared import SharedStore

T = TypeVar("T")

_Outcome = Literal["done", "cached", "failed"]

_LAST_PARTS = "last-keys.json"
# Repair is quicker done than fetched, and a gate's result holds for one machine.
_SHARED_STAGES = ("compile", "backend", "pack")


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
        self.snapshot = take_snapshot(job, output_folders(job, options))
        checkout = self.snapshot.checkout
        self.workspace = Workspace(job, checkout.subfolder if checkout else "")
        self.toolchain = resolve_toolchain(job, resolver)
        self.keys = Keys(job, options, self.snapshot, self.toolchain, resolver)
        self.cache = StageCache(job.work)
        self.times: dict[str, float] = {}
        self.timeline: list[StageRun] = []
        self._used: set[str] = set()
        self._witnesses: dict[str, str] = {}
        self.has_source = False
        self.setting_up = threading.Lock()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        events.emit(events.StageStarted(self.job.name, name))
        began = time.time()
        outcome: _Outcome = "failed"
        try:
            yield
            outcome = "done"
        finally:
            self._ended(name, began, outcome)

    def _ended(self, stage: str, began: float, outcome: _Outcome) -> None:
        seconds = round(max(0, time.time() - began), 3)
        start = datetime.fromtimestamp(began, UTC).isoformat(timespec="milliseconds")
        cached = outcome == "cached"
        self.timeline.append(StageRun(stage=stage, start=start, seconds=seconds, cached=cached))
        if not cached:
            self.times[stage] = round(self.times.get(stage, 0) + seconds, 3)
        events.emit(events.StageEnded(self.job.name, stage, seconds, outcome))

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
        self.has_source = True

    def cached(self, key: Key, kind: type[T], make: Callable[[], Made[T]]) -> T:
        """The stage's value, with its files in the work folder: from a cache, or made now."""
        adapter = TypeAdapter(kind)
        shared = self._shared if key.stage in _SHARED_STAGES else None
        if entry := self._reuse(key, shared):
            self._note(key, entry)
            return adapter.validate_python(entry.value)
        if self.options.no_compile and key.stage in {"compile", "backend"}:
            raise BuildError(
                f"--no-compile was given, and no cache holds the {key.stage} stage's result.",
                cure="Build this commit with these settings first. Between machines, that takes "
                "cache.url and packager.lock.",
            )
        # Seen before the work, so that a change during it makes the result stale.
        named = witness(self._watched(key))
        made = make()
        if made.keep:
            keyed = (self.workspace.root, cache_folder() / "prefixes")
            outside = [
                p for p in made.outside_inputs if not any(map(Path(p).is_relative_to, keyed))
            ]
            witnesses = witness(outside) | self._witnesses | named
            value = adapter.dump_python(made.value, mode="json")
            entry = self.cache.store(key, value, list(made.files), witnesses)
            self._note(key, entry)
            if shared:
                shared.push(key, entry, only_if_absent=False)
        return made.value

    def holds_here(self, key: Key, entry: Entry) -> bool:
        """In another checkout, the same `../vendor` names other files."""
        watched = set(map(str, self._watched(key)))
        return watched <= entry.witnesses.keys() and not entry.changed_witnesses

    def changed_parts(self, key: Key) -> list[str]:
        """What differs from the last run in this work folder."""
        last = self._last_parts()
        return [name for name, now in _part_digests(key).items() if last.get(name, now) != now]

    def _watched(self, key: Key) -> list[Path]:
        return [*outside_paths(key, self.job), *self.toolchain.watched]

    def _reuse(self, key: Key, shared: "SharedStore | None") -> Entry | None:
        if key.digest in self._used:
            return self._restore(key)
        if self.options.no_cache:
            return None
        began = time.time()
        if entry := self._restore(key):
            if shared:
                shared.push(key, entry, only_if_absent=True)
        elif shared and shared.pull(key) and (entry := self._restore(key)):
            events.note(f"[{self.job.name}] {key.stage}: taken from the shared store")
        if entry:
            self._ended(key.stage, began, "cached")
        return entry

    def _restore(self, key: Key) -> Entry | None:
        entry = self.cache.read(key)
        usable = entry and self.holds_here(key, entry) and self.cache.is_whole(entry)
        return entry if entry and usable and self.cache.restore(key, entry) else None

    @functools.cached_property
    def _shared(self) -> "SharedStore | None":
        job, chosen = self.job, self.job.settings.cache
        if not chosen.url:
            return None
        from packager.cache.shared import SharedStore

        commit = self.snapshot.revision.commit
        labels = {"commit": commit, "variant": job.variant.name, "platform": job.platform.tag}
        return SharedStore(
            chosen.url, job.project.root, self.cache, read_only=chosen.read_only, labels=labels
        )

    def _note(self, key: Key, entry: Entry) -> None:
        self._used.add(key.digest)
        # Whatever is made from this result goes stale with it.
        self._witnesses |= entry.witnesses
        parts = self._last_parts() | _part_digests(key)
        write_atomically(self.workspace.root / _LAST_PARTS, json.dumps(parts))

    def _last_parts(self) -> dict[str, str]:
        try:
            return dict(json.loads((self.workspace.root / _LAST_PARTS).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}


def _part_digests(key: Key) -> dict[str, str]:
    return {name: value_sha256(part) for name, part in key.parts.items()}


def everything_in(*folders: Path) -> list[Path]:
    return [folder / name for folder in folders for name in files_under(folder)]


def output_folders(job: Job, options: BuildOptions) -> list[Path]:
    """Folders inside the project that packager writes to, and that must not count as source."""
    root = job.project.root
    urls = [target.url for target in job.project.settings.publish.values()]
    targets = [root / url for url in (*urls, job.settings.cache.url) if url]
    return [job.project.dist, cache_folder(), *filter(None, [options.out]), *targets]
