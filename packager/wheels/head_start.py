"""Deflates large files on a spare processor, while the stages before `pack` run.

Their edits leave nearly every piece as it was. A piece is known by its SHA-256, so the wheel has
the same bytes however far this gets.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import deflate

from packager import events
from packager.wheels.deflating import PIECE, deflate_piece


@contextmanager
def all_closed(head_starts: Mapping[Path, "HeadStart"]) -> Iterator[None]:
    """A build that fails never reaches `pack`."""
    try:
        yield
    finally:
        for each in head_starts.values():
            each.close()


def _give_way() -> None:
    """Wheels are built on Linux, where each thread has a priority of its own."""
    with suppress(OSError):
        os.nice(10)


class HeadStart:
    def __init__(self, level: int, scratch: Path, may_go_on: Callable[[], bool]) -> None:
        self._level, self._may_go_on, self._stopped = level, may_go_on, False
        self._places: dict[bytes, tuple[int, int]] = {}
        """The size and offset of what was made of each piece, by its digest."""
        self._seen: set[int] = set()
        # It has no name, so nothing is left of it, whatever ends the build.
        self._kept = tempfile.TemporaryFile(dir=scratch, buffering=0)  # noqa: SIM115
        self._thread = ThreadPoolExecutor(1, initializer=_give_way)

    def add(self, paths: Sequence[Path]) -> None:
        """Pieces are known by their content, so a copy of a file costs only its reading."""
        self._thread.submit(self._work, paths)

    def stop(self) -> None:
        self._stopped = True
        self._thread.shutdown()

    def close(self) -> None:
        self.stop()
        self._kept.close()

    def piece(self, data: bytes, level: int) -> bytes | None:
        """As `deflate_piece` makes one that is not the last, if it is ready."""
        place = self._places.get(hashlib.sha256(data).digest()) if level == self._level else None
        return os.pread(self._kept.fileno(), *place) if place else None

    def _work(self, paths: Sequence[Path]) -> None:
        for path in paths:
            # A stage may have moved it. A full disk is for the writer to report.
            with suppress(OSError), path.open("rb") as source:
                while len(data := source.read(PIECE)) == PIECE:
                    if self._stopped or events.stopping.is_set() or not self._may_go_on():
                        return
                    # A chance match only leaves a piece to the writer.
                    if (checksum := deflate.crc32(data)) in self._seen:
                        continue
                    self._seen.add(checksum)
                    start = self._kept.tell()
                    packed = deflate_piece(data, self._level, last=False)
                    if self._kept.write(packed) == len(packed):
                        self._places[hashlib.sha256(data).digest()] = (len(packed), start)
