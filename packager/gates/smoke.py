"""The installed gates: the wheel is put into a fresh environment, and run."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from packager.formats.record import GateResult, Record
from packager.gates import behaviour, isolation, old_machines, tiers, timing
from packager.gates.request import GateRequest
from packager.gates.subject import Subject
from packager.gates.verdict import Finding, judge

InstalledGate = Callable[[Subject], Iterable[Finding]]

GATES: dict[str, InstalledGate] = {
    "install": behaviour.check_install,
    "smoke": behaviour.check_smoke,
    "isolation": isolation.check_isolation,
    "oldest-libc": old_machines.check_oldest_libc,
    "baseline-cpu": old_machines.check_baseline_cpu,
    "float-mode": behaviour.check_float_mode,
    "features": behaviour.check_features,
    "gpu": behaviour.check_gpu,
}


@dataclass(frozen=True)
class Smoked:
    results: list[GateResult]
    features: dict[str, bool]
    timings: dict[str, JsonValue]
    """The name of each `[timing.<name>]`, then the Python, then its figures."""

    def added_to(self, record: Record) -> Record:
        """The record with this run in it. What other Pythons and machines gave is kept."""
        timings = dict(record.timings)
        for name, new in self.timings.items():
            old = timings.get(name)
            timings[name] = old | new if isinstance(old, dict) and isinstance(new, dict) else new
        update = {"features": self.features or record.features, "timings": timings}
        return record.with_gates(self.results).model_copy(update=update)


def smoke_wheel(wheel: Path, request: GateRequest, python: str) -> Smoked:
    """Every installed gate, the tiers that were asked for, and every timing, on one Python."""
    results: dict[str, GateResult] = {}
    gates = dict(GATES)
    for name in tiers.tier_order(request.settings, request.tiers):
        gates[f"tests.{name}"] = partial(tiers.check_tier, name=name, earlier=results)
    for name in request.settings.timing:
        gates[f"timing.{name}"] = partial(timing.check_timing, name=name)
    with ExitStack() as cleanup:
        subject = Subject(wheel, request, python, cleanup)
        for name, gate in gates.items():
            results[name] = judge(name, partial(gate, subject), request, python)
    return Smoked(list(results.values()), subject.features, subject.timings)
