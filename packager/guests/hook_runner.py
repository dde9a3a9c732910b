"""Runs a PEP 517 hook so that the wheel it writes is stored, not deflated, and is optimised.

Usage: python hook_runner.py HOOK_SCRIPT ARGUMENT... [--ask-first=FOLDER]

That wheel is unpacked again at once, and deflating a large library is most of what a backend's
packing costs. This runs in the backend's environment, on any Python from 3.8.

FOLDER's `question` is JSON with a `backend` and its `settings`. That backend is first asked what
else it needs, in a fork, so that it is imported only once. If it needs anything, that is written
to `answer`, and the hook is not run.
"""

import os
import sys

# As if the hook's script had been started itself: the modules beside this one must stay unseen.
if __name__ == "__main__" and os.path.samefile(sys.path[0], os.path.dirname(__file__)):  # noqa: PTH120, PTH121
    sys.path[0] = os.path.dirname(sys.argv[1])  # noqa: PTH120

import gc
import importlib
import json
import re
import runpy
import sysconfig
import warnings
import zipfile
from pathlib import Path
from typing import Any

_LARGE = 16 << 20
_usual_open: Any = zipfile.ZipFile.open


def _open(archive: Any, name: Any, mode: str = "r", *rest: Any, **options: Any) -> Any:
    if mode == "w" and _is_wheel(archive.filename):
        archive.compression = zipfile.ZIP_STORED
        if isinstance(name, zipfile.ZipInfo):
            name.compress_type = zipfile.ZIP_STORED
    return _usual_open(archive, name, mode, *rest, **options)


def _is_wheel(file: object) -> bool:
    path = os.path.realpath(f"/proc/self/fd/{file}") if isinstance(file, int) else file
    return str(path).endswith(".whl")


def _map_large_members(kind: Any) -> None:
    """setuptools packs with the `wheel` library's WheelFile, which reads each file whole."""
    if kind.__name__ != "WheelFile" or not {"write", "writestr"} <= vars(kind).keys():
        return
    usual = kind.write

    def write(archive: Any, filename: Any, arcname: Any = None, *rest: Any, **more: Any) -> Any:
        if os.stat(filename).st_size < _LARGE:  # noqa: PTH116
            return usual(archive, filename, arcname, *rest, **more)
        import mmap

        entry = zipfile.ZipInfo.from_file(filename, arcname, strict_timestamps=False)
        with Path(filename).open("rb") as stream:
            data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        with data:
            return archive.writestr(entry, data)

    kind.write = write


def _optimise(level: str) -> None:
    """setuptools compiles as Python itself was compiled, which for conda-forge's is -O2."""
    variables = sysconfig.get_config_vars()
    rest = re.sub(r"(^|\s)-O\w*", "", variables.get("CFLAGS") or "")
    variables["CFLAGS"] = f"{rest} {level}"


def _escape_own_folder() -> None:
    """conda-forge's Python names its folder in its flags, and setuptools splits them at spaces."""
    variables, folder = sysconfig.get_config_vars(), sys.base_prefix
    if (escaped := re.sub(r"[\s'\"\\]", r"\\\g<0>", folder)) != folder:
        variables["CFLAGS"] = (variables.get("CFLAGS") or "").replace(folder, escaped)


def prepare() -> None:
    _escape_own_folder()
    if "PACKAGER_OPTIMISE" in os.environ:
        _optimise(os.environ["PACKAGER_OPTIMISE"])
    zipfile.ZipFile.open = _open  # type: ignore[method-assign, assignment]
    setattr(zipfile.ZipFile, "__init_subclass__", classmethod(_map_large_members))  # noqa: B010


def _ask_first(folder: Path) -> None:
    question, answer = json.loads((folder / "question").read_bytes()), folder / "answer"
    module, _, inner = question["backend"].partition(":")
    gc.disable()
    try:
        found = importlib.import_module(module)
    except ImportError:
        return  # The hook reports it.
    finally:
        gc.freeze()
        gc.enable()
    hook = (getattr(found, inner) if inner else found).get_requires_for_build_wheel
    sys.stdout.flush()
    if not (child := os.fork()):
        with warnings.catch_warnings(record=True):
            more = hook(question["settings"])
        if more:
            answer.write_text(json.dumps(more), encoding="utf-8")
        sys.exit()
    status = os.waitpid(child, 0)[1]
    if os.WIFSIGNALED(status):
        os.kill(os.getpid(), os.WTERMSIG(status))
    if status or answer.exists():
        sys.exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 1)
    importlib.invalidate_caches()


if __name__ == "__main__":
    prepare()
    del sys.argv[0]
    if sys.argv[-1].startswith("--ask-first="):
        _ask_first(Path(sys.argv.pop().partition("=")[2]))
    runpy.run_path(sys.argv[0], run_name="__main__")
