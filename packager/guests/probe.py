"""Imports the package, asks for its features and loads its libraries, all in one process.

It marshals a report after each step, so a crash belongs to the first step that has none.
Under an emulator, modules such as json and re take longer to import than Python to start, so
those that only a failure needs are imported then.
"""

# ruff: noqa: PTH118, PTH120, PTH123, SIM105
from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import faulthandler
import importlib
import marshal
import os
import sys
from importlib.machinery import ExtensionFileLoader, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_OFF = {"", "0", "off", "no", "false", "none"}
_GIL_WARNING = "(GIL) has been enabled to load module '"


class _Watcher:
    """Sees what the imports of one step do. It is the last finder, so it is asked in vain."""

    def __init__(self) -> None:
        self.not_found: list[str] = []
        self.gil_users: list[str] = []
        self.extensions: dict[str, str] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.not_found.append(name)

    def watch_extensions(self) -> None:
        """A package may import one under another name, and then take it out of sys.modules."""
        usual = ExtensionFileLoader.exec_module

        def watched(loader: ExtensionFileLoader, module: Any) -> None:
            usual(loader, module)
            self.extensions[_text(loader.name)] = _text(loader.path)

        setattr(ExtensionFileLoader, "exec_module", watched)  # noqa: B010

    def watch_gil(self, method: str) -> None:
        """Python names the module in a warning, which the package may have turned off."""
        import warnings

        usual = getattr(ExtensionFileLoader, method)

        def watched(*arguments: object) -> object:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    return usual(*arguments)
                finally:
                    said = (str(each.message).partition(_GIL_WARNING)[2] for each in caught)
                    self.gil_users += [each.partition("'")[0] for each in said if each]

        setattr(ExtensionFileLoader, method, watched)

    def absent_module(self, error: BaseException) -> str:
        """Packages often put words of their own in place of ModuleNotFoundError."""
        not_found = self.not_found[::-1]
        link: BaseException | None = error
        for _ in range(10):
            if isinstance(link, ModuleNotFoundError) and link.name:
                return _text(link.name)
            link = link and (link.__cause__ or link.__context__)
        import re

        words = re.findall(r"(?<![\w./])\w+", str(error).lower())
        return next((name for name in not_found if name.lower() in words), "")


def _import(name: str, plan: dict[str, Any]) -> dict[str, object]:
    module = importlib.import_module(name)
    places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
    return {"origin": _text(next(filter(None, places), "the interpreter itself"))}


