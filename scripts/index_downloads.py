"""Fetches published files by name and version, for the scripts beside this one."""

import os
import tarfile
from pathlib import Path

from pypi_simple import PYPI_SIMPLE_ENDPOINT, PyPISimple

from packager.folders import cache_folder


def download(requirement: str, *fragments: str) -> Path:
    """The file of `name==version` whose name holds every fragment."""
    name, _, version = requirement.partition("==")
    with PyPISimple(os.environ.get("PIP_INDEX_URL", PYPI_SIMPLE_ENDPOINT)) as index:
        package = next(
            each
            for each in index.get_project_page(name).packages
            if each.version == version and all(part in each.filename for part in fragments)
        )
        path = cache_folder() / "downloads" / package.filename
        if not path.exists():
            index.download_package(package, path.with_suffix(".partial"))
            path.with_suffix(".partial").rename(path)
    return path


def unpack_sdist(requirement: str, folder: Path) -> Path:
    """Unpack below `folder`, and return the project's root."""
    with tarfile.open(download(requirement, ".tar.gz")) as archive:
        archive.extractall(folder, filter="data")
        return folder / archive.getnames()[0].split("/")[0]
