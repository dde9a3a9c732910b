"""The pipeline. Running, cache keys, the forecast and the shared store are loops over this table.

A stage's key holds its own settings and inputs, and those of every row above it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from packager.cache.entries import Key
from packager.late import late
from packager.pipeline import inputs, pieces
from packager.pipeline.pieces import Piece
from packager.settings.model import VARIANT_ONLY_KEYS, Settings
from packager.settings.plan import GATE_KEYS
from packager.stages import gating
from packager.stages.compile.needs import has_native_step
from packager.stages.context import Context, Made
from packager.stages.metadata import name_wheel
from packager.stages.source.copy import copy_source, delete_again
from packager.stages.values import BuiltDependency, Compiled, Licensed, Named, Packed, Repaired
from packager.stages.workspace import Workspace
from packager.toolchains.compilers import Compilers
from packager.wheels.record import GateRun
from packager.wheels.tree import WheelTree

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Stage(Generic[T]):
    name: str
    function: Callable[..., T | Made[T]]
    """Takes the context, then the result of each stage that it reads."""
    reads: tuple["Stage[Any]", ...] = ()
    """These run, or come from the cache, only if this one must run."""
    also_needs: Callable[[Settings], Sequence["Stage[Any]"]] = lambda settings: ()
    after: "Stage[Any] | None" = None
    """This comes first in any case, since a cached result is laid over its files."""
    settings: tuple[str, ...] = ()
    inputs: Callable[[Context], Mapping[str, object]] = lambda context: {}
    """What else its result depends on, by names that a user would understand."""
    makes: type[T] | None = None
    """The type of its result, if that is cached."""
    shared: bool = False
    """It goes to the shared store too."""
    when: Callable[[Settings], bool] = lambda settings: True
    """Otherwise its result is an empty one."""
    compiles: bool = False
    once_for: Literal["job", "wheel", "test"] = "wheel"
    clears: Callable[[Workspace], Path] | None = None
    """A folder that is removed before the stage runs or is restored."""
    restored: Callable[[Context, T], None] | None = None
    """Finishes a result that came from the cache."""
    pieces: Callable[[Context], Sequence[Piece]] | None = None
    """Each is made from what the stage reads, and cached. `function` takes their results."""
    is_shown: bool = True
    """In the progress and the record."""


SOURCE: Stage[None] = Stage("source", copy_source, settings=("source",), inputs=inputs.source)
TOOLCHAIN: Stage[Compilers] = Stage(
    "toolchain",
    lambda context: context.toolchain.install(),
    settings=("toolchain", "cuda", "rocm"),
    inputs=inputs.toolchain,
    once_for="job",
)
DEPENDENCIES: Stage[tuple[BuiltDependency, ...]] = Stage(
    pieces.DEPENDENCIES,
    lambda context, *built: built,
    reads=(TOOLCHAIN,),
    inputs=pieces.dependency_inputs,
    pieces=pieces.dependencies,
    shared=True,
    compiles=True,
    once_for="job",
    clears=lambda workspace: workspace.dependencies,
)
# The compilers as the project gets them: with the dependencies in their prefix.
PREFIX: Stage[Compilers] = Stage(
    "prefix",
    late("stages.compile.dependencies.prefix", "provide_prefix"),
    reads=(TOOLCHAIN, DEPENDENCIES),
    once_for="job",
    is_shown=False,
)
COMPILE: Stage[Compiled] = Stage(
    "compile",
    late("stages.compile.native", "compile_native"),
    reads=(PREFIX,),
    after=SOURCE,
    settings=("compile", "links-to", "define", "env", "pass-env"),
    inputs=inputs.compiling,
    makes=Compiled,
    shared=True,
    when=has_native_step,
    compiles=True,
    restored=delete_again,
)
BACKEND: Stage[Compiled] = Stage(
    "backend",
    late("stages.compile.backend", "build_with_backend"),
    reads=(PREFIX,),
    after=COMPILE,
    settings=("package", "config-settings", "layout"),
    inputs=inputs.backend,
    makes=Compiled,
    shared=True,
    compiles=True,
)
ASSEMBLE: Stage[WheelTree] = Stage(
    "assemble", late("stages.assemble", "assemble"), reads=(PREFIX, BACKEND), settings=("repair",)
)
# It is quicker done than fetched, and so is not shared.
REPAIR: Stage[Repaired] = Stage(
    "repair",
    late("stages.repair", "repair"),
    reads=(PREFIX, ASSEMBLE, COMPILE, BACKEND),
    after=BACKEND,
    settings=("cpu-baseline",),
    inputs=inputs.repair,
    makes=Repaired,
    clears=lambda workspace: workspace.tree,
)
METADATA: Stage[Named] = Stage(
    "metadata",
    name_wheel,
    reads=(REPAIR,),
    settings=(
        "naming",
        "nightly-version",
        "default-variant",
        "conflict-guard",
        "requires",
        *VARIANT_ONLY_KEYS,
    ),
    inputs=inputs.metadata,
)
LICENSES: Stage[Licensed] = Stage(
    "licenses",
    late("stages.licenses", "add_licenses"),
    reads=(PREFIX, DEPENDENCIES, REPAIR, METADATA),
    # What a recipe says of the build is in the key already. The rest only describes it.
    settings=("licenses", "dependencies"),
)
PACK: Stage[Packed] = Stage(
    "pack",
    late("stages.pack", "pack"),
    reads=(DEPENDENCIES, COMPILE, BACKEND, REPAIR, METADATA, LICENSES),
    settings=("compression",),
    inputs=inputs.pack,
    makes=Packed,
    shared=True,
    clears=lambda workspace: workspace.debug,
)
CHECK = Stage(
    "check",
    gating.run_on_wheel,
    reads=(PACK, SOURCE, TOOLCHAIN),
    # A test may name what was built, even when the wheel comes from the cache.
    also_needs=lambda settings: [
        *([COMPILE] if gating.names_built_files(settings) else []),
        *([PREFIX] if gating.is_named(settings, "{prefix}") else []),
    ],
    settings=GATE_KEYS,
    inputs=inputs.gates,
    makes=GateRun,
    once_for="test",
)
SMOKE = replace(CHECK, name="smoke")

STAGES: tuple[Stage[Any], ...] = (
    SOURCE,
    TOOLCHAIN,
    DEPENDENCIES,
    PREFIX,
    COMPILE,
    BACKEND,
    ASSEMBLE,
    REPAIR,
    METADATA,
    LICENSES,
    PACK,
    CHECK,
    SMOKE,
)

# For a wheel that was built elsewhere, these take the place of the rows that make one.
_WHEN_ADOPTING: dict[Stage[Any], Stage[Any]] = {
    COMPILE: Stage("compile", Compiled, after=SOURCE, makes=Compiled, when=lambda settings: False),
    BACKEND: Stage("backend", Compiled, after=SOURCE, makes=Compiled, when=lambda settings: False),
    ASSEMBLE: Stage(
        "receive",
        late("stages.receive", "receive"),
        reads=(TOOLCHAIN,),
        settings=("package", "layout", "repair"),
        inputs=inputs.arrival,
    ),
    REPAIR: replace(
        REPAIR,
        function=late("stages.repair.adopted", "repair_adopted"),
        reads=(TOOLCHAIN, ASSEMBLE),
    ),
}


def row_for(stage: Stage[T], context: Context) -> Stage[T]:
    return _WHEN_ADOPTING.get(stage, stage) if context.arrival else stage


def key_of(stage: Stage[Any], context: Context) -> Key:
    """It names no path of this machine, and is known before anything is built."""
    values, parts = context.settings.to_json(), dict[str, object]()
    for row in (row_for(each, context) for each in STAGES[: STAGES.index(stage) + 1]):
        parts |= row.inputs(context)
        parts |= {f"setting '{name}'": values[name] for name in row.settings}
    return Key(stage.name, parts)
