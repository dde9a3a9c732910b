"""What there is to report on: wheels, records and logs. Damage is noted, and stops nothing."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.metadata import parse_email

from packager.errors import FormatError
from packager.files import file_sha256, files_under
from packager.formats.facts import Bundled, read_facts
from packager.formats.record import GateResult, Record, read_record, record_path
from packager.formats.wheel_name import WheelName
from packager.formats.wheel_reader import open_wheel, read_dist_info
from packager.report.sizes import Share, shares

_TAIL_BYTES = 16 << 10
_TAIL_LINES = 40


@dataclass(frozen=True)
class Wheel:
    path: Path
    size: int
    sha256: str
    name: WheelName | None = None
    project: str = ""
    variant: str = ""
    license: str = ""
    bundled: Sequence[Bundled] = ()
    shares: Sequence[Share] = ()
    record: Record | None = None
    """Only one that is about these very bytes."""
    problem: str = ""

    @property
    def failed(self) -> bool:
        return any(gate.result == "failed" for gate in self.gates)

    @property
    def gates(self) -> Sequence[GateResult]:
        return self.record.gates if self.record else ()


@dataclass(frozen=True)
class LogEnd:
    job: str
    file: str
    text: str


@dataclass(frozen=True)
class Release:
    wheels: Sequence[Wheel]
    logs: Sequence[Path] = ()
    unfinished: Sequence[LogEnd] = ()
    """The last words of each job that has run since it last gave a wheel."""


def read_wheels(paths: Sequence[Path]) -> list[Wheel]:
    return [_read_wheel(path) for path in dict.fromkeys(paths)]


def read_release(dist: Path, work: Path) -> Release:
    """A wheel that failed a gate never reached `dist`, and is found in its job's folder."""
    paths = [*sorted(dist.glob("*.whl")), *sorted(work.glob("jobs/*/wheels/*.whl"))]
    wheels = read_wheels([path for path in paths if path.is_file()])
    return Release(wheels, find_logs(work), list(_unfinished(work, wheels)))


def find_logs(work: Path) -> list[Path]:
    folders = [*sorted(work.glob("*/*/logs")), work / "logs"]
    return [log for folder in folders for log in _logs_in(folder)]


def _logs_in(folder: Path) -> list[Path]:
    # A build may leave a link to anything, and a bundle is handed to other people.
    paths = [] if folder.is_symlink() else [folder / name for name in files_under(folder)]
    return [path for path in paths if path.is_file() and not path.is_symlink()]


def _read_wheel(path: Path) -> Wheel:
    wheel = Wheel(path, path.stat().st_size, file_sha256(path))
    try:
        name = WheelName.parse(path.name)
        wheel = replace(wheel, name=name, project=name.project)
        if facts := read_facts(path):
            wheel = replace(
                wheel, project=facts.project, variant=facts.variant, bundled=facts.bundled
            )
        metadata = parse_email(read_dist_info(path, "METADATA") or b"")[0]
        with open_wheel(path) as archive:
            parts = shares(archive.infolist(), wheel.bundled, wheel.size)
        wheel = replace(wheel, license=metadata.get("license_expression", ""), shares=parts)
        record = read_record(path)
    except FormatError as error:
        return replace(wheel, problem=str(error))
    if record is None:
        return replace(wheel, problem="It has no record. `packager smoke` makes one.")
    if record.sha256 != wheel.sha256:
        return replace(wheel, problem="Its record is about other bytes, and so proves nothing.")
    return replace(wheel, record=record, variant=wheel.variant or record.variant or "")


def _unfinished(work: Path, wheels: Sequence[Wheel]) -> Iterator[LogEnd]:
    jobs = {folder.parent.name: _logs_in(folder) for folder in sorted(work.glob("jobs/*/logs"))}

    def made_by(job: str, record: Record) -> bool:
        # The host toolchain may settle on a tag other than the job's.
        own = f"{record.variant}-{record.platform}"
        return job == own or (own not in jobs and job.startswith(f"{record.variant}-"))

    for job, logs in jobs.items():
        records = [record_path(w.path) for w in wheels if w.record and made_by(job, w.record)]
        last = max([*records, *logs], key=lambda path: path.stat().st_mtime_ns, default=None)
        if last in logs:
            yield LogEnd(job, last.name, _tail(last))


def _tail(log: Path) -> str:
    with log.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - _TAIL_BYTES))
        return "\n".join(stream.read().decode(errors="replace").splitlines()[-_TAIL_LINES:])
