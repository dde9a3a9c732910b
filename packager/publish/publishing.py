"""`publish`: preflight, send, link, read back."""

from collections.abc import Sequence

from packager import events
from packager.errors import PackagerError, PublishRefusedError
from packager.publish.artifacts import Artifact
from packager.publish.destination import Destination
from packager.publish.preflight import Shipment, preflight
from packager.publish.report import (
    Findings,
    Install,
    PublishReport,
    PublishRequest,
    RefusedError,
    UnfinishedError,
)
from packager.publish.static_destination import StaticDestination
from packager.publish.targets import Target, choose_targets
from packager.publish.upload_destination import UploadDestination
from packager.settings.project import Project
from packager.stores.patience import Patience, TransientError
from packager.stores.store import StoreError

_STATE_WORDS = {
    "live": "live",
    "stored": "stored, but not listed",
    "absent": "not there",
    "unknown": "unknown, as the target does not answer",
}


def open_destination(target: Target, patience: Patience | None = None) -> Destination:
    kind = UploadDestination if target.kind == "upload" else StaticDestination
    return kind(target, patience or Patience())


def check_targets(project: Project, request: PublishRequest) -> list[Target]:
    """What can be checked before any wheel exists: each target's credentials."""
    targets, problems = choose_targets(project, request.to), []
    for target in () if request.offline else targets:
        try:
            open_destination(target, request.patience).check_access()
        except StoreError as error:
            problems.append(f"[{target.name}] {error}")
    if problems:
        raise PublishRefusedError("Publishing could not start.", evidence=problems)
    return targets


def publish(project: Project, request: PublishRequest) -> PublishReport:
    """Safe to run again at any time. RefusedError and UnfinishedError carry the report."""
    # What cannot be undone goes last.
    targets = sorted(choose_targets(project, request.to), key=lambda each: each.kind == "upload")
    destinations = [open_destination(target, request.patience) for target in targets]
    shipments, findings = preflight(project, request, destinations)
    for warning in findings.warnings:
        events.warn(warning)
    if count := len(findings.problems):
        refusal = RefusedError(
            f"Nothing was sent: preflight found {count} problem{'s' * (count > 1)}.",
            evidence=findings.problems,
        )
        refusal.report = _report(shipments, findings)
        raise refusal
    if request.dry_run or request.offline:
        return _report(shipments, findings)
    try:
        _deliver(shipments, request.patience)
    except PackagerError as error:
        raise _stopped(error, shipments, findings) from None
    except BaseException:
        events.warn("Publishing stopped part of the way. The same command finishes it.")
        raise
    return _report(shipments, findings, _installs(shipments))


def _deliver(shipments: Sequence[Shipment], patience: Patience) -> None:
    # With an sdist there and no wheel yet, pip would start to compile.
    for kind in ("wheel", "asset", "sdist"):
        for shipment in shipments:
            artifacts = [each for each in shipment.taken if each.kind == kind]
            for artifact in artifacts:
                shipment.states[artifact.filename] = "unknown"
                present = shipment.actions[artifact.filename] == "skip"
                shipment.destination.send(artifact, present=present)
                shipment.states[artifact.filename] = "stored"
            if artifacts:
                shipment.destination.link(artifacts)
    for shipment in shipments:
        if shipment.taken:
            _confirm(shipment, patience)


def _confirm(shipment: Shipment, patience: Patience) -> None:
    """A listing behind a cache may lag, so it is asked again."""

    def read_back() -> None:
        states = shipment.destination.states(shipment.taken)
        if lacking := [name for name, state in states.items() if state != "live"]:
            raise TransientError(
                f"{shipment.target.name} does not list all that it took, with the right hashes.",
                evidence=lacking,
                cure="Check the target's index-url." if shipment.target.kind == "upload" else "",
            )
        shipment.states.update(states)

    patience.retry(read_back)


def _stopped(
    cause: PackagerError, shipments: Sequence[Shipment], findings: Findings
) -> RefusedError | UnfinishedError:
    lines = []
    for shipment in shipments:
        _take_stock(shipment)
        lines += [
            f"[{shipment.target.name}] {name}: {_STATE_WORDS[state]}"
            for name, state in shipment.states.items()
        ]
    error: RefusedError | UnfinishedError
    if any(state != "absent" for shipment in shipments for state in shipment.states.values()):
        error = UnfinishedError(
            f"The release is only partly published. {cause.fact}",
            evidence=[*cause.evidence, *lines],
            cure=f"{cause.cure} Running the same command again finishes the job.".strip(),
        )
    else:
        error = RefusedError(
            f"Nothing was published. {cause.fact}", evidence=cause.evidence, cure=cause.cure
        )
    error.report = _report(shipments, Findings([str(cause)], findings.warnings))
    return error


def _take_stock(shipment: Shipment) -> None:
    try:
        found = shipment.destination.states(shipment.taken)
    except PackagerError:
        found = {}
    for artifact in shipment.taken:
        name = artifact.filename
        noted = shipment.states.get(
            name, "stored" if shipment.actions[name] == "skip" else "absent"
        )
        state = found.get(name, noted)
        # A server that accepted a file has it, whatever its listing says so far.
        shipment.states[name] = noted if (noted, state) == ("stored", "absent") else state


def _installs(shipments: Sequence[Shipment]) -> list[Install]:
    def install(shipment: Shipment, wheel: Artifact) -> Install:
        command = shipment.destination.install_command(wheel)
        return Install(shipment.target.name, wheel.variant, command)

    return list(dict.fromkeys(install(s, e) for s in shipments for e in s.taken if e.wheel))


def _report(
    shipments: Sequence[Shipment], findings: Findings, installs: Sequence[Install] = ()
) -> PublishReport:
    deliveries = tuple(each for shipment in shipments for each in shipment.deliveries())
    problems, warnings = tuple(findings.problems), tuple(findings.warnings)
    return PublishReport(deliveries, problems, warnings, tuple(installs))
