"""Wheel platform tags, and what each one lets a binary expect of the machine."""

import functools
import importlib.util
import json
import platform as host
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packager.errors import UsageError

# What belongs to the user's GPU driver, and so is never bundled.
DRIVER_LIBRARIES = ("libcuda.so*", "libnvidia-*.so*", "libnvcuvid.so*", "libnvoptix.so*")

_LEGACY_NAMES = {
    "manylinux1": "manylinux_2_5",
    "manylinux2010": "manylinux_2_12",
    "manylinux2014": "manylinux_2_17",
}
_TAG = re.compile(
    r"(?P<family>manylinux|musllinux|macosx)_(?P<major>\d+)_(?P<minor>\d+)_(?P<arch>\w+)"
    r"|(?P<android>android)_(?P<level>\d+)_(?P<abi>\w+)"
    r"|(?P<plain>linux|win)_(?P<machine>\w+)"
)
_LOADER = re.compile(r"ld-linux.*\.so\.\d|ld64\.so\.\d|ld-musl-.*\.so\.1|libc\.musl-.*\.so\.1")


@dataclass(frozen=True)
class Policy:
    """What auditwheel's policy for a tag guarantees."""

    libraries: frozenset[str]
    symbol_versions: Mapping[str, frozenset[str]]
    forbidden_symbols: Mapping[str, frozenset[str]]

    def allows_library(self, soname: str) -> bool:
        return soname in self.libraries or bool(_LOADER.fullmatch(soname))

    def allows_version(self, version: str) -> bool:
        """Judge a name such as GLIBC_2.25. Families that the policy does not list are free."""
        family, _, number = version.partition("_")
        return family not in self.symbol_versions or number in self.symbol_versions[family]


@dataclass(frozen=True)
class Platform:
    family: str
    arch: str
    version: tuple[int, ...] = ()

    @classmethod
    def parse(cls, tag: str) -> "Platform":
        name, _, rest = tag.partition("_")
        match = _TAG.fullmatch(f"{_LEGACY_NAMES.get(name, name)}_{rest}")
        if not match:
            raise UsageError(
                f"'{tag}' is not a platform tag.", cure=f"Give one such as {default_platform()}."
            )
        if match["family"]:
            return cls(match["family"], match["arch"], (int(match["major"]), int(match["minor"])))
        if match["android"]:
            return cls("android", match["abi"], (int(match["level"]),))
        return cls(match["plain"], match["machine"])

    @property
    def tag(self) -> str:
        return "_".join([self.family, *map(str, self.version), self.arch])

    def __str__(self) -> str:
        return self.tag

    @property
    def glibc(self) -> str | None:
        return ".".join(map(str, self.version)) if self.family == "manylinux" else None

    @property
    def policy(self) -> Policy | None:
        """The newest policy that is not newer than this tag, if there is one."""
        older = [
            policy
            for platform, policy in policies(self.family, self.arch).items()
            if platform.version <= self.version
        ]
        return older[-1] if older else None


def host_arch() -> str:
    machine = host.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def default_platform() -> Platform:
    return Platform("manylinux", host_arch(), (2, 28))


@functools.cache
def policies(family: str, arch: str) -> Mapping[Platform, Policy]:
    """auditwheel's policies, oldest first. Its data is read without importing its Linux code."""
    spec = importlib.util.find_spec("auditwheel")
    if family not in {"manylinux", "musllinux"} or spec is None or spec.origin is None:
        return {}
    entries = json.loads((Path(spec.origin).parent / f"policy/{family}-policy.json").read_bytes())
    found = {
        Platform.parse(f"{entry['name']}_{arch}"): Policy(
            frozenset(entry["lib_whitelist"]),
            {
                name: frozenset(known)
                for name, known in dict(entry["symbol_versions"][arch]).items()
            },
            {name: frozenset(symbols) for name, symbols in entry["blacklist"].items()},
        )
        for entry in entries
        if arch in entry["symbol_versions"]
    }
    return dict(sorted(found.items(), key=lambda item: item[0].version))
