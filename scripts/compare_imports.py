"""Compares what packager's macOS and Windows modules import with the published wheels' own.

Usage: .venv/bin/python scripts/compare_imports.py [--wheels DIR] [--python X.Y] [--all]
                                                   [--platform TAG]... [PROJECT...]
It builds each project from its sdist, unless DIR holds the wheel. A difference that no rule of
import_rules.py explains is listed, and makes the exit code 1.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from import_rules import RULES, Difference
from index_downloads import download, released_files, unpack_sdist
from project_runs import packager

from packager.binaries import macho_symbols, pe_symbols
from packager.binaries.formats import read_binaries
from packager.binaries.pe import Pe
from packager.files import files_under
from packager.gates.static.imports.windows_symbols import ordinal_name
from packager.gates.table import INSTALLED_GATES
from packager.platforms import Platform, wheel_platforms
from packager.pythons import Python
from packager.wheels.grafts import original_name
from packager.wheels.name import WheelName
from packager.wheels.reader import unpack_wheel

# With its `toolchain.packages`.
PROJECTS = {
    "markupsafe": ("3.0.4", []),
    "ujson": ("6.1.0", []),
    "cffi": ("2.1.1", ["libffi"]),
    "kiwisolver": ("1.5.1", []),
    "psutil": ("7.2.2", []),
}
PLATFORMS = (
    *(f"macosx_11_0_{arch}" for arch in ("arm64", "x86_64", "universal2")),
    *("win_amd64", "win_arm64", "win32"),
)


def own_wheel(name, platform, python, options, work):
    """Or the error that its build ended with."""
    version, packages = PROJECTS[name]
    for path in (
        options.wheels.rglob(f"{name}-{version}-*-{platform}.whl") if options.wheels else ()
    ):
        if python.can_use(WheelName.parse(path.name)):
            return path
    root = unpack_sdist(f"{name}=={version}", work / f"{name}-{platform}")
    settings = [f"--set=toolchain.packages={json.dumps(packages)}"]
    settings += [f"--skip={gate}" for gate in INSTALLED_GATES]
    built = packager(root, "wheel", "--platform", platform.tag, "--python", python, *settings)
    return built["error"] if "error" in built else Path(built["wheels"][0]["path"])


def published_wheel(name, platform, python):
    """For one processor. A wheel for that alone is preferred to a universal one."""
    requirement = f"{name}=={PROJECTS[name][0]}"
    files = [e.filename for e in released_files(requirement) if e.filename.endswith(".whl")]
    for file in sorted(files, key=lambda each: "universal2" in each):
        tags = wheel_platforms(wheel := WheelName.parse(file))
        fits = any(platform.kind == e.kind for each in tags for e in each.slices)
        if fits and python.can_use(wheel):
            return download(requirement, file)
    return None


def module_imports(wheel, cpu):
    """Those of each extension module, and of each other binary, as pairs of library and symbol."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        unpack_wheel(wheel, root)
        binaries = read_binaries({name: root / name for name in files_under(root)})[0]
        modules, others = {}, {}
        for each in binaries.values():
            kind = modules if each.module_hooks() else others
            kind[each.path.name] = set(imports_of(each, cpu))
        return modules, others


def imports_of(binary, cpu):
    if isinstance(binary, Pe):
        for each in pe_symbols.bound_symbols(binary):
            named = each.name.startswith("#") and ordinal_name(each.library, int(each.name[1:]))
            library = re.sub(r"api-ms-win-crt-.*", "ucrtbase.dll", original_name(each.library))
            yield library, named or each.name
        return
    code = binary.slice_for(cpu)
    own = macho_symbols.offered_symbols(binary, code)
    for each in macho_symbols.bound_symbols(binary, code):
        if each.name not in own:
            library = original_name(each.library) if each.library else "any library"
            yield library, each.name.removeprefix("_")


def compare(name, ours, theirs, platform):
    """The number of imports that are the same, and the differences by their explanations."""
    (own, bundled), (published, _) = (module_imports(e, platform.cpu) for e in (ours, theirs))
    same, explained = 0, defaultdict(list)
    if not own or own.keys() != published.keys():
        explained[None].append(f"the modules are {sorted(own)}, and theirs {sorted(published)}")
    for module in own.keys() & published.keys():
        mine, other = own[module], published[module]
        same += len(mine & other)
        for library, symbol in sorted(mine ^ other):
            is_ours = (library, symbol) in mine
            sides = (mine, other) if is_ours else (other, mine)
            difference = Difference(name, platform.cpu, library, symbol, is_ours, *sides, bundled)
            reason = next((rule.reason for rule in RULES if rule.explains(difference)), None)
            explained[reason].append(f"{'+' if is_ours else '-'}{symbol} ({library})")
    return same, explained


def report(name, platform, python, options, work, totals):
    """Returns whether every difference is explained."""
    pairs = [(each, published_wheel(name, each, python)) for each in platform.slices]
    if not any(theirs for _, theirs in pairs):
        print(f"{name} {platform}: none is published")
        return True
    if not isinstance(ours := own_wheel(name, platform, python, options, work), Path):
        to_adopt = "packager adopt" in ours["cure"]
        print(f"{name} {platform}: {'refused, to be adopted' if to_adopt else 'the build FAILED'}")
        return to_adopt
    ok = True
    for part, theirs in (pair for pair in pairs if pair[1]):
        same, explained = compare(name, ours, theirs, part)
        unexplained = explained.pop(None, [])
        title = f"{name} {platform}{f' ({part.arch})' * (part != platform)}"
        count = sum(map(len, explained.values()))
        print(f"{title}: {same} the same, {count} explained, {len(unexplained)} not", flush=True)
        for reason, symbols in explained.items():
            totals[reason] += len(symbols)
            if options.all:
                print(f"  {reason}: {', '.join(symbols)}")
        if unexplained:
            print(f"  UNEXPLAINED (+ is ours alone, - theirs): {', '.join(unexplained)}")
        ok = ok and not unexplained
    return ok


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROJECT", help=", ".join(PROJECTS))
    parser.add_argument("--platform", action="append", metavar="TAG")
    parser.add_argument("--python", type=Python.parse, default=Python.running())
    parser.add_argument("--wheels", type=Path, help="take packager's wheels from below this folder")
    parser.add_argument("--work", type=Path, help="keep the builds here")
    parser.add_argument("--all", action="store_true", help="list the explained differences too")
    options = parser.parse_args()
    if unknown := set(options.names) - set(PROJECTS):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    totals = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        results = [
            report(name, Platform.parse(tag), options.python, options, work, totals)
            for tag in options.platform or PLATFORMS
            for name in options.names or PROJECTS
        ]
    for reason, count in totals.most_common():
        print(f"{count:5} {reason}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
