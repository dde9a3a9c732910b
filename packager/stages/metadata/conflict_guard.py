"""Puts a check into the wheel that notices another variant installed over it."""

import io
import json
import re
import tokenize
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from packager.errors import BuildError
from packager.formats.wheel_name import escape_name
from packager.formats.wheel_tree import WheelTree
from packager.settings.plan import Job
from packager.stages.metadata.own_name import replace_source

_NOT_THE_PRODUCT = {"tests", "test", "docs", "examples"}
_LAYOUT_TOKENS = {tokenize.ENCODING, tokenize.COMMENT, tokenize.NL}


def add_conflict_guard(tree: WheelTree, job: Job, project: str, name: str) -> None:
    given_names = {
        escape_name(str(each.layer.values["name"]))
        for files in job.project.variant_files.values()
        for each in files
        if "name" in each.layer.values
    }
    if job.settings.naming != "suffix" and not given_names:
        return  # Under one name, an installer replaces one variant with the other.
    entries = _entry_modules(tree)
    if not entries:
        raise BuildError(
            f"conflict-guard needs a Python module to run from, and {name} has none.",
            cure="Put the extension module in a package, or set conflict-guard = false.",
        )
    for entry in entries:
        in_package = entry.name == "__init__.py"
        module = "_conflict_guard" if in_package else f"_{entry.stem}_conflict_guard"
        statement = f"from . import {module}" if len(entry.parts) > 1 else f"import {module}"
        constants = {
            "_PROJECT": escape_name(project),
            "_OWN": escape_name(name),
            "_OTHER_NAMES": sorted(given_names),
            "_GUARDED": str(entry),
        }
        path = tree.root / entry
        path.with_name(f"{module}.py").write_bytes(_guard_source(constants))
        replace_source(path, _run_first(path.read_bytes(), statement))


def _entry_modules(tree: WheelTree) -> list[PurePosixPath]:
    """The first Python files that an import runs, looking through namespace packages."""
    sources = {
        path
        for member in tree.members()
        if member.endswith(".py")
        for path in [PurePosixPath(member)]
        if all(part.isidentifier() for part in path.with_suffix("").parts)
        and path.parts[0] not in _NOT_THE_PRODUCT
    }
    packages = {path.parent for path in sources if path.name == "__init__.py"}
    return sorted(
        path
        for path in sources
        if packages.isdisjoint(path.parent.parents if path.name == "__init__.py" else path.parents)
    )


def _guard_source(constants: Mapping[str, object]) -> bytes:
    template = Path(__file__).with_name("guard_template.py").read_text(encoding="utf-8")
    return re.sub(
        r"(?m)^(_[A-Z_]+) = .*",
        lambda line: f"{line[1]} = {json.dumps(constants[line[1]])}",
        template,
    ).encode()


def _run_first(source: bytes, statement: str) -> bytes:
    """Insert a line before the module's own code, which may fail on the mixed files."""
    lines = io.BytesIO(source).readlines()
    before = _preamble_lines(source, len(lines))
    head, tail = b"".join(lines[:before]), b"".join(lines[before:])
    if not head and tail.startswith(b"\xef\xbb\xbf"):
        head, tail = tail[:3], tail[3:]
    elif head and not head.endswith(b"\n"):
        head += b"\n"
    return head + statement.encode() + b"\n" + tail


def _preamble_lines(source: bytes, total: int) -> int:
    """How many lines the comments, the docstring and the `__future__` imports take.

    Tokens serve where a syntax tree would not: the file may be for a newer Python than this one.
    """
    statement: list[tokenize.TokenInfo] = []
    for token in tokenize.tokenize(io.BytesIO(source).readline):
        if token.type == tokenize.NEWLINE:
            words = [each.string for each in statement]
            first = statement[: words.index(";")] if ";" in words else statement
            docstring = all(each.type == tokenize.STRING or each.string in "()" for each in first)
            if not docstring and words[:2] != ["from", "__future__"]:
                return statement[0].start[0] - 1
            statement = []
        elif token.type not in _LAYOUT_TOKENS:
            statement.append(token)
    return total
