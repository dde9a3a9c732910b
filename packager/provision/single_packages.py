"""conda-forge's packages one by one, to be read and never run. Nothing is solved or installed."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packager import events, process
from packager.errors import BuildError
from packager.folders import cache_folder
from packager.provision.workers import ask_worker


@dataclass(frozen=True)
class Listed:
    version: str
    build: str
    subdir: str
    file: str
    sha256: str


def listed(spec: str, subdirs: Sequence[str], timeout: float | None = None) -> list[Listed]:
    """Newest first. It always asks the channel."""
    task = {"spec": spec, "subdirs": list(subdirs), "cache": str(cache_folder() / "repodata")}
    return [Listed(**each) for each in _ask(task, f"the list of {spec.split()[0]}", timeout)]


@contextmanager
def unpacked(package: Listed) -> Iterator[Path]:
    events.note(f"Fetching {package.subdir}/{package.file}")
    with tempfile.TemporaryDirectory(prefix="packager-") as folder:
        task = {"subdir": package.subdir, "file": package.file, "sha256": package.sha256}
        _ask(task | {"folder": folder}, package.file)
        yield Path(folder)


def _ask(task: Mapping[str, object], wanted: str, timeout: float | None = None) -> Any:
    answer, finished = ask_worker("single_packages_worker", task, timeout=timeout)
    result = answer or {}
    if "value" in result:
        return result["value"]
    said = result.get("error") or "\n".join([f"The request {finished.ending}.", *finished.tail(3)])
    raise BuildError(
        f"Could not fetch {wanted} from conda-forge.",
        evidence=process.hide_secrets(said).strip().splitlines()[:5],
        cure="Check the network, or set CONDA_CHANNEL_ALIAS to a mirror.",
    )
