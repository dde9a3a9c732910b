"""Gives published sdists to `packager init --try` alone, and makes each wheel do real work.

Usage: .venv/bin/python scripts/try_projects.py [--work DIR] [NAME...]
The projects are listed in try_projects.toml. What packager printed is in DIR/NAME.log.
"""

import resource
import shutil
import sys
import tomllib
from pathlib import Path

from index_downloads import unpack_sdist
from project_runs import chosen_projects, packager
from real_projects import do_real_work

PROJECTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def try_project(name, work):
    """Returns whether it works, and what to say of it."""
    shutil.rmtree(work / name, ignore_errors=True)
    root = unpack_sdist(PROJECTS[name]["sdist"], work / name)
    with (work / f"{name}.log").open("w") as log:
        tried = packager(root, "init", "--try", log=log)
        trial = tried.get("trial", {})
        said = f"builds: {trial.get('builds', 0)}; {'; '.join(trial.get('cures') or ['no cure'])}"
        if "error" in tried:
            return False, f"FAILED, {tried['error']['fact']} ({said})"
        # The settings that were written must give the wheel too.
        platform = trial["job"].partition("-")[2]
        built = packager(
            root, "wheel", "--platform", platform, "--python", trial["python"], log=log
        )
    if "error" in built:
        return False, f"FAILED with the written settings ({said})"
    (wheel,) = built["wheels"]
    if do_real_work(wheel, PROJECTS[name]["work"], root / ".packager") is None:
        return False, f"its work FAILED ({said})"
    return True, f"{wheel['file']} works ({said})"


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    results = []
    with chosen_projects(__doc__, PROJECTS) as (names, work):
        for name in names:
            began = cpu_seconds()
            works, text = try_project(name, work)
            results.append(works)
            print(f"{name}: {text}, {cpu_seconds() - began:.0f} s of CPU", flush=True)
    print(f"{sum(results)} of {len(results)} work")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
