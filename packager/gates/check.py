"""The static gates: they read a wheel's final bytes, and never run its code."""

import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from packager.formats.record import GateResult
from packager.gates import license_headers, licenses, sizes
from packager.gates.contents import Contents
from packager.gates.request import GateRequest
from packager.gates.verdict import Finding, judge
from packager.settings.gate_tables import STATIC_GATES

StaticGate = Callable[[Contents, GateRequest], Iterable[Finding]]

GATES: dict[str, StaticGate] = {
    "duplicates": sizes.check_duplicates,
    "size": sizes.check_size,
    "licenses": licenses.check_licenses,
    "license-headers": license_headers.check_license_headers,
}


def check_wheel(wheel: Path, request: GateRequest) -> list[GateResult]:
    request.work.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="check-", dir=request.work) as folder,
        ThreadPoolExecutor(1) as background,
    ):
        contents = Contents(wheel, Path(folder), background)
        results = [
            judge(name, partial(gate, contents, request), request) for name, gate in GATES.items()
        ]
    return sorted(results, key=lambda result: STATIC_GATES.index(result.name))
