"""Hands a running Ninja, make or cargo the processors of jobs that have ended since it began.

Each command has a jobserver of its own, which only ever gains tokens. So one that is killed loses
nobody's, and a tool that goes by its `-j` keeps the share that it had.
"""

import os
import shlex
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from packaging.version import Version

from packager.provision.bundled_tools import tool_version

LEVEL = "CMAKE_BUILD_PARALLEL_LEVEL"
# `cmake --build` would pass the level on as -j, and with that the tools use no jobserver.
BEFORE_CMAKE_BUILDS = f'[ "${{{LEVEL}-}}" != "${{PACKAGER_SHARE-none}}" ] || unset {LEVEL}'

_MAKE = """#!/bin/sh
[ "${{MAKEFLAGS-}}" != "-j${{PACKAGER_SHARE-}} -- ${{PACKAGER_JOBSERVER-}}" ] ||
  MAKEFLAGS="-j$PACKAGER_SHARE $PACKAGER_JOBSERVER"
exec {make} "$@"
"""
_FIRST_NINJA = Version("1.13")
_TICK_SECONDS = 0.25


def parallel_variables(share: int) -> dict[str, str]:
    return {LEVEL: str(share), "MAX_JOBS": str(share), "MAKEFLAGS": f"-j{share}"}


def make_script(make: Path) -> str:
    """For the toolchain's make, which is new enough to be told of the jobserver."""
    return _MAKE.format(make=shlex.quote(str(make)))


def can_serve(env: Mapping[str, str], tools: Path) -> bool:
    """Not with a Ninja of the project's own, which may ignore it and take every processor."""
    is_ours = shutil.which("ninja", path=env["PATH"]) == str(tools / "ninja")
    is_one_word = len(tempfile.gettempdir().split()) == 1  # MAKEFLAGS is split at spaces
    return is_ours and is_one_word and Version(tool_version("ninja")) >= _FIRST_NINJA


@contextmanager
def serving(share: Callable[[], int]) -> Iterator[dict[str, str]]:
    """The variables for one command."""
    with tempfile.TemporaryDirectory(prefix="packager-") as folder:
        os.mkfifo(fifo := Path(folder, "jobserver"), 0o600)
        with fifo.open("r+b", buffering=0) as tokens:
            first, ended = share(), threading.Event()
            tokens.write(b"+" * (first - 1))  # the command itself holds one

            def top_up(given: int) -> None:
                while not ended.wait(_TICK_SECONDS):
                    given += tokens.write(b"+" * (share() - given))

            adding = threading.Thread(target=top_up, args=(first,), daemon=True)
            adding.start()
            address = f"--jobserver-auth=fifo:{fifo}"
            try:
                yield parallel_variables(first) | {
                    # make 4.3 stops at a fifo's address, but after `--` takes it for a variable.
                    "MAKEFLAGS": f"-j{first} -- {address}",
                    "PACKAGER_SHARE": str(first),
                    "PACKAGER_JOBSERVER": address,
                }
            finally:
                ended.set()
                adding.join()
