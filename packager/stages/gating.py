"""The check and smoke stages: gates on the wheel's final bytes."""

from typing import Literal

from packager.errors import PackagerError
from packager.gates.request import GateRequest, Siblings
from packager.settings.model import Settings
from packager.settings.stubs import is_pure_variant, variant_names
from packager.stages.context import Context, Made
from packager.stages.values import Packed
from packager.toolchains.compilers import Compilers
from packager.wheels.previous import Previous
from packager.wheels.record import GateRun


def run_on_wheel(
    context: Context, packed: Packed, source: None, compilers: Compilers
) -> Made[GateRun]:
    from packager.gates.running import run_gates

    workspace, options = context.workspace, context.options
    has_own_prefix = context.settings.dependencies and not context.settings.adopt
    request = GateRequest(
        context.settings,
        work=workspace.gates,
        logs=workspace.logs,
        places=workspace.places(workspace.prefix if has_own_prefix else compilers.prefix),
        skip=frozenset(options.skip),
        strict=options.strict,
        tiers=options.tiers,
        baseline=options.baseline,
        evidence=packed.evidence,
        find_previous=options.find_previous,
        features=context.features,
        jobs=workspace.root.parent,
        siblings=_siblings(context, packed),
        root=context.job.project.written_in,
        packed_from=workspace.tree if context.is_only_wheel else None,
    )
    run = run_gates(packed.wheel, request, context.tested_on)
    # A gate that failed or could not run gets another try next time.
    unsettled = any(
        gate.result == "failed" or not (gate.is_conclusive or gate.name in options.skip)
        for gate in run.results
    )
    # The wheels that a stub was installed with are in no key.
    with_others = bool(context.tested_on and request.siblings and request.siblings.names)
    return Made(run, keep=not (unsettled or run.timings or with_others))


def _siblings(context: Context, packed: Packed) -> Siblings | None:
    project, name = context.job.project, packed.facts.project
    if not is_pure_variant(context.job):
        return None
    return Siblings(name, variant_names(project, name), context.options.out or project.dist)


def last_release(context: Context) -> object:
    """All that `regressions` learns from outside, for the cache key. A new release changes it."""
    if not (previous := _previous(context)):
        return previous
    return [
        previous.digest,
        sorted(map(str, previous.release)),
        previous.features,
        context.features,
        context.settings.platforms,
    ]


def lacks_a_feature(context: Context) -> bool:
    """Features are known only after the smoke stage, so the check stage may have to run again."""
    previous = _previous(context) if context.features else None
    return bool(previous and not all(map(context.features.get, previous.features)))


def _previous(context: Context) -> Previous | Literal[False] | None:
    """False if it cannot be looked up. The gate says why."""
    source, find = context.settings.compare_with, context.options.find_previous
    asked = "regressions" not in context.options.skip and not context.tested_on
    try:
        return find(source, context.wheel) if asked and source and find and context.wheel else None
    except PackagerError:
        return False


def names_built_files(settings: Settings) -> bool:
    return is_named(settings, "{build}") or is_named(settings, "{install}")


def is_named(settings: Settings, place: str) -> bool:
    return place in settings.model_dump_json(include={"smoke", "tests", "timing"})
