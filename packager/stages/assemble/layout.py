"""Unpacks the backend's wheel, and places files in it."""

import shutil
import zipfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packager import events
from packager.binaries.formats import is_native_code
from packager.errors import BuildError, FormatError
from packager.files import copy_file, files_under, matches_any, remove
from packager.platforms import Platform
from packager.settings.build_tables import Layout
from packager.settings.places import Places
from packager.stages.library_patterns import layout_matches
from packager.wheels.name import WheelName
from packager.wheels.reader import open_wheel
from packager.wheels.tree import WheelTree, is_command

_NEAR_MISSES = 6
_LARGE, _CHUNK = 4 << 20, 1 << 20


def unpack_backend_wheel(wheel: Path, folder: Path) -> WheelTree:
    """Unpack, checking every file against RECORD."""
    from wheel.wheelfile import WheelError, WheelFile  # type: ignore[import-untyped]

    try:
        with open_wheel(wheel, repeats=True) as listing:
            modes = {info.filename: info.external_attr >> 16 for info in listing.infolist()}
        with WheelFile(wheel) as archive:
            _extract(archive, folder)
    except FormatError as error:
        raise BuildError(
            f"The backend's {wheel.name} is faulty.",
            evidence=error.evidence,
            cure="Have the build install one file at each path, and all of them inside the wheel.",
        ) from None
    except (WheelError, zipfile.BadZipFile) as error:
        raise BuildError(f"The backend's {wheel.name} is faulty.", evidence=str(error)) from None
    for member in files_under(folder):
        (folder / member).chmod(0o755 if modes.get(member, 0) & 0o100 else 0o644)
        # Some backends pack a submodule's pointer to the copy's private repository.
        if member.endswith("/.git"):
            remove(folder / member)
    return WheelTree(folder, WheelName.parse(wheel.name))


def _extract(archive: zipfile.ZipFile, folder: Path) -> None:
    """Large files are hashed and written beside the many small ones."""
    members = {info.filename: info for info in archive.infolist()}.values()
    large = [info for info in members if info.file_size > _LARGE]
    for info in large:
        (folder / info.filename).parent.mkdir(parents=True, exist_ok=True)

    def extract_large() -> None:
        for info in large:
            with archive.open(info) as source, (folder / info.filename).open("wb") as sink:
                shutil.copyfileobj(source, sink, _CHUNK)

    with ThreadPoolExecutor(1) as side:
        extracting = side.submit(extract_large)
        archive.extractall(folder, [info for info in members if info.file_size <= _LARGE])
        extracting.result()


def lay_out(tree: WheelTree, layout: Layout, places: Places, platform: Platform) -> None:
    _move_out_of_data(tree)
    matches = {
        (folder, pattern): layout_matches(pattern, places, platform)
        for folder, patterns in layout.files.items()
        for pattern in patterns
    }
    problems = [
        f'layout.files."{folder}": {pattern}{_nearby(pattern, places)}'
        for (folder, pattern), found in matches.items()
        if not any(next(_files_of(path, path), None) for path in found)
    ]
    placed: dict[Path, Path] = {}
    for (folder, _), found in matches.items():
        for origin in found:
            _place(origin, tree.root / places.expand(folder) / origin.name, placed)
    dist_info = f"{tree.dist_info.name}/"
    members = [name for name in tree.members() if not name.startswith(dist_info)]
    _make_commands_executable(tree.root / name for name in members if is_command(name))
    for pattern in layout.exclude:
        dropped = [name for name in members if matches_any(name, [places.expand(pattern)])]
        # What a compiler would have made is not in a pure wheel.
        problems += [] if dropped or platform.is_pure else [f"layout.exclude: {pattern}"]
        for name in dropped:
            remove(tree.root / name)
    if problems:
        raise BuildError(
            "These patterns match nothing.",
            evidence=problems,
            cure="Correct them, or build what they name. A file that git ignores is in {source} "
            "only if source.include names it.",
        )


def _make_commands_executable(commands: Iterable[Path]) -> None:
    """uv gives them the bit when it installs, and pip does not."""
    for path in commands:
        with path.open("rb") as stream:
            if stream.read(2) == b"#!" or is_native_code(path):
                path.chmod(0o755)


def _place(origin: Path, destination: Path, placed: dict[Path, Path]) -> None:
    for path in (origin, *(origin / name for name in files_under(origin))):
        if not path.exists():
            events.warn(f"layout.files leaves out {path}, a link that leads nowhere.")
    for source, target in _files_of(origin, destination):
        real = source.resolve()
        if placed.setdefault(target, real) != real:
            raise BuildError(
                f"layout.files puts two files at {target.name}.",
                evidence=[str(placed[target]), str(real)],
                cure="Narrow the patterns, or send one to another folder.",
            )
        copy_file(real, target)


def _files_of(
    origin: Path, destination: Path, above: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, Path]]:
    """A wheel holds no links, so a link to a folder gives that folder's files, unless it loops."""
    if origin.is_dir() and (real := origin.resolve()) not in above:
        for child in sorted(origin.iterdir()):
            if child.name != ".git":
                yield from _files_of(child, destination / child.name, (*above, real))
    elif origin.is_file():
        yield origin, destination


def _nearby(pattern: str, places: Places) -> str:
    """Files of a like name that were built, since the usual slip is the folder or the suffix."""
    stem = Path(pattern).name.split(".")[0].strip("*")
    found = [
        f"{{{place}}}/{name}"
        for place, folder in (("build", places.build), ("install", places.install))
        for name in files_under(folder)
        if stem and Path(name).name.startswith(stem) and "CMakeFiles" not in name
    ]
    return f" (there is {', '.join(found[:_NEAR_MISSES])})" if found else ""


def _move_out_of_data(tree: WheelTree) -> None:
    """`.data/data/` is installed beside site-packages, where no package finds its library."""
    data = tree.data_folder
    for scheme in ("purelib", "platlib"):
        for name in files_under(data / scheme):
            _move(data / scheme / name, tree.root / name)
    loose = data / "data"
    for name in files_under(loose):
        package, _, rest = name.partition("/")
        if rest and any((tree.root / package).glob("*.py")) and is_native_code(loose / name):
            _move(loose / name, tree.root / name)


def _move(origin: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    origin.replace(destination)
