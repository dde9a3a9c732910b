"""The `metadata` gate: METADATA agrees with the file name, and twine has nothing against it."""

import hashlib
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace

from packaging.metadata import RawMetadata, parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version

from packager import process
from packager.errors import FormatError
from packager.findings import CannotRunError, Finding, failed, not_run, warned
from packager.gates.static.contents import Contents
from packager.gates.static.structure import REPACK
from packager.warm_workers import Tool
from packager.wheels.reader import open_wheel, read_dist_info

_CURE = "Correct it in the project's pyproject.toml or setup.py."
_TWINE = Tool(("-m", "twine"), ("requests", "twine.cli", "twine.commands.check"))
_TWINE_SECONDS = 120
_TWINE_SAYS = re.compile(r"(?:^|: )(WARNING|ERROR) +(.*(?:\n +.*)*)", re.MULTILINE)
# Most wheels of a release have the same METADATA.
_twine_accepted: dict[tuple[str, bytes], process.Finished] = {}


def warm_up() -> None:
    _TWINE.warm_up()


def check_metadata(contents: Contents) -> Iterator[Finding]:
    try:
        content = read_dist_info(contents.wheel, "METADATA")
    except FormatError:
        raise CannotRunError("the wheel cannot be unpacked; see `structure`") from None
    if content is None:
        yield failed("the wheel has no METADATA", cure=REPACK)
        return
    fields, name = parse_email(content)[0], contents.name
    if canonicalize_name(fields.get("name", "")) != name.project:
        fact = f"METADATA has the name '{fields.get('name', '')}', the file '{name.distribution}'"
        yield failed(fact, cure=REPACK)
    if canonicalize_version(fields.get("version", "")) != canonicalize_version(name.version):
        fact = f"METADATA has the version '{fields.get('version', '')}', the file '{name.version}'"
        yield failed(fact, cure=REPACK)
    yield from _check_requirements(fields)
    yield from _check_license_files(contents, fields)
    yield from _ask_twine(contents, content)


def _check_requirements(fields: RawMetadata) -> Iterator[Finding]:
    for text in fields.get("requires_dist", []):
        try:
            Requirement(text)
        except InvalidRequirement as error:
            yield failed("a Requires-Dist cannot be read", evidence=[str(error)], cure=_CURE)
    try:
        SpecifierSet(fields.get("requires_python", ""))
    except InvalidSpecifier as error:
        yield failed("Requires-Python cannot be read", evidence=[str(error)], cure=_CURE)


def _check_license_files(contents: Contents, fields: RawMetadata) -> Iterator[Finding]:
    if fields.get("metadata_version", "") in {"1.0", "1.1", "1.2", "2.0", "2.1", "2.2", "2.3"}:
        return
    with open_wheel(contents.wheel) as archive:
        present = {name.partition(".dist-info/licenses/")[2] for name in archive.namelist()}
    for name in fields.get("license_files", []):
        if name not in present:
            yield failed(f"License-File '{name}' is not under .dist-info/licenses/", cure=REPACK)


def _ask_twine(contents: Contents, metadata: bytes) -> Iterator[Finding]:
    # twine judges only METADATA, but would hash the whole wheel, and refuses a variant label.
    asked = (contents.name.stem, hashlib.sha256(metadata).digest())
    if not (finished := _twine_accepted.get(asked)):
        stand_in = contents.scratch / str(replace(contents.name, label=""))
        with zipfile.ZipFile(stand_in, "w") as archive:
            archive.writestr(f"{contents.name.stem}.dist-info/METADATA", metadata)
        finished = _TWINE.run(
            ["--no-color", "check", stand_in.name],
            env={"COLUMNS": "400"},
            cwd=contents.scratch,
            timeout=_TWINE_SECONDS,
        )
        if finished.ok:
            _twine_accepted[asked] = finished
    said = _TWINE_SAYS.findall(finished.output)
    for level, text in said:
        report = warned if level == "WARNING" and finished.ok else failed
        yield report(f"twine: {' '.join(text.split())}", cure=_CURE)
    if not finished.ok and not said:
        cure = "Install packager again: twine comes with it."
        yield not_run(f"twine {finished.ending}", evidence=finished.tail(5), cure=cure)
