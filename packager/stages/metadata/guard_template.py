"""Refuses the import when two variants of this package are installed over each other.

Added when the wheel was made. It runs at every import of the package, so it stays small.
"""
# Importing pathlib would cost more than the check.
# ruff: noqa: PTH118, PTH120, PTH123, PTH208

import os

_PROJECT = "project"
_OWN = "own"
_OTHER_NAMES = [""]
_GUARDED = "package/__init__.py"


def _check() -> None:
    site = __file__
    for _ in _GUARDED.split("/"):
        site = os.path.dirname(site)
    try:
        entries = os.listdir(site)
    except OSError:  # Zipped or frozen: no installer has been at work here.
        return
    rivals = set()
    for entry in entries:
        if entry.endswith(".dist-info"):
            name = entry.partition("-")[0].lower().replace(".", "_")
            related = name.startswith(_PROJECT) or name in _OTHER_NAMES
            if related and name != _OWN and _owns_package(os.path.join(site, entry)):
                rivals.add(name)
    if rivals:
        names = [name.replace("_", "-") for name in sorted({_OWN, *rivals})]
        raise ImportError(
            f"{' and '.join(names)} are installed over each other in {site}. They are variants "
            "of one package, and each overwrites the other's files. Remove them all, then "
            f"install only the one that you want:\n    pip uninstall -y {' '.join(names)}"
        )


def _owns_package(dist_info: str) -> bool:
    """A plugin may have a name like a variant's, but it does not install the same files."""
    try:
        with open(os.path.join(dist_info, "RECORD"), "rb") as record:
            return f"\n{_GUARDED},".encode() in b"\n" + record.read()
    except OSError:
        return False


_check()
