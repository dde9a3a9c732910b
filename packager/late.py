"""For a table's rows that few runs use. Importing takes most of a run in which nothing changed."""

import importlib
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

# Python deadlocks if one thread imports a package while another imports a module that it loads.
_importing = threading.RLock()


def load(module: str) -> ModuleType:
    with _importing:
        return importlib.import_module(module)


def late(module: str, function: str) -> Callable[..., Any]:
    """The function, whose module in `packager` is imported when it is first called."""

    def call(*given: Any) -> Any:
        return getattr(load(f"packager.{module}"), function)(*given)

    return call
