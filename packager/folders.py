"""Where packager keeps what it ships and what it downloads."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    chosen = os.environ.get("PACKAGER_CACHE")
    return (
        Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("packager")
    ).resolve()


def shipped_folder(name: str) -> Path:
    """`variants` or `licenses`: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "shipped" / name
    return installed if installed.is_dir() else package.parent / name
