"""Builds published sdists with packager, installs each wheel, and makes it do real work.

Usage: .venv/bin/python scripts/real_projects.py [--work DIR] [NAME...]
The projects are listed in real_projects.toml. xgboost and lightgbm take most of the time.
"""

import json
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from index_downloads import unpack_sdist
from project_runs import chosen_projects, packager

from packager.cure_lines import pasted
from packager.files import human_size
from packager.folders import cache_folder
from packager.platforms import default_platform
from packager.provision.bundled_tools import bundled_tool, uv_environment
from packager.provision.interpreters import local_python
from packager.pythons import Python

PROJECTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_HIDE = 'while [ "$1" != -- ]; do mount -t tmpfs none "$1" || exit; shift; done; shift; exec "$@"'
OUT_OF_SIGHT = ["unshare", "--map-root-user", "--mount", "sh", "-c", _HIDE, "sh"]


def do_real_work(wheel, code, work_folder):
    """Returns what the code printed, or None if it failed. The builder's folders are empty."""
    version = next(gate["python"] for gate in wheel["gates"] if gate["python"])
    uv, env, python = bundled_tool("uv"), uv_environment(), local_python(Python(version))
    prefixes = filter(Path.is_dir, (cache_folder() / "prefixes").iterdir())
    hidden = [work_folder, *(each for each in prefixes if each not in python.parents)]
    with tempfile.TemporaryDirectory() as folder:
        commands = (
            [uv, "venv", "-q", "--python", python, "env"],
            [uv, "pip", "install", "-q", "--python", "env", wheel["path"]],
            [*OUT_OF_SIGHT, *hidden, "--", "env/bin/python", "-c", code],
        )
        for command in commands:
            done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True)
            if done.returncode:
                return None
    return done.stdout.strip()


def build_following_cures(root, arguments):
    """As a user would: when the error names packages to add, add them and try again."""
    packages = []
    while True:
        more = ["--set", f"toolchain.extend-packages={json.dumps(packages)}"] if packages else []
        built = packager(root, "wheel", *arguments, *more)
        cure = f"Cure: {built.get('error', {}).get('cure', '')}"
        named = [each.values.get(("toolchain", "packages"), []) for each in pasted(cure)]
        new = [each for each in next(iter(named), []) if each not in packages]
        if not new:
            return built, packages
        packages += new


def build(name, work):
    project = PROJECTS.get(PROJECTS[name].get("like"), {}) | PROJECTS[name]
    print(
        f"== {name}", *([f"(needs {project['needs']})"] if "needs" in project else []), flush=True
    )
    root = unpack_sdist(project["sdist"], work / name)
    for file, text in project.get("files", {}).items():
        (root / file).parent.mkdir(exist_ok=True)
        (root / file).write_text(text, encoding="utf-8")
    began = time.monotonic()
    if project.get("init"):
        (root / "packager.toml").unlink(missing_ok=True)
        here = (f"--set=platforms={default_platform()}", f"--set=python={Python.running()}")
        packager(root, "init", *here)
    built, packages = build_following_cures(root, project["arguments"])
    seconds = time.monotonic() - began
    if "error" in built:
        return [(False, f"{name}: the build FAILED after {seconds:.0f} s")]
    lines = []
    for wheel in built["wheels"]:
        printed = do_real_work(wheel, project["work"], root / ".packager")
        verdict = "its work FAILED" if printed is None else f"works {printed}".strip()
        facts = f"{human_size(wheel['size'])}, {len(wheel['bundled'])} bundled, {seconds:.0f} s"
        warned = dict.fromkeys(
            each["name"] for each in wheel["gates"] if each["result"] == "warned"
        )
        facts += f", warned by {' '.join(warned)}" if warned else ""
        facts += f", told to add {' '.join(packages)}" if packages else ""
        lines.append((printed is not None, f"{wheel['file']} ({facts}): {verdict}"))
    return lines


def main():
    with chosen_projects(__doc__, PROJECTS) as (names, work):
        results = [line for name in names for line in build(name, work)]
    print(*(text for _, text in results), sep="\n")
    return 0 if all(ok for ok, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
