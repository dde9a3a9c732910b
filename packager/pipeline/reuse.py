"""Decides whether an earlier result of a stage holds for this job, and keeps new ones."""

import functools
import json
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from packager import events
from packager.cache.entries import Entry, Key, StageCache
from packager.cache.fingerprints import fingerprints_of
from packager.files import value_sha256, write_disposable
from packager.folders import cache_folder
from packager.pipeline.outside_paths import outside_paths
from packager.pipeline.stages import STAGES
from packager.stages.context import Context
from packager.toolchains.pass_env import private_values

if TYPE_CHECKING:
    from packager.cache.shared import SharedStore

_LAST_PARTS = "last-keys.json"


class Reuse:
    def __init__(self, context: Context) -> None:
        self._context, self._job = context, context.job
        self.cache = StageCache(context.job.work, private_values(context.settings))
        self.used: set[str] = set()
        """The digests of the keys that this run has restored or kept."""
        self._fingerprints: dict[str, str] = {}
        self._noting = threading.Lock()

    def holds(self, key: Key, entry: Entry) -> bool:
        # In another checkout, the same `../vendor` names other files.
        same_files = set(map(str, self._watched(key))) <= entry.fingerprints.keys()
        return same_files and not self.changed_inputs(entry) and self.cache.is_whole(entry)

    def changed_inputs(self, entry: Entry) -> list[str]:
        """What the stage was seen to read beyond its key, and is no longer the same."""
        seen = entry.value.get("git_state") if isinstance(entry.value, dict) else None
        moved = seen and seen != self._context.snapshot.git_state
        return [*entry.changed_paths, *(["commit or tags"] if moved else [])]

    def restore(self, key: Key, name: str = "") -> Entry | None:
        """Put the result's files in the work folder, from the local cache or the shared store."""
        shared = self._shared_for(key) if key.digest not in self.used else None
        if entry := self._restore_local(key):
            if shared:
                shared.push(key, entry, only_if_absent=True)
        elif shared and shared.pull(key) and (entry := self._restore_local(key)):
            events.note(f"[{self._job.name}] {name or key.stage}: taken from the shared store")
        if entry:
            self._note(key, entry)
        return entry

    def watch(self, key: Key) -> dict[str, str]:
        """Call it before the work, so that a change during it makes the result stale."""
        return fingerprints_of(self._watched(key))

    def keep(
        self,
        key: Key,
        value: object,
        files: Sequence[Path],
        inputs: Iterable[str | Path],
        watched: dict[str, str],
    ) -> None:
        keyed = (self._job.work, cache_folder() / "prefixes")
        outside = [path for path in inputs if not any(map(Path(path).is_relative_to, keyed))]
        entry = self.cache.store(
            key, value, files, fingerprints_of(outside) | self._fingerprints | watched
        )
        self._note(key, entry)
        if shared := self._shared_for(key):
            shared.push(key, entry, only_if_absent=False)

    def follow(self, other: "Reuse") -> None:
        """What is kept from now on goes stale with all that `other` has restored or kept."""
        self._fingerprints |= other._fingerprints

    def changed_parts(self, key: Key) -> list[str]:
        """What differs from the last run in this work folder."""
        last = self._last_parts()
        return [name for name, now in _part_digests(key).items() if last.get(name, now) != now]

    def _watched(self, key: Key) -> list[Path]:
        return [*outside_paths(key, self._job), *self._context.toolchain.watched]

    def _restore_local(self, key: Key) -> Entry | None:
        entry = self.cache.read(key)
        return (
            entry if entry and self.holds(key, entry) and self.cache.restore(key, entry) else None
        )

    def _shared_for(self, key: Key) -> "SharedStore | None":
        is_shared = any(stage.shared and stage.name == key.stage for stage in STAGES)
        return self._shared if is_shared and self._job.settings.cache.url else None

    @functools.cached_property
    def _shared(self) -> "SharedStore":
        from packager.cache.shared import SharedStore

        job, chosen = self._job, self._job.settings.cache
        commit = self._context.snapshot.revision.commit
        labels = {"commit": commit, "variant": job.variant.name, "platform": job.platform.tag}
        return SharedStore(
            chosen.url, job.project.root, self.cache, read_only=chosen.read_only, labels=labels
        )

    def _note(self, key: Key, entry: Entry) -> None:
        self.used.add(key.digest)
        # Whatever is made from this result goes stale with it.
        with self._noting:
            self._fingerprints = self._fingerprints | dict(entry.fingerprints)
            parts = self._last_parts() | _part_digests(key)
            write_disposable(self._job.work / _LAST_PARTS, json.dumps(parts))

    def _last_parts(self) -> dict[str, str]:
        try:
            return dict(json.loads((self._job.work / _LAST_PARTS).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}


def _part_digests(key: Key) -> dict[str, str]:
    return {name: value_sha256(part) for name, part in key.parts.items()}
