"""`{source}`, `{build}`, `{install}`, `{prefix}` and `{variant}` in settings."""

import glob
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_PLACEHOLDER = re.compile(r"\{(source|build|install|prefix|variant)\}")


@dataclass(frozen=True)
class Places:
    source: Path
    build: Path
    install: Path
    prefix: Path
    variant: str
    root: Path | None = None
    """The project itself, for paths that climb out of it, and so out of its copy."""

    def expand(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: str(getattr(self, match[1])), text)

    def expand_all(self, texts: Iterable[str]) -> list[str]:
        return [self.expand(text) for text in texts]

    def path(self, text: str) -> Path:
        """A path from the settings; a relative one lies in the source."""
        return self._base(text) / self.expand(text)

    def glob(self, pattern: str) -> list[Path]:
        """What a pattern from the settings matches; a relative one looks in the source."""
        escaped = _PLACEHOLDER.sub(lambda match: glob.escape(self.expand(match[0])), pattern)
        base = self._base(pattern)
        found = glob.glob(escaped, root_dir=base, recursive=True)  # noqa: PTH207
        return sorted(base / name for name in found)

    def _base(self, text: str) -> Path:
        return self.root if self.root and text.split("/")[0] == ".." else self.source
