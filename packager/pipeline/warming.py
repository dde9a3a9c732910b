"""Loads what the later stages need, on a spare processor, while the backend runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from packager.binaries.elf import Elf
from packager.late import late, load
from packager.stages.context import Context

# In the order in which they are needed.
_MODULES = (
    "packager.stages.assemble",
    "wheel.wheelfile",
    "elftools.elf.elffile",
    "packager.stages.licenses",
    "cyclonedx.model.bom",
    "cyclonedx.output.json",
    "packager.stages.pack",
    "packager.gates.running",
    "packager.gates.static.imports",
)
_AUDITWHEEL = late("stages.repair.auditwheel_run", "warm_up")
_TWINE = late("gates.static.metadata", "warm_up")


@contextmanager
def warming_up(context: Context) -> Iterator[None]:
    """It ends with the stage, so that the next one never imports beside it."""
    if context.threads() < 2:
        yield
        return
    loading = threading.Thread(target=_load, args=(context,))
    loading.start()
    try:
        yield
    finally:
        loading.join()


def _load(context: Context) -> None:
    with suppress(Exception):  # The stage that needs a thing reports what is wrong with it.
        if context.job.platform.system.binary_format == Elf.FORMAT:
            _AUDITWHEEL()
        _TWINE()
        for name in _MODULES:
            load(name)
