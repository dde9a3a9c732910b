"""The three naming schemes, and nightly versions."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from packaging.version import InvalidVersion, Version

from packager.errors import BuildError, UsageError
from packager.settings.nightly import DEFAULT_NIGHTLY, fill_nightly
from packager.settings.plan import Job
from packager.stages.values import Revision

# Matches v1.0, demo-1.0, release/1.0 and demo@v1.0.
_TAG_START = re.compile(r"(?:^|[-_/@])[vV]?(?=\d)")


@dataclass(frozen=True)
class FinalName:
    name: str
    """As METADATA spells it."""
    version: str
    label: str = ""


def final_name(
    name: str, version: str, job: Job, *, revision: Revision, nightly: bool
) -> FinalName:
    """What the job's wheels are called, given the backend's name and version."""
    settings, variant = job.settings, job.variant.name
    try:
        final = Version(version)
    except InvalidVersion:
        raise BuildError(
            f"The version of {name}, '{version}', is not one that installers accept.",
            cure="Give the project a version such as 1.2.0 or 1.2.0rc1.",
        ) from None
    if nightly:
        final = _nightly(final, revision, settings.nightly_version or DEFAULT_NIGHTLY)
    if settings.naming == "local":
        final = Version(f"{final}{'.' if final.local else '+'}{variant}")
    marked = variant != settings.default_variant
    return FinalName(
        settings.name or (f"{name}-{variant}" if marked and settings.naming == "suffix" else name),
        str(final),
        variant if marked and settings.naming == "label" else "",
    )


def _nightly(version: Version, revision: Revision, template: str) -> Version:
    if revision.time is None:
        raise UsageError(
            "A nightly version comes from the commit's time, and the project has no commit.",
            cure="Build from a git checkout, or leave out --nightly.",
        )
    base = re.sub(r"\.dev\d+$", "", version.public)
    released = {found for tag in revision.tags if (found := tagged_version(tag))}
    while Version(base) in released:
        base = re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), base)
    filled = fill_nightly(template, base, datetime.fromtimestamp(revision.time, UTC))
    try:
        return Version(filled)
    except InvalidVersion:
        raise UsageError(
            f"nightly-version turns {base} into '{filled}', which is not a version.",
            cure=f'Use a template that can follow any version, such as "{DEFAULT_NIGHTLY}".',
        ) from None


def tagged_version(tag: str) -> Version | None:
    for start in _TAG_START.finditer(tag):
        try:
            return Version(tag[start.end() :])
        except InvalidVersion:
            continue
    return None
