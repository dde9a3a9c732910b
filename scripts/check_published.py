"""Runs `packager check` on published wheels, and compares what fails with their known faults.

Usage: .venv/bin/python scripts/check_published.py [NAME...]
A failure that is not listed here is a false alarm until someone has shown it to be true.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from index_downloads import download


class Published(NamedTuple):
    requirement: str
    fragments: tuple[str, ...]
    faults: frozenset[str] = frozenset()
    """The gates that it rightly fails."""


LINUX = ("manylinux", "x86_64")
WHEELS = {
    # It needs libgomp and libquadmath, ships neither, and holds no licence file.
    "mxnet": Published("mxnet==1.9.1", LINUX, frozenset({"libraries", "licenses"})),
    "numpy": Published("numpy==2.3.3", ("cp311", *LINUX)),
    # cython_special keeps a search path of its builder's.
    "scipy": Published("scipy==1.16.2", ("cp311", *LINUX), frozenset({"search-paths"})),
    "pillow": Published("pillow==11.3.0", ("cp311-cp311", *LINUX)),
    # It needs the host's libgomp, which no manylinux policy guarantees.
    "lightgbm": Published("lightgbm==4.7.0", LINUX, frozenset({"libraries"})),
    "numpy-aarch64": Published("numpy==2.3.3", ("cp311", "manylinux", "aarch64")),
    "numpy-musl": Published("numpy==2.3.3", ("cp311", "musllinux", "x86_64")),
    "numpy-windows": Published("numpy==2.3.3", ("cp311", "win_amd64")),
    "numpy-macos": Published("numpy==2.3.3", ("cp311", "macosx_11_0_arm64")),
    "pillow-windows": Published("pillow==11.3.0", ("cp311-cp311", "win32")),
    # Its libjpeg keeps a search path of its builder's.
    "pillow-macos": Published(
        "pillow==11.3.0", ("cp311-cp311", "macosx", "x86_64"), frozenset({"search-paths"})
    ),
    "aiohttp-armv7l": Published("aiohttp==3.12.15", ("cp311", "manylinux", "armv7l")),
}


def as_expected(name):
    published = WHEELS[name]
    wheel = download(published.requirement, ".whl", *published.fragments)
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as no_project:
        command = [sys.executable, "-P", "-m", "packager", "check", wheel, "--json"]
        checked = subprocess.run(command, cwd=no_project, capture_output=True, text=True)
    print(f"== {wheel.name} ({time.monotonic() - began:.1f} s)")
    gates = json.loads(checked.stdout)["wheels"][0]["gates"]
    for gate in gates:
        if gate["result"] not in {"passed", "not-applicable"}:
            print(f"{gate['name']}: {gate['result']}", *gate["detail"].splitlines(), sep="\n    ")
    failed = {gate["name"] for gate in gates if gate["result"] == "failed"}
    if failed != published.faults:
        print(f"UNEXPECTED: it fails {sorted(failed)}, and should fail {sorted(published.faults)}")
    return failed == published.faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(WHEELS))
    names = parser.parse_args().names or list(WHEELS)
    if unknown := set(names) - set(WHEELS):
        parser.error(f"not known: {', '.join(sorted(unknown))}")
    return 0 if all(list(map(as_expected, names))) else 1


if __name__ == "__main__":
    sys.exit(main())
