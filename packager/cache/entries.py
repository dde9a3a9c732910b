"""The stage cache: a manifest for each key, and each file once, named by its hash.

Blobs are written before the manifest that names them, both by atomic rename, and every hash is
checked on the way back. So a killed run or a full disk leaves nothing that is trusted.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packager.cache.fingerprints import fingerprint
from packager.cache.redaction import Redaction
from packager.errors import FormatError
from packager.files import (
    empty_folder,
    file_sha256,
    is_executable,
    link_or_copy,
    remove,
    replacing,
    value_sha256,
    write_atomically,
    write_disposable,
)
from packager.folders import cache_folder

CACHE_FORMAT = 1

_CHUNK = 1 << 20
_WORTH_LINKING = 4 << 20
_SHA256 = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class Key:
    stage: str
    parts: Mapping[str, object]
    """Everything that the result depends on, by a name that a user would understand."""

    @property
    def digest(self) -> str:
        return value_sha256([CACHE_FORMAT, self.stage, self.parts])


@dataclass(frozen=True)
class Entry:
    value: Any
    files: Mapping[str, Mapping[str, Any]]
    """A path below the work folder, and either `sha256` and `executable`, or `link`."""
    fingerprints: Mapping[str, str]

    @property
    def changed_paths(self) -> list[str]:
        return [path for path, seen in self.fingerprints.items() if fingerprint(Path(path)) != seen]


class StageCache:
    """For one job. Paths in an entry are stored relative to its work folder and to the cache."""

    def __init__(self, work: Path, private: Mapping[str, str] | None = None) -> None:
        self._work, self._redaction = work, Redaction(private or {})
        self._root = cache_folder()
        folders = {"<work>": work, "<cache>": self._root}
        self._marks = {mark: json.dumps(str(path))[1:-1] for mark, path in folders.items()}

    def manifest_path(self, key: Key) -> Path:
        return self._root / "stages" / f"{key.digest}.json"

    def blob_path(self, sha256: str) -> Path:
        return self._root / "blobs" / sha256[:2] / sha256

    def read(self, key: Key) -> Entry | None:
        """The entry, even if its fingerprints have changed."""
        try:
            stored = json.loads(self.manifest_path(key).read_bytes())
            text = stored["entry"]
            if stored["format"] != CACHE_FORMAT or stored["sha256"] != value_sha256(text):
                return None
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None
        return self.from_portable_text(text)

    def write(self, key: Key, entry: Entry) -> None:
        text = self.portable_text(entry)
        manifest = {"format": CACHE_FORMAT, "sha256": value_sha256(text), "entry": text}
        write_disposable(self.manifest_path(key), json.dumps(manifest))

    def portable_text(self, entry: Entry) -> str:
        # The format's name for the fingerprints is `witnesses`.
        stored = {"value": entry.value, "files": entry.files, "witnesses": entry.fingerprints}
        text = json.dumps(stored)
        for mark, folder in self._marks.items():
            text = re.sub(re.escape(folder) + r"(?![\w.-])", mark, text)
        return self._redaction.applied_to_json(text)

    def from_portable_text(self, text: str) -> Entry | None:
        try:
            text = self._redaction.undone_in_json(text)
            for mark, folder in self._marks.items():
                text = text.replace(mark, folder)
            stored = json.loads(text)
            entry = Entry(stored["value"], stored["files"], stored["witnesses"])
            hashes = [file["sha256"] for file in entry.files.values() if "link" not in file]
            return entry if all(map(_SHA256.fullmatch, hashes)) else None
        except (ValueError, KeyError, TypeError, AttributeError):
            return None

    def is_whole(self, entry: Entry) -> bool:
        """Whether pruning has left all its files."""
        files = entry.files.values()
        return all("link" in file or self.blob_path(file["sha256"]).is_file() for file in files)

    def restore(self, key: Key, entry: Entry) -> bool:
        """Put an entry's files back in the work folder: all of them, or none if one is damaged."""
        waiting = empty_folder(self._work / f"restoring-{key.digest[:16]}")
        places = {waiting / str(n): self._work / name for n, name in enumerate(entry.files)}
        try:
            if not all(map(self._copy_out, places, entry.files.values())):
                return False
            for copy, place in places.items():
                if ".." in place.parts or not place.parent.resolve().is_relative_to(self._work):
                    raise FormatError(f"A cached result names {place}, outside its work folder.")
                remove(place)
                place.parent.mkdir(parents=True, exist_ok=True)
                copy.rename(place)
        finally:
            remove(waiting)
        with suppress(FileNotFoundError):  # another run is writing it anew
            os.utime(self.manifest_path(key))
        return True

    def store(
        self, key: Key, value: object, files: Sequence[Path], fingerprints: Mapping[str, str]
    ) -> Entry:
        large = [path for path in files if path.lstat().st_size >= _WORTH_LINKING]
        with ThreadPoolExecutor(2) as pool:
            aside = {path: pool.submit(self._store_file, path) for path in large}
            small = {path: self._store_file(path) for path in files if path not in aside}
        stored = {
            path.relative_to(self._work).as_posix(): small.get(path) or aside[path].result()
            for path in files
        }
        entry = Entry(value, stored, fingerprints)
        self.write(key, entry)
        return entry

    def _store_file(self, path: Path) -> dict[str, Any]:
        if path.is_symlink():
            return {"link": str(path.readlink())}
        if self._redaction.applies_to(path):
            content = self._redaction.applied(path.read_bytes())
            write_atomically(self.blob_path(sha256 := hashlib.sha256(content).hexdigest()), content)
            whole = file_sha256(path)
            return {"sha256": sha256, "executable": is_executable(path), "unredacted": whole}
        sha256 = file_sha256(path)
        blob = self.blob_path(sha256)
        if not blob.is_file() or blob.stat().st_size != path.stat().st_size:
            # Large files are seldom edited later, and a blob that is edited only fails its hash.
            is_large = path.stat().st_size >= _WORTH_LINKING
            with replacing(blob) as partial:
                (link_or_copy if is_large else shutil.copyfile)(path, partial)
        os.utime(blob)
        return {"sha256": sha256, "executable": is_executable(path)}

    def _copy_out(self, path: Path, file: Mapping[str, Any]) -> bool:
        if "link" in file:
            path.symlink_to(file["link"])
            return True
        blob, digest = self.blob_path(file["sha256"]), hashlib.sha256()
        try:
            with blob.open("rb") as source, path.open("wb") as sink:
                while chunk := source.read(_CHUNK):
                    digest.update(chunk)
                    sink.write(chunk)
        except FileNotFoundError:
            return False
        if digest.hexdigest() != file["sha256"]:
            blob.unlink(missing_ok=True)
            return False
        os.utime(blob)
        if "unredacted" in file:
            path.write_bytes(self._redaction.undone(path.read_bytes()))
        path.chmod(0o755 if file["executable"] else 0o644)
        return "unredacted" not in file or file_sha256(path) == file["unredacted"]
