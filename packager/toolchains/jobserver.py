"""Hands a running Ninja or make the processors of jobs that have ended since it began.

Each command has a jobserver of its own, which only ever gains tokens. So one that is killed loses
nobody's, and a tool that goes by its `-j` keeps the share that it had. Projects read MAKEFLAGS and
add to it, so only the scripts of those two programs put the jobserver there.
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

_SCRIPT = """#!/bin/sh
if [ -n "${{PACKAGER_SHARE-}}" ]; then
  export {level}="${{{level}-$PACKAGER_SHARE}}"
  [ "${{MAKEFLAGS-}}" != "-j$PACKAGER_SHARE" ] || MAKEFLAGS="$MAKEFLAGS {lead}$PACKAGER_JOBSERVER"
fi
{start} "$@"
"""
_FIRST_NINJA = Version("1.13")
_TICK_SECONDS = 0.25


def parallel_variables(share: int | str) -> dict[str, str]:
    return {LEVEL: str(share), "MAX_JOBS": str(share), "MAKEFLAGS": f"-j{share}"}


def make_script(real: Path) -> str:
    """`real` is a folder with make under each of its names. $(MAKE) is the name that it ran by."""
    start = f'PATH={shlex.quote(str(real))}:$PATH exec "${{0##*/}}"'
    return _SCRIPT.format(level=LEVEL, lead="", start=start)


def ninja_script(ninja: Path) -> str:
    """make 4.3 stops at a fifo's address. After `\\ `, one under Ninja takes it for a value."""
    start = f"exec {shlex.quote(str(ninja))}"
    return _SCRIPT.format(level=LEVEL, lead="PACKAGER_NINJA=\\\\ ", start=start)


def can_serve(env: Mapping[str, str], tools: Path) -> bool:
    """Not with a Ninja of the project's own, which may ignore it and take every processor."""
    found = {name: shutil.which(name, path=env["PATH"]) for name in ("ninja", "make")}
    is_ours = all(path == str(tools / name) for name, path in found.items())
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
            # A project that sets 1 itself means it, so packager's is spelt differently.
            spelt = "01" if first == 1 else str(first)
            try:
                yield parallel_variables(spelt) | {
                    "PACKAGER_SHARE": spelt,
                    "PACKAGER_JOBSERVER": f"--jobserver-auth=fifo:{fifo}",
                }
            finally:
                ended.set()
                adding.join()
