"""The one schema that every layer of settings shares."""

from typing import Annotated, Literal

from packaging.utils import canonicalize_name
from packaging.version import Version
from pydantic import AfterValidator, Field, field_validator

from packager._version import __version__
from packager.errors import UsageError
from packager.files import matches
from packager.platforms import Platform
from packager.settings.asset_tables import Asset, AssetKey, SdistKind
from packager.settings.build_tables import (
    Cache,
    Compile,
    Cuda,
    Layout,
    Repair,
    Rocm,
    Source,
    Toolchain,
)
from packager.settings.ci_table import Ci
from packager.settings.dependency_table import Dependencies
from packager.settings.gate_tables import Limits, Smoke, Tier, Timing, Waiver
from packager.settings.license_tables import Licenses
from packager.settings.matrix_table import Matrix
from packager.settings.nightly import check_nightly
from packager.settings.publish_tables import Target
from packager.settings.values import (
    AnyCase,
    Define,
    Listed,
    PythonVersions,
    Requirements,
    Table,
    Text,
    Texts,
    Variables,
    VariantName,
    VariantNames,
)

VARIANT_ONLY_KEYS = ("extends", "name", "summary", "readme-append", "supported-platforms")
PROJECT_ONLY_KEYS = ("variants", "matrix", "default-variant", "sdist", "publish", "cache")

CpuBaseline = Literal["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"]


def _platform_tag(tag: str) -> str:
    try:
        return Platform.parse(tag.lower()).tag
    except UsageError as error:
        raise ValueError(f"{error.fact} {error.cure}") from None


def platform_pattern(pattern: str) -> str:
    """A pattern with no wildcard must be a whole tag, or it would never match."""
    if set(pattern) & set("*?["):
        return pattern.lower()
    try:
        return _platform_tag(pattern)
    except ValueError:
        raise ValueError(
            f"'{pattern}' can match no platform tag; write a whole tag, or \"*{pattern}*\""
        ) from None


def _distribution(name: str) -> str:
    try:
        return canonicalize_name(name.strip(), validate=True)
    except ValueError:
        raise ValueError(
            f"'{name}' is not a distribution's name; a version belongs in compile.requires"
        ) from None


class Settings(Table):
    minimum_version: Text | None = None
    """The oldest packager that understands these settings. `--strict` goes by it too."""
    package: str = "."
    """The folder with the Python project."""
    variants: VariantNames = ()
    """What `--all` and `release` build; by default the default variant alone."""
    default_variant: VariantName = "cpu"
    """The variant that keeps the project's plain name."""
    platforms: Annotated[tuple[Annotated[str, AfterValidator(_platform_tag)], ...], Listed] = ()
    """Wheel tags, or `any` for a pure wheel; by default `manylinux_2_28` on this architecture."""
    python: PythonVersions = ()
    """Pythons to build and test for; by default the running one."""
    adopt: bool = False
    """The wheels are built elsewhere: `wheel` leaves them out, and `adopt` takes them in."""
    naming: Annotated[Literal["suffix", "local", "label"], AnyCase] = "suffix"
    """How a variant shows in the wheel's name."""
    nightly_version: Annotated[str, AfterValidator(check_nightly)] | None = None
    """A template of `{version}`, `{date}` and `{time}` for nightlies: `{version}b{date}`."""
    sdist: SdistKind = "auto"
    """The source archive: the `backend`'s own, the whole `project`, or `none`."""
    conflict_guard: bool = False
    """Refuse at import when two suffixed variants are installed over each other."""
    requires: Requirements = ()
    """Requirements added to the wheel's metadata."""
    links_to: Annotated[tuple[Annotated[str, AfterValidator(_distribution)], ...], Listed] = ()
    """Distributions whose libraries are linked against, and never bundled."""
    cpu_baseline: Annotated[CpuBaseline, AnyCase] = "x86-64-v2"
    """The oldest x86-64 processor that the wheel must run on."""
    compression: Annotated[Literal["fast", "default", "best"], AnyCase] = "default"
    """Trades packing time against wheel size."""
    pass_env: Texts = ()
    """Environment variables, or patterns for them, that build steps inherit."""
    env: Variables = {}
    """Environment variables for build steps."""
    define: dict[str, Define] = {}
    """Options for whichever CMake or Meson runs: packager's or the backend's."""
    config_settings: dict[str, Texts] = {}
    """PEP 517 settings for the backend."""
    features: dict[str, bool] = {}
    """What the installed wheel must report through `smoke.features`."""
    compare_with: str | None = None
    """Where `regressions` finds the last release: `pypi`, a target's name, or a wheel."""

    extends: VariantName | None = None
    """In a variant file: the variant whose settings come first."""
    name: str | None = None
    """In a variant file: the distribution's name, in place of the one that `naming` gives."""
    summary: str | None = None
    """In a variant file: the wheel's one-line summary."""
    readme_append: str | None = None
    """In a variant file: a passage appended to the long description."""
    supported_platforms: Annotated[
        tuple[Annotated[str, AfterValidator(platform_pattern)], ...], Listed
    ] = ()
    """In a variant file: patterns for the platforms that it can be built for."""

    matrix: Matrix = Field(default_factory=Matrix)
    source: Source = Field(default_factory=Source)
    toolchain: Toolchain = Field(default_factory=Toolchain)
    dependencies: Dependencies = {}
    """Libraries that are built from source into `{prefix}`, by name. `name = false` drops one."""
    compile: Compile = Field(default_factory=Compile)
    layout: Layout = Field(default_factory=Layout)
    repair: Repair = Field(default_factory=Repair)
    cuda: Cuda = Field(default_factory=Cuda)
    rocm: Rocm = Field(default_factory=Rocm)
    licenses: Licenses = Field(default_factory=Licenses)
    limits: Limits = Field(default_factory=Limits)
    cache: Cache = Field(default_factory=Cache)
    ci: Ci = Field(default_factory=Ci)
    smoke: Smoke = Field(default_factory=Smoke)
    tests: dict[str, Tier] = {}
    """Test tiers, by name."""
    timing: dict[str, Timing] = {}
    """Timed commands, by name."""
    waive: tuple[Waiver, ...] = ()
    """Gate failures that are accepted."""
    assets: dict[AssetKey, Asset] = {}
    """Other products of the release, by name."""
    publish: dict[str, Target] = {}
    """Places to publish to, by name."""

    def expects(self, release: str) -> bool:
        """Whether they were written for that release of packager, or for a later one."""
        return Version(self.minimum_version or "0") >= Version(release)

    @field_validator("minimum_version")
    @classmethod
    def _new_enough(cls, value: str) -> str:
        if Version(value) > Version(__version__):
            raise ValueError(f"these settings need packager {value}, and this is {__version__}")
        return value

    @field_validator("name")
    @classmethod
    def _valid_name(cls, value: str) -> str:
        canonicalize_name(value, validate=True)
        return value

    @property
    def own_gates(self) -> list[str]:
        return [*(f"tests.{n}" for n in self.tests), *(f"timing.{n}" for n in self.timing)]

    def supports(self, tag: str) -> bool:
        return not self.supported_platforms or matches(tag, self.supported_platforms)

    def to_json(self, *, defaults: bool = True) -> dict[str, object]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=not defaults)
