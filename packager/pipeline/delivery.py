"""The end of a job: gates on the final bytes, the record, and delivery to `dist/`."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from packager import events
from packager._version import __version__
from packager.files import copy_file, file_sha256, files_under, remove, replacing
from packager.machines.host import machine_details
from packager.pipeline.earlier_proof import earlier_record, with_earlier_proof
from packager.pipeline.gate_schedule import pythons_at_once, smokes_while_checking
from packager.pipeline.results import BuiltWheel
from packager.pipeline.runner import Build, JobRun
from packager.pipeline.stages import CHECK, PACK, SMOKE, key_of
from packager.provision.bundled_tools import tool_version
from packager.pythons import Python
from packager.stages.context import Context
from packager.stages.gating import lacks_a_feature
from packager.stages.values import Packed
from packager.wheels.record import GateRun, Record, write_record

DEBUG_FOLDER = ".debug"

_TOOLS = ("auditwheel", "cmake", "ninja", "patchelf")


def set_debug_files_aside(build: Build) -> Path:
    """The next wheel's `pack` would clear them."""
    workspace = build.run.workspace
    aside = workspace.wheels / f"debug-{build.context.python}"
    if workspace.debug.is_dir():
        remove(aside)
        workspace.debug.rename(aside)
    return aside


def deliver_if_sound(
    build: Build, pythons: Sequence[Python], debug: Path | None = None
) -> BuiltWheel:
    run, packed = build.run, build.result(PACK)
    wheel = (run.options.out or run.job.project.dist) / packed.wheel.name
    earlier = earlier_record(wheel, packed.sha256)
    found = _run_gates(build, packed, pythons, afresh=bool(earlier and earlier.failed_gates))
    whole = with_earlier_proof(found, earlier_record(wheel, packed.sha256), run)
    if not (found.failed_gates or whole.failed_gates):
        _deliver(debug or run.workspace.debug, packed, whole, wheel)
        return BuiltWheel(wheel, found, packed.binaries)
    # What only --strict refuses fails this run, and leaves the proof of earlier ones alone.
    is_faulty = any(gate.result == "failed" and gate.is_conclusive for gate in whole.gates)
    _withdraw(wheel, packed, whole if is_faulty else None)
    write_record(packed.wheel, refused := whole if is_faulty else found)
    return BuiltWheel(packed.wheel, refused, packed.binaries)


def _run_gates(build: Build, packed: Packed, pythons: Sequence[Python], *, afresh: bool) -> Record:
    """`afresh` passes over the cache, whose passes may be older than a failure."""
    run = build.run
    context = replace(build.context, wheel=packed.wheel, wheel_sha256=packed.sha256)
    context = replace(context, is_only_wheel=len(pythons) == len(run.job.pythons))

    def gates(python: Python | None) -> GateRun:
        stage, tested = SMOKE if python else CHECK, replace(context, tested_on=python)
        if afresh:
            run.reuse.cache.manifest_path(key_of(stage, tested)).unlink(missing_ok=True)
        return build.perform(stage, tested)

    with ThreadPoolExecutor(1) as side:
        checking = side.submit(gates, None)
        early = gates(pythons[0]) if smokes_while_checking(build.context, packed) else None
        record = _new_record(run, packed).merged(checking.result())
    if early and not record.failed_gates:
        record = record.merged(early)
    record = _with_each_python(record, pythons[bool(early) :], gates, context)
    if lacks_a_feature(reported := replace(context, features=record.features)):
        again = {gate.name: gate for gate in build.perform(CHECK, reported).results}
        newest = tuple(again.get(gate.name, gate) for gate in record.gates)
        record = record.model_copy(update={"gates": newest})
    timeline = {"times": build.timeline.seconds, "timeline": build.timeline.runs}
    return record.model_copy(update=timeline)


def _with_each_python(
    record: Record, pythons: Sequence[Python], gates: Callable[[Python], GateRun], context: Context
) -> Record:
    """Up to the first that fails, however many were tried together."""
    waiting = list(pythons)
    while waiting and not record.failed_gates:
        count = pythons_at_once(context) if waiting[1:] else 1
        together, waiting = waiting[:count], waiting[count:]
        with ThreadPoolExecutor(count) as side:
            for run in side.map(gates, together):
                record = record if record.failed_gates else record.merged(run)
    return record


def _new_record(run: JobRun, packed: Packed) -> Record:
    revision, adopted = run.snapshot.revision, packed.facts.adopted
    tools = () if adopted else _TOOLS
    return Record(
        file=packed.wheel.name,
        sha256=packed.sha256,
        size=packed.wheel.stat().st_size,
        variant=run.job.variant.name,
        description=run.job.variant.description,
        platform=packed.facts.platform,
        commit=revision.commit,
        dirty=revision.dirty,
        settings_digest=run.job.settings_digest,
        packager_version=__version__,
        toolchain=run.context.toolchain.all_versions | {e: tool_version(e) for e in tools},
        adopted=adopted,
        bundled=packed.facts.bundled,
        machine={} if adopted else machine_details(),
    )


def _withdraw(wheel: Path, packed: Packed, faulty: Record | None) -> None:
    """An earlier run may have delivered the same bytes. Their record stays, with the failure."""
    is_same = wheel.is_file() and file_sha256(wheel) == packed.sha256
    if faulty and (is_same or earlier_record(wheel, packed.sha256)):
        write_record(wheel, faulty)
    if faulty and is_same:
        wheel.unlink()
        events.warn(
            f"{wheel.name} failed {', '.join(faulty.failed_gates)}, so it was moved "
            f"from {wheel.parent} to {packed.wheel.parent}."
        )
    elif wheel.is_file():
        events.warn(f"{wheel} is from an earlier run. It stays, and `publish` may send it.")


def _deliver(debug: Path, packed: Packed, record: Record, wheel: Path) -> None:
    for name in files_under(debug):
        with replacing(wheel.parent / DEBUG_FOLDER / name) as partial:
            copy_file(debug / name, partial)
    write_record(wheel, record)
    if not wheel.is_file() or file_sha256(wheel) != packed.sha256:
        with replacing(wheel) as partial:
            copy_file(packed.wheel, partial)
    packed.wheel.unlink()
    remove(debug)