def _import_bare(name: str, plan: dict[str, Any]) -> dict[str, object]:
    """An extension module without the packages above it."""
    from importlib.util import module_from_spec

    site = os.path.dirname(str(sys.modules["_packager_startup"].__file__))
    spec: Any = PathFinder.find_spec(name, [os.path.join(site, *name.split(".")[:-1])])
    sys.modules[name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return {}


def _find(name: str) -> Any:
    module, _, attributes = name.partition(":")
    found = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        found = getattr(found, attribute)
    return found


def _plugin(name: str, plan: dict[str, Any]) -> dict[str, object]:
    try:
        _find(name)
    except AttributeError:
        # The attribute may be a module, which the host imports first.
        dotted = name.replace(":", ".")
        if ":" not in name or not _is_module(dotted):
            raise
        importlib.import_module(dotted)
    return {}


def _is_module(name: str) -> bool:
    from importlib.util import find_spec

    try:
        return find_spec(name) is not None
    except ModuleNotFoundError:
        return False


def _entry(name: str, plan: dict[str, Any]) -> dict[str, object]:
    if not callable(found := _find(name)):
        raise TypeError(f"{found!r:.100} cannot be called")
    return {}


def _script(path: str, plan: dict[str, Any]) -> dict[str, object]:
    """Only the imports that it starts with."""
    import ast

    with open(path, "rb") as stream:
        tree = ast.parse(stream.read(), path)
    body, tree.body = tree.body[ast.get_docstring(tree) is not None :], []
    while body and isinstance(body[0], (ast.Import, ast.ImportFrom)):
        tree.body.append(body.pop(0))
    sys.path.insert(0, os.path.dirname(path))
    try:
        exec(compile(tree, path, "exec"), {})
    finally:
        sys.path.remove(os.path.dirname(path))
    return {}


def _features(name: str, plan: dict[str, Any]) -> dict[str, object]:
    answer = _find(name)()
    try:
        pairs = answer.items() if hasattr(answer, "items") else [(f.name, f) for f in answer]
    except (TypeError, AttributeError):
        raise TypeError(
            f"it returned {answer!r:.100}, which is neither a mapping "
            "nor objects with `name` and `enabled`"
        ) from None
    return {"features": {_text(key): _enabled(value) for key, value in pairs}}


def _text(value: object) -> str:
    """A plain string: marshal refuses a subclass."""
    return "".join(value.decode() if isinstance(value, bytes) else str(value))


def _enabled(value: object) -> bool:
    value = getattr(value, "enabled", value)
    value = value() if callable(value) else value
    return _text(value).lower() not in _OFF if isinstance(value, (str, bytes)) else bool(value)


def _load(path: str, plan: dict[str, Any]) -> dict[str, object]:
    import ctypes

    try:
        ctypes.CDLL(path)
    except OSError as error:
        if "undefined symbol" not in str(error) and "symbol not found" not in str(error).lower():
            raise
        # A plugin may leave it to its host to have made these symbols global.
        for kind, other in plan["steps"]:
            if kind == "load" and other != path:
                try:
                    ctypes.CDLL(other, ctypes.RTLD_GLOBAL)
                except OSError:
                    pass
        ctypes.CDLL(path)
    return {}


_ACTIONS: dict[str, Callable[[str, dict[str, Any]], dict[str, object]]] = {
    "import": _import,
    "module": _import,
    "bare": _import_bare,
    "features": _features,
    "load": _load,
    "entry": _entry,
    "plugin": _plugin,
    "script": _script,
}


def _describe(error: BaseException) -> list[str]:
    import traceback

    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename != __file__ and "importlib" not in frame.filename
    ]
    cause = error.__cause__ or error.__context__
    lines = "".join(traceback.format_exception_only(type(error), error)).splitlines()[-20:]
    lines += [f"at {frame.filename}:{frame.lineno}" for frame in frames[-1:]]
    if cause and not error.__suppress_context__ and str(cause) not in str(error):
        lines.append(f"after {type(cause).__name__}: {cause}")
    return [line for line in lines if line.strip()]


def _explain(error: BaseException, watcher: _Watcher, usual_path: list[str]) -> dict[str, object]:
    """The wheel may have put a folder with a `token.py` of its own before the standard library."""
    own_path, sys.path = sys.path, usual_path
    try:
        absent = watcher.absent_module(error)
        return {"error": _describe(error), "raised": type(error).__name__, "absent": absent}
    finally:
        sys.path = own_path


def _flushes_to_zero() -> bool:
    return sys.float_info.min / 2 == 0


def _set_alarm(seconds: float) -> None:
    if hasattr(_signal, "setitimer"):
        _signal.setitimer(_signal.ITIMER_REAL, seconds)


def main(plan_file: str) -> None:
    mapped_code = sys.modules["_packager_startup"].mapped_code
    with open(plan_file, "rb") as stream:
        plan = marshal.load(stream)
    if hasattr(_signal, "SIGALRM"):
        faulthandler.register(_signal.SIGALRM, chain=True)
    watcher = _Watcher()
    sys.meta_path.append(watcher)
    watcher.watch_extensions()
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        watcher.watch_gil("create_module")
        watcher.watch_gil("exec_module")
    del sys.argv[1:]
    usual_path = sys.path[:]
    with open(plan["report"], "wb", buffering=0) as report:
        seen, flushed, own_id = set(mapped_code()), _flushes_to_zero(), os.getpid()
        marshal.dump({"mapped": sorted(seen)}, report, plan["version"])
        for kind, name in plan["steps"]:
            _set_alarm(plan["timeout"])
            watcher.not_found, watcher.gil_users, watcher.extensions = [], [], {}
            try:
                line = _ACTIONS[kind](name, plan)
            except BaseException as error:
                line = _explain(error, watcher, usual_path)
            _set_alarm(0)
            if os.getpid() != own_id:
                os._exit(0)
            line["mapped"] = new = [path for path in mapped_code() if path not in seen]
            line["gil_users"] = watcher.gil_users
            line["extensions"] = watcher.extensions
            line["flushes"] = _flushes_to_zero() and not flushed
            seen, flushed = seen.union(new), _flushes_to_zero()
            marshal.dump(line, report, plan["version"])
    _set_alarm(plan["timeout"])


if __name__ == "__main__":
    main(sys.argv[1])
