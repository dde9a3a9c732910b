"""The one interface of S3 and a folder: keys with `/`, conditional writes, whole objects only."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from packager import events
from packager.errors import PackagerError
from packager.files import file_sha256, replacing

_CONTENDED_SECONDS = 120


class StoreError(PackagerError):
    """A store or an index cannot be reached, or refuses."""


@dataclass(frozen=True)
class Headers:
    """How a web server should present an object. A folder has nowhere to keep this."""

    content_type: str = "application/octet-stream"
    cache_control: str = "no-cache"


@dataclass(frozen=True)
class Blob:
    content: bytes
    revision: str
    """What `swap` compares."""


@dataclass(frozen=True)
class Listed:
    key: str
    size: int
    stamp: str
    """Changes whenever the content does."""
    modified: float


@dataclass(frozen=True)
class HashedFile:
    """A local file, with the means to notice that it changed after it was hashed."""

    path: Path
    sha256: str
    size: int
    modified_ns: int

    @classmethod
    def of(cls, path: Path) -> "HashedFile":
        status = path.stat()
        return cls(path, file_sha256(path), status.st_size, status.st_mtime_ns)

    def check_unchanged(self) -> None:
        status = self.path.stat()
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified_ns):
            raise StoreError(
                f"{self.path} changed after it was checked.",
                cure="Let whatever writes it finish, and run the command again.",
            )


class Store(Protocol):
    """Safe to share between threads. A reader never sees part of an object."""

    @property
    def location(self) -> str:
        """For messages."""

    @property
    def has_folder_keys(self) -> bool:
        """Whether a key may end in `/`."""

    def public_url(self) -> str:
        """Where a client fetches the root from, with a final slash."""

    def check_access(self) -> None:
        """Raise StoreError if the store plainly cannot be used. Writes nothing."""

    def read(self, key: str) -> Blob | None: ...

    def write(self, key: str, content: bytes, headers: Headers) -> None: ...

    def swap(self, key: str, content: bytes, headers: Headers, revision: str | None) -> bool:
        """Write only if the object is at `revision` (None: absent).

        False may also mean that a retry met its own first attempt, so read again.
        """

    def upload(self, key: str, file: HashedFile, headers: Headers) -> bool:
        """Create the object. False if the key is taken, perhaps by the same bytes."""

    def download(self, key: str, path: Path) -> bool:
        """False if there is no such object."""

    def find(self, key: str) -> Listed | None: ...

    def sha256(self, key: str) -> str | None:
        """None if there is no such object. One that `upload` did not make is read in full."""

    def list(self, prefix: str = "") -> Iterator[Listed]: ...

    def delete(self, key: str) -> None: ...

    def discard_partial(self, key: str) -> None:
        """Drop what killed uploads of `key` left behind. Call it only once the object exists."""


def receive(chunks: Iterable[bytes], path: Path, size: int) -> None:
    """Write a download whole or not at all, and show its progress."""
    label = f"Downloading {path.name}"
    try:
        with replacing(path) as partial, partial.open("wb") as sink:
            for chunk in chunks:
                events.emit(events.Progress(label, sink.tell(), size))
                sink.write(chunk)
    finally:
        events.emit(events.Progress(label, size, size))


def update(
    store: Store, key: str, headers: Headers, change: Callable[[bytes | None], bytes | None]
) -> None:
    """Replace an object by `change` of it, losing no other writer's update.

    `change` runs after each read, perhaps several times. It returns None to write nothing.
    """
    deadline = time.monotonic() + _CONTENDED_SECONDS
    pause = 0.01
    while time.monotonic() < deadline:
        blob = store.read(key)
        content = change(blob.content if blob else None)
        if content is None or (blob and blob.content == content):
            return
        if store.swap(key, content, headers, blob.revision if blob else None):
            return
        time.sleep(random.uniform(0, pause))
        pause = min(pause * 2, 2)
    raise StoreError(
        f"{key} in {store.location} kept changing for {_CONTENDED_SECONDS} seconds.",
        cure="Run the command again when fewer jobs write there.",
    )
