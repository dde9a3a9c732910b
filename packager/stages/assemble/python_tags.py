"""Which Pythons a wheel is for, judged by what is in it."""

import re

from packager.errors import BuildError
from packager.formats.elf import read_imports
from packager.formats.wheel_tree import WheelTree
from packager.platforms import Platform
from packager.stages.binaries import read_binaries

_VERSIONED_MODULE = re.compile(r"\.cpython-(3\d+t?)[-.]")


def python_tags(tree: WheelTree, platform: Platform, python: str) -> tuple[str, str]:
    """The interpreter and ABI tags."""
    digits = python.replace(".", "")
    interpreter = f"cp{digits.rstrip('t')}"
    versioned = {m: match[1] for m in tree.members() if (match := _VERSIONED_MODULE.search(m))}
    modules = [
        member
        for member in read_binaries(tree, platform)
        if member in versioned
        or any(
            not symbol.weak and re.match(r"_?Py[A-Z_]", symbol.name)
            for symbol in read_imports(tree.root / member)
        )
    ]
    built_for = {versioned[member] for member in modules if member in versioned}
    if built_for and digits not in built_for:
        raise BuildError(
            f"The wheel for Python {python} holds modules for another Python only.",
            evidence=[member for member in modules if member in versioned],
            cure="[compile] runs once for all Pythons. Let the backend build extension modules.",
        )
    if not modules and not any(member.endswith(".pyc") for member in versioned):
        general = tree.name.abi == "none" and tree.name.python.startswith("py")
        return (tree.name.python if general else "py3"), "none"
    if tree.name.abi != "none":
        return tree.name.python, tree.name.abi
    if modules and all(member.endswith(".abi3.so") for member in modules):
        return interpreter, "abi3"
    return interpreter, f"cp{digits}"
