"""What a gate finds, and how findings become one result under `--skip`, waivers and `--strict`."""

import platform
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from packager.errors import FormatError
from packager.findings import CannotRunError, Finding, failed, not_run
from packager.gates.request import GateRequest
from packager.pythons import Python
from packager.secrets import masked
from packager.settings.gate_tables import Waiver
from packager.wheels.record import GateResult, Result

WORST_FIRST: tuple[Result, ...] = (
    "failed",
    "not-run",
    "waived",
    "warned",
    "passed",
    "not-applicable",
)
_MOST_SHOWN = 40
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def judge(
    name: str,
    gate: Callable[[], Iterable[Finding]],
    request: GateRequest,
    python: Python | None = None,
    since: str = "",
) -> GateResult:
    """Run one gate, unless it is skipped. A skip was asked for, so `strict` lets it stand."""
    started = time.perf_counter()
    if name in request.skip:
        findings = plain = [not_run("skipped on request")]
    else:
        waivers = [waiver for waiver in request.settings.waive if waiver.gate == name]
        found = [replace(each, since=each.since or since) for each in _collect(gate)]
        findings = [_waive(_harden(each, request), waivers) for each in found]
        plain = [_waive(each, waivers) for each in found]
    findings.sort(key=lambda finding: WORST_FIRST.index(finding.result))
    return GateResult(
        name=name,
        result=_worst(findings),
        without_strict=_worst(plain) if _worst(plain) != _worst(findings) else None,
        detail=_detail(findings),
        python=python,
        machine=_machine(),
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        seconds=round(time.perf_counter() - started, 3),
    )


def _worst(findings: Iterable[Finding]) -> Result:
    return min((each.result for each in findings), key=WORST_FIRST.index, default="passed")


def _collect(gate: Callable[[], Iterable[Finding]]) -> list[Finding]:
    findings = []
    try:
        for finding in gate():
            findings.append(finding)
    except CannotRunError as error:
        findings.append(error.finding)
    except FormatError as error:
        findings.append(failed(error.fact, evidence=error.evidence, cure=error.cure))
    return findings


def _harden(finding: Finding, request: GateRequest) -> Finding:
    """`--strict`. What a later release found out counts only for settings that ask for it."""
    if finding.since:
        asked_for = request.settings.expects(finding.since)
        counts = asked_for and finding.result in {"not-run", "warned"}
    else:
        counts = finding.result == "not-run"
    if not (request.strict and counts):
        return finding
    fact = f"{finding.result.replace('-', ' ')} (--strict): {finding.fact}"
    return replace(finding, result="failed", fact=fact)


def _waive(finding: Finding, waivers: Sequence[Waiver]) -> Finding:
    if finding.result not in {"failed", "warned"}:
        return finding
    for waiver in waivers:
        if not waiver.paths or any(fnmatchcase(finding.member or "", p) for p in waiver.paths):
            fact = f"{finding.fact} (waived: {waiver.reason})"
            return Finding("waived", fact, finding.member)
    return finding


def _detail(findings: Sequence[Finding]) -> str:
    lines = []
    for finding in findings[:_MOST_SHOWN]:
        lines.append(f"{finding.member}: {finding.fact}" if finding.member else finding.fact)
        lines += [f"  {line}" for item in finding.evidence for line in item.splitlines()]
    if len(findings) > _MOST_SHOWN:
        lines.append(f"... and {len(findings) - _MOST_SHOWN} more")
    cures = dict.fromkeys(finding.cure for finding in findings[:_MOST_SHOWN] if finding.cure)
    text = "\n".join([*lines, *(f"Cure: {cure}" for cure in cures)])
    # Names and output come from the wheel, and must not steer the terminal.
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", masked(text))


def _machine() -> str:
    """The kind of machine. Records are published, so its name stays out."""
    return " ".join(filter(None, [platform.system(), platform.machine(), *platform.libc_ver()]))
