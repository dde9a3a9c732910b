"""Wheel platform tags, and what each one lets a binary expect of the machine."""

import functools
import importlib.util
import json
import platform as host
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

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
_SYSTEMS = {"win": "Windows", "macosx": "Darwin", "android": "Android"}
_MACHINES = {
    "amd64": "x86_64",
    "arm64": "aarch64",
    "arm64_v8a": "aarch64",
    "armeabi_v7a": "armv7l",
    "armv6l": "armv7l",
    "x86": "i686",
}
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
    def system(self) -> str:
        """As CMake names it."""
        return _SYSTEMS.get(self.family, "Linux")

    @property
    def machine(self) -> str:
        """The architecture under its Linux name, as a binary's header gives it: ARMv6 has none."""
        return _MACHINES.get(self.arch, self.arch)

    @property
    def binary_format(self) -> Literal["elf", "pe", "macho"]:
        return "pe" if self.family == "win" else "macho" if self.family == "macosx" else "elf"

    def module_suffix(self, python: str) -> str:
        """How the name of an extension module for a Python such as 3.13t ends."""
        digits = python.replace(".", "")
        if self.family == "win":
            return f".cp{digits}-{self.tag}.pyd"
        if self.family == "macosx":
            return f".cpython-{digits}-darwin.so"
        # Before 3.11, Python on musl took itself for one on glibc.
        musl = self.family == "musllinux" and int(digits.rstrip("t")) >= 311
        libc = "android" if self.family == "android" else "musl" if musl else "gnu"
        cpu = {"armv7l": "arm", "i686": "i386", "ppc64le": "powerpc64le"}.get(self.machine)
        abi = "" if cpu != "arm" else "eabi" if self.family == "android" else "eabihf"
        return f".cpython-{digits}-{cpu or self.machine}-linux-{libc}{abi}.so"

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
    if family not in {"manylinux", "musllinux", "android"} or spec is None or spec.origin is None:
        return {}
    machine = _MACHINES.get(arch, arch) if family == "android" else arch
    entries = json.loads((Path(spec.origin).parent / f"policy/{family}-policy.json").read_bytes())
    found = {
        Platform.parse(f"{entry['name']}_{arch}"): Policy(
            frozenset(entry["lib_whitelist"]),
            {
                name: frozenset(known)
                for name, known in dict(entry["symbol_versions"][machine]).items()
            },
            {name: frozenset(symbols) for name, symbols in entry["blacklist"].items()},
        )
        for entry in entries
        if machine in entry["symbol_versions"]
    }
    return dict(sorted(found.items(), key=lambda item: item[0].version))
