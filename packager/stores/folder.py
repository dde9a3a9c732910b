"""A folder as a store. Writers exclude each other with a lock that dies with its holder."""

import glob
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packager import events
from packager.files import (
    file_sha256,
    files_under,
    locked,
    replacing,
    unwritable_part,
    write_atomically,
)
from packager.stores.store import Blob, HashedFile, Headers, Listed, StoreError

_LOCK = ".lock"
_CHUNK = 8 << 20


@dataclass(frozen=True)
class FolderStore:
    root: Path
    has_folder_keys = False

    @property
    def location(self) -> str:
        return str(self.root)

    def public_url(self) -> str:
        return self.root.absolute().as_uri() + "/"

    def check_access(self) -> None:
        if nearest := unwritable_part(self.root):
            raise StoreError(
                f"{nearest} is not a folder that can be written to.", cure="Choose another place."
            )

    def read(self, key: str) -> Blob | None:
        with self._at(key) as path:
            try:
                content = path.read_bytes()
            except FileNotFoundError:
                return None
        return Blob(content, hashlib.sha256(content).hexdigest())

    def write(self, key: str, content: bytes, headers: Headers) -> None:
        with self._at(key) as path:
            write_atomically(path, content)

    def swap(self, key: str, content: bytes, headers: Headers, revision: str | None) -> bool:
        with self._at(key) as path, locked(self.root / _LOCK):
            if self.sha256(key) != revision:
                return False
            write_atomically(path, content)
            return True

    def upload(self, key: str, file: HashedFile, headers: Headers) -> bool:
        with self._at(key) as path:
            if path.exists():
                return False
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f".{_mark(key)}.{uuid.uuid4().hex}.partial")
            try:
                _copy(file, partial)
                with locked(self.root / _LOCK):
                    if path.exists():
                        return False
                    partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
        self.discard_partial(key)
        return True

    def download(self, key: str, path: Path) -> bool:
        with self._at(key) as source:
            if not source.is_file():
                return False
            with replacing(path) as partial:
                shutil.copyfile(source, partial)
        return True

    def find(self, key: str) -> Listed | None:
        with self._at(key) as path:
            try:
                status = path.stat()
            except FileNotFoundError:
                return None
        stamp = f"{status.st_size}-{status.st_mtime_ns}"
        return Listed(key, status.st_size, stamp, status.st_mtime)

    def sha256(self, key: str) -> str | None:
        with self._at(key) as path:
            return file_sha256(path) if path.is_file() else None

    def list(self, prefix: str = "") -> Iterator[Listed]:
        folder = prefix[: prefix.rfind("/") + 1]
        for name in files_under(self.root / folder):
            key = folder + name
            wanted = key.startswith(prefix) and key != _LOCK and not key.endswith(".partial")
            if wanted and (found := self.find(key)):
                yield found

    def delete(self, key: str) -> None:
        with self._at(key) as path:
            path.unlink(missing_ok=True)

    def discard_partial(self, key: str) -> None:
        with self._at(key) as path:
            for partial in path.parent.glob(f".{glob.escape(_mark(key))}.*.partial"):
                partial.unlink(missing_ok=True)

    @contextmanager
    def _at(self, key: str) -> Iterator[Path]:
        if {"", ".", ".."} & set(key.split("/")) or "\\" in key:
            raise StoreError(f"{key!r} is not a plain path inside {self.root}.")
        try:
            yield self.root / key
        except OSError as error:
            raise StoreError(f"The system refused {self.root / key}: {error.strerror}.") from None


def _mark(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:16]


def _copy(file: HashedFile, partial: Path) -> None:
    label = f"Copying {file.path.name}"
    try:
        with file.path.open("rb") as source, partial.open("wb") as sink:
            while chunk := source.read(_CHUNK):
                events.emit(events.Progress(label, sink.tell(), file.size))
                sink.write(chunk)
            sink.flush()
            os.fsync(sink.fileno())
    finally:
        events.emit(events.Progress(label, file.size, file.size))
    file.check_unchanged()
