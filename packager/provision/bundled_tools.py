"""The programs that are installed with packager: uv, cmake, ninja and patchelf."""

import configparser
import csv
import functools
import importlib.metadata
import os
import posixpath
import shutil
from pathlib import Path

from packager import process
from packager.errors import BuildError
from packager.files import unwritable_part
from packager.folders import UV_CACHE, cache_folder

_PIP_TO_UV = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
}


@functools.cache
def bundled_tool(name: str, distribution: str | None = None) -> Path:
    """The real program, not the Python script that starts it, and not one found on PATH first."""
    programs = [path.resolve() for path in _named(name, distribution or name) if path.is_file()]
    if programs:
        return max(programs, key=lambda path: path.stat().st_size)
    if found := shutil.which(name):
        return Path(found)
    raise BuildError(f"{name} is missing.", cure="Install packager again: it comes with it.")


def _named(name: str, distribution: str) -> list[Path]:
    try:
        found = importlib.metadata.distribution(distribution)
    except importlib.metadata.PackageNotFoundError:
        return []
    files = (e for e in recorded_files(found) if posixpath.basename(e) in {name, f"{name}.exe"})
    return [Path(str(found.locate_file(each))) for each in files]


def recorded_files(distribution: importlib.metadata.Distribution) -> list[str]:
    """Its `files` would make a path object of each, and cmake alone has 4,000."""
    rows = csv.reader((distribution.read_text("RECORD") or "").splitlines())
    return [row[0] for row in rows if row]


@functools.cache
def tool_version(distribution: str) -> str:
    return importlib.metadata.version(distribution)


def uv_environment() -> dict[str, str]:
    """A cleared environment in which uv follows the mirror that the user gave to pip."""
    env = process.clean_environment()
    configured = _pip_settings()
    if "UV_INDEX_URL" in env:
        configured.pop("index-url", None)
    if "extra-index-url" in configured and "UV_EXTRA_INDEX_URL" not in env:
        # pip looks in every index; uv would stop at the first that knows the name.
        env.setdefault("UV_INDEX_STRATEGY", "unsafe-best-match")
    for option, variable in _PIP_TO_UV.items():
        # pip passes over local folders that are missing; uv fails on them.
        values = [
            value
            for value in configured.get(option, "").split()
            if not value.startswith(("/", "file:")) or Path(value.removeprefix("file://")).exists()
        ]
        if values:
            env.setdefault(variable, ("," if option == "find-links" else " ").join(values))
    usual = _in_home(".cache", "XDG_CACHE_HOME") / "uv"
    if "UV_CACHE_DIR" not in env and (not usual.is_absolute() or unwritable_part(usual)):
        env["UV_CACHE_DIR"] = str(cache_folder() / UV_CACHE)
    return env | {"UV_PYTHON_DOWNLOADS": "never", "UV_NO_PROGRESS": "1", "NO_COLOR": "1"}


def _in_home(name: str, variable: str = "") -> Path:
    """Unlike Path.home, it does not fail for a user who has none."""
    return Path(os.environ.get(variable) or os.path.expanduser(f"~/{name}"))  # noqa: PTH111


def _pip_settings() -> dict[str, str]:
    folders = [Path("/etc"), _in_home(".pip"), _in_home(".config", "XDG_CONFIG_HOME") / "pip"]
    files = [folder / "pip.conf" for folder in folders]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read([*files, os.environ.get("PIP_CONFIG_FILE", "")])
    except (configparser.Error, UnicodeDecodeError):
        parser.clear()
    settings = {}
    for option in _PIP_TO_UV:
        candidates = (
            os.environ.get("PIP_" + option.upper().replace("-", "_")),
            parser.get("install", option, fallback=None),
            parser.get("global", option, fallback=None),
        )
        if value := next(filter(None, candidates), None):
            settings[option] = value
    return settings
