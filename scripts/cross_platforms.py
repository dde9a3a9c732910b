"""Builds the example for each kind of platform, and real projects for aarch64, and runs them.

Usage: .venv/bin/python scripts/cross_platforms.py [--work DIR] [NAME...]
It needs an x86-64 machine with Wine. every_platform.py builds extension modules.
"""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

from index_downloads import unpack_sdist
from project_runs import chosen_projects, packager
from real_projects import PROJECTS

from packager.files import human_size

AARCH64 = "manylinux_2_28_aarch64"
EXAMPLES = (
    f"cpu-{AARCH64}",
    "cpu-manylinux_2_17_aarch64",
    "cpu-manylinux_2_17_x86_64",
    f"cu129-{AARCH64}",
    f"cu130-{AARCH64}",
    "native-manylinux_2_31_armv7l",
    "native-linux_armv6l",
    "native-musllinux_1_2_x86_64",
    "native-win_amd64",
    "native-macosx_11_0_arm64",
)
REAL = ("libsvm", "earcut", "lightgbm")


def build(name, work):
    if name in REAL:
        root = unpack_sdist(PROJECTS[name]["sdist"], work / name)
        commands = json.dumps([["python", "-c", PROJECTS[name]["work"]]])
        return packager(root, "wheel", "--platform", AARCH64, "--set", f"smoke.commands={commands}")
    example = Path(__file__).parents[1] / "examples/matmul"
    ignored = shutil.ignore_patterns(".packager", "dist")
    root = shutil.copytree(example, work / "matmul", ignore=ignored, dirs_exist_ok=True)
    variant, _, platform = name.partition("-")
    return packager(root, "wheel", variant, "--platform", platform)


def judge(name, built):
    if "error" in built:
        return False, f"{name}: the build FAILED"
    (wheel,) = built["wheels"]
    gates = {gate["name"]: gate["result"] for gate in wheel["gates"]}
    ok = gates["smoke"] == "passed" or (gates["smoke"], gates["imports"]) == ("not-run", "passed")
    verdict = "computes correctly" if gates["smoke"] == "passed" else "not run" if ok else "FAILED"
    counts = ", ".join(f"{count} {result}" for result, count in Counter(gates.values()).items())
    return ok, f"{wheel['file']} ({human_size(wheel['size'])}; {counts}): {verdict}"


def main():
    failures = 0
    with chosen_projects(__doc__, (*EXAMPLES, *REAL)) as (names, work):
        for name in names:
            ok, line = judge(name, build(name, work))
            print(line, flush=True)
            failures += not ok
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
