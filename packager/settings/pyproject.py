"""What a project's pyproject.toml says about itself."""

import copy
import functools
import posixpath
import shutil
import tempfile
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from packager import process
from packager.settings.layers import Problems, Raw, decode_toml
from packager.settings.model import Settings

_FILE = "pyproject.toml"


def pyproject_table(folder: Path, *keys: str) -> Raw:
    """Empty when it is absent or malformed: judging the file is the backend's job."""
    try:
        content = (folder / _FILE).read_bytes()
    except OSError:
        return {}
    return copy.deepcopy(_inner(_parsed(content), keys))


@functools.lru_cache(maxsize=8)
def _parsed(content: bytes) -> Raw:
    """Each cache key asks for it."""
    return decode_toml(content, "", Problems())


def patched_table(root: Path, settings: Settings, *keys: str) -> Raw:
    """As the backend will see it. A patch that does not apply is the source stage's to report."""
    name = posixpath.normpath(f"{settings.package}/{_FILE}")
    patches = [
        path.read_bytes() for each in settings.source.patches if (path := root / each).is_file()
    ]
    touching = tuple(each for each in patches if _FILE.encode() in each)
    if not touching or name.startswith(("/", "../")) or not (git := shutil.which("git")):
        return pyproject_table(root / settings.package, *keys)
    original = (root / name).read_bytes() if (root / name).is_file() else None
    return _inner(_patched(git, name, original, touching), keys)


@functools.cache
def _patched(git: str, name: str, original: bytes | None, patches: tuple[bytes, ...]) -> Raw:
    with tempfile.TemporaryDirectory(prefix="packager-") as scratch:
        root, patch = Path(scratch, "root"), Path(scratch, "patch")
        (root / name).parent.mkdir(parents=True)
        if original is not None:
            (root / name).write_bytes(original)
        env = process.clean_environment() | {"GIT_CEILING_DIRECTORIES": scratch}
        for content in patches:
            patch.write_bytes(content)
            process.run([git, "apply", f"--include={name}", patch], env=env, cwd=root)
        return pyproject_table((root / name).parent)


def _inner(table: Raw, keys: tuple[str, ...]) -> Raw:
    for key in keys:
        inner = table.get(key)
        table = inner if isinstance(inner, dict) else {}
    return table


def requires_python(folder: Path) -> SpecifierSet:
    return python_range(pyproject_table(folder, "project"))


def python_range(project_table: Raw) -> SpecifierSet:
    try:
        return SpecifierSet(str(project_table.get("requires-python", "")))
    except InvalidSpecifier:
        return SpecifierSet()
