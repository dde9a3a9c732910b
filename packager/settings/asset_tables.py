"""Settings for what a release holds besides wheels: its sdist and its assets."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, field_validator

from packager.settings.values import Commands, Table, Texts, lower_case

_OF_THE_JOB = re.compile(r"\{(build|install|prefix|variant)\}")


def _asset_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name.lower()):
        raise ValueError(f"'{name}' is no asset name: use a letter, then letters, digits and '-'")
    return name.lower().replace("-", "_")


def _sdist_kind(value: object) -> object:
    if isinstance(value, bool):
        return "auto" if value else "none"
    return lower_case(value)


AssetKey = Annotated[str, AfterValidator(_asset_name)]
SdistKind = Annotated[Literal["auto", "backend", "project", "none"], BeforeValidator(_sdist_kind)]


class Asset(Table):
    files: Texts
    """Patterns for the files and folders to archive. Each must match something."""
    commands: Commands = ()
    """Commands that make them, run in the source copy after the build."""
    requires: Texts = ()
    """Python requirements of those commands."""

    @field_validator("files")
    @classmethod
    def _not_empty(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if not value:
            raise ValueError("needs at least one pattern")
        return value

    @property
    def depends_on_job(self) -> bool:
        words = [*self.files, *(word for command in self.commands for word in command)]
        return any(map(_OF_THE_JOB.search, words))
