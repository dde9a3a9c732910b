"""Builds real projects and samples for every platform, and makes each work where a Python can run.

Usage: .venv/bin/python scripts/every_platform.py [--work DIR] [--python X.Y] [PATTERN...]
A pattern chooses cells, such as `cffi-*` or `*-win32`. It needs an x86-64 machine with Wine.
"""

import argparse
import json
import shutil
import sys
import tempfile
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

from index_downloads import unpack_sdist
from project_runs import packager

from packager.files import human_size

PROJECTS = tomllib.loads(Path(__file__).with_name("release_projects.toml").read_text("utf-8"))
PROCESSORS = ("x86_64", "aarch64", "ppc64le", "s390x", "riscv64", "i686", "armv7l")
GLIBCS = {"riscv64": "2_31", "armv7l": "2_31"}
PLATFORMS = (
    *(f"manylinux_{GLIBCS.get(each, '2_28')}_{each}" for each in PROCESSORS),
    *(f"musllinux_1_2_{each}" for each in PROCESSORS),
    *(f"macosx_11_0_{each}" for each in ("arm64", "x86_64", "universal2")),
    *("win_amd64", "win_arm64", "win32"),
)


def source_of(name, work):
    if "sdist" in PROJECTS[name]:
        return unpack_sdist(PROJECTS[name]["sdist"], work / name)
    for part in ("common", name):
        shutil.copytree(Path(__file__).with_name("samples") / part, work / name, dirs_exist_ok=True)
    return work / name


def judge(built):
    """Whether the cell is sound, and what was shown of it."""
    if "error" in built:
        error = built["error"]
        return False, f"FAILED: {error['fact']} {error['cure']}"
    (wheel,) = built["wheels"]
    gates = {gate["name"]: gate["result"] for gate in wheel["gates"]}
    proof = "works" if gates["smoke"] in {"passed", "warned"} else None
    proof = proof or ("every import was found" if gates["imports"] == "passed" else None)
    warned = [name for name, result in gates.items() if result == "warned"]
    notes = [human_size(wheel["size"]), *(f"`{name}` warns" for name in warned)]
    return bool(proof), f"{proof or 'UNPROVEN'} ({'; '.join(notes)})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--python", default="3.14")
    parser.add_argument("--work", type=Path, help="keep the builds here")
    options, failures = parser.parse_args(), 0
    cells = [(name, platform) for platform in PLATFORMS for name in PROJECTS]
    cells = [c for c in cells if any(fnmatchcase("-".join(c), p) for p in options.patterns)]
    if not cells:
        parser.error("no cell matches")
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        for name, platform in cells:
            project = PROJECTS[name]
            root = source_of(name, work)
            settings = {"smoke.commands": [["python", "-c", project["work"]]]}
            settings["toolchain.packages"] = project.get("packages", [])
            # Some platforms have no published cffi, which a sample needs when it runs.
            if "sdist" not in project:
                settings["smoke.find-links"] = list(map(str, work.glob("cffi/*/dist")))
            given = [f"--set={k}={json.dumps(v, ensure_ascii=False)}" for k, v in settings.items()]
            target = [f"--platform={platform}", f"--python={options.python}"]
            sound, text = judge(packager(root, "wheel", *target, *given))
            print(f"{name}-{platform}: {text}", flush=True)
            failures += not sound
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
