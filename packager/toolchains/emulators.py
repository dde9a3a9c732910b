"""qemu's user-mode emulators, found or provisioned without root."""

import re
import shutil
import tempfile
from pathlib import Path

from packager import events, process
from packager.errors import BuildError
from packager.files import copy_file, locked
from packager.folders import cache_folder
from packager.platforms import host_arch
from packager.toolchains import conda

# The least processor of each level. qemu does not emulate AVX-512, so x86-64-v4 has none.
OLDEST_CPUS = {
    "x86-64": "qemu64,-pni,-cx16,-lahf-lm",
    "x86-64-v2": "Nehalem",
    "x86-64-v3": "Haswell-noTSX,-pcid,-x2apic,-tsc-deadline,-invpcid",
    "aarch64": "cortex-a53",
}

_FIRST_WITH_AVX = (7, 2)
# The static programs moved from the first to the second in Debian 13 and Ubuntu 25.04.
_DEBIAN_PACKAGES = ("qemu-user-static", "qemu-user")
_INSTALL = "Install qemu-user-static (Debian, Ubuntu, Fedora), or put qemu-{arch} on PATH."


def emulator_command(arch: str, level: str) -> tuple[str, ...]:
    """What to put before a program of `arch` so that it runs on the oldest CPU of `level`."""
    program = find_qemu(arch)
    if level == "x86-64-v3" and _version(program) < _FIRST_WITH_AVX:
        raise BuildError(f"{program} does not emulate AVX2.", cure="Install qemu 7.2 or later.")
    return (str(program), "-cpu", OLDEST_CPUS[level])


def find_qemu(arch: str) -> Path:
    if found := shutil.which(f"qemu-{arch}-static") or shutil.which(f"qemu-{arch}"):
        return Path(found)
    if arch == "aarch64" and host_arch() == "x86_64":
        return conda.provide("qemu", "qemu-execve-aarch64").path / "bin/qemu-execve-aarch64"
    return debian_qemu(arch)


def debian_qemu(arch: str) -> Path:
    """Take one program out of the distribution's package; nothing is installed."""
    program = cache_folder() / "emulators" / f"qemu-{arch}"
    if program.is_file():
        return program
    if not all(shutil.which(tool, path=process.SYSTEM_PATH) for tool in ("apt-get", "dpkg-deb")):
        raise BuildError(f"qemu-{arch} is not installed.", cure=_INSTALL.format(arch=arch))
    with locked(program.with_suffix(".lock")):
        if not program.is_file():
            events.note(f"Fetching qemu-{arch} from this machine's apt sources")
            with tempfile.TemporaryDirectory(dir=program.parent) as scratch:
                partial = Path(scratch, "qemu")
                copy_file(_unpack_debian_package(arch, Path(scratch)), partial)
                partial.replace(program)
    return program


def _unpack_debian_package(arch: str, scratch: Path) -> Path:
    env, cure = process.clean_environment(), _INSTALL.format(arch=arch)
    for folder in ("lists/partial", "cache/archives/partial"):
        (scratch / folder).mkdir(parents=True)
    # Private lists need no root. The machine's own hooks would write outside them.
    settings = scratch / "apt.conf"
    settings.write_text(
        "".join(f"#clear APT::Update::{hook};\n" for hook in ("Pre-Invoke", "Post-Invoke"))
        + '#clear APT::Update::Post-Invoke-Success;\nAcquire::Languages "none";\n'
    )
    private = [f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}/cache"]
    apt = ["apt-get", "-q", "-c", str(settings), *private]
    # One broken source among many need not matter, so only the download is judged.
    update = process.run([*apt, "update"], env=env)
    evidence = update.tail(3)
    for package in _DEBIAN_PACKAGES:
        evidence += process.run([*apt, "download", package], env=env, cwd=scratch).tail(3)
        for archive in scratch.glob(f"{package}_*.deb"):
            unpack: list[str | Path] = ["dpkg-deb", "--extract", archive, scratch / "root"]
            process.run_or_fail(f"Could not unpack {archive.name}.", unpack, env=env, cure=cure)
        for name in (f"qemu-{arch}-static", f"qemu-{arch}"):
            program = scratch / "root/usr/bin" / name
            if process.run([program, "--version"], env=env).ok:
                return program
    raise BuildError(f"Could not fetch qemu-{arch}.", evidence=evidence, cure=cure)


def _version(program: Path) -> tuple[int, ...]:
    output = process.run([program, "--version"], env=process.clean_environment()).output
    match = re.search(r"version (\d+)\.(\d+)", output)
    return (int(match[1]), int(match[2])) if match else ()
