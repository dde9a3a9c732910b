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
    "psutil",
)
_AUDITWHEEL = late("stages.repair.auditwheel_run", "warm_up")
_TWINE = late("gates.static.metadata", "warm_up")
_CAN_COVER = late("machines.views", "can_cover")


@contextmanager
def warming_up(context: Context) -> Iterator[None]:
    """Hold it only while waiting for a program: imports slow every other thread."""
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
        for name in _MODULES:
            load(name)
        _TWINE()
        _CAN_COVER()
