"""Builds projects with Fortran and no settings, runs them, and builds each again elsewhere.

Usage: .venv/bin/python scripts/fortran_projects.py [--platform TAG] [--once] [NAME...]
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from cross_platforms import judge
from index_downloads import unpack_sdist
from project_runs import packager

SAMPLES = Path(__file__).parent / "samples/fortran"
SUMS = "import sums; assert sums.squares(100) == 338350"
PUBLISHED = {
    "pyslsqp==0.1.4": """
import numpy, pyslsqp
def rosenbrock(x): return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2
def in_disc(x): return numpy.array([1 - x @ x])
best = pyslsqp.optimize(numpy.zeros(2), obj=rosenbrock, con=in_disc, acc=1e-10, iprint=0)
assert best["success"] and numpy.allclose(best["x"], [0.7864, 0.6177], atol=1e-3), best
"""
}


def build(name, root, *arguments):
    if name in PUBLISHED:
        root = unpack_sdist(name, root)
    else:
        for part in ("common", name):
            shutil.copytree(SAMPLES / part, root, dirs_exist_ok=True)
    commands = json.dumps([["python", "-c", PUBLISHED.get(name, SUMS)]])
    return packager(root, "wheel", "--set", f"smoke.commands={commands}", *arguments)


def main():
    known = [
        *(each.name for each in sorted(SAMPLES.iterdir()) if each.name != "common"),
        *PUBLISHED,
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", default="manylinux_2_28_x86_64")
    parser.add_argument("--once", action="store_true", help="do not compare with a second build")
    parser.add_argument("names", nargs="*", default=known, help=", ".join(known))
    options = parser.parse_args()
    work, failures = Path(tempfile.mkdtemp(prefix="fortran-")), 0
    for name in options.names:
        arguments = ["--platform", options.platform, "--no-cache"]
        first = build(name, work / name.partition("=")[0], *arguments)
        ok, line = judge(name, first)
        if ok and not options.once:
            elsewhere = work / "a/longer/path" / name.partition("=")[0]
            slow = ("oldest-libc", "baseline-cpu", "lowest-requirements")
            second = build(name, elsewhere, *arguments, *(f"--skip={gate}" for gate in slow))
            ok = [each["sha256"] for each in second["wheels"]] == [first["wheels"][0]["sha256"]]
            line += "; reproduces" if ok else "; DOES NOT reproduce"
        failures += not ok
        print(f"{name}: {line}", flush=True)
    print(f"The builds are in {work}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
