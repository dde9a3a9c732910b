"""What a CMake or Meson project offers and asks for, read from its files without running them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_STRING = r'"(?:[^"\\]|\\.)*"'
_CMAKE_TOKEN = re.compile(rf'#\[(=*)\[.*?\]\1\]|#[^\n]*|{_STRING}|[()]|[^\s()"#]+', re.DOTALL)
_BLOCKS = {"if": 1, "function": 1, "macro": 1, "endif": -1, "endfunction": -1, "endmacro": -1}
_NOT_SHARED = {"STATIC", "INTERFACE", "OBJECT", "ALIAS", "IMPORTED"}
_TRUE = {"ON", "TRUE", "YES", "Y", "1"}
_FALSE = {"OFF", "FALSE", "NO", "N", "0"}


@dataclass(frozen=True)
class Option:
    name: str
    default: bool | str | None
    """None when it is worked out as the build runs."""
    meaning: str = ""


@dataclass
class BuildFacts:
    options: list[Option] = field(default_factory=list)
    required: list[str] = field(default_factory=list)
    """Libraries without which the build stops."""
    optional: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    """Patterns for the names of the libraries that are, or can be, shared."""
    needs_shared_switch: bool = False
    """No target says SHARED, so BUILD_SHARED_LIBS decides."""


def read_cmake(texts: list[str]) -> BuildFacts:
    """`texts` starts with the top CMakeLists.txt; the others may or may not be reached."""
    facts, undecided, renamed = BuildFacts(), [], {}
    variables: dict[str, str] = {}
    for number, text in enumerate(texts):
        depth = 1 if number else 0
        for command, given in _cmake_commands(text):
            depth += _BLOCKS.get(command, 0)
            if not given:
                continue
            first, *rest = arguments = [_expand(each, variables) for each in given]
            match command:
                case "project":
                    variables["PROJECT_NAME"] = first
                case "set" if len(rest) == 1:
                    variables[first] = rest[0]
                case "option" if rest:
                    default = (*rest, "OFF")[1].upper()
                    known = default in _TRUE if default in _TRUE | _FALSE else None
                    facts.options.append(Option(first, known, rest[0]))
                case "find_package" | "pkg_check_modules":
                    names = [first] if command == "find_package" else rest
                    sure = "REQUIRED" in arguments and not depth
                    (facts.required if sure else facts.optional).extend(names)
                case "add_library" if {"SHARED", "MODULE"} & {*rest} and "IMPORTED" not in rest:
                    facts.libraries.append(first)
                case "add_library" if _NOT_SHARED.isdisjoint(rest):
                    undecided.append(first)
                case "set_target_properties" if "OUTPUT_NAME" in rest[:-1]:
                    renamed[first] = rest[rest.index("OUTPUT_NAME") + 1]
    facts.needs_shared_switch = bool(undecided) and not facts.libraries
    facts.libraries = [
        re.sub(r"\$[{<].*[}>]", "*", renamed.get(target, target))
        for target in facts.libraries or undecided
    ]
    return facts


def _expand(text: str, variables: dict[str, str]) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda match: variables.get(match[1], match[0]), text)


def _cmake_commands(text: str) -> Iterator[tuple[str, list[str]]]:
    name, depth = "", 0
    arguments: list[str] = []
    for token in (match[0] for match in _CMAKE_TOKEN.finditer(text) if match[0][0] != "#"):
        if token in {"(", ")"}:
            depth = depth + 1 if token == "(" else max(0, depth - 1)
            if not depth:
                yield name.lower(), arguments
        elif depth:
            arguments.append(token[1:-1] if token[0] == '"' else token)
        else:
            name, arguments = token, []


def read_meson(texts: list[str], options: str) -> BuildFacts:
    facts = BuildFacts()
    for name, rest in _meson_calls("option", options):
        value = re.search(r"\bvalue\s*:\s*(?:'([^']*)'|(\w+))", rest)
        meaning = re.search(r"\bdescription\s*:\s*'([^']*)'", rest)
        text = (value[1] or value[2]) if value else None
        default = {"true": True, "false": False}.get(text or "", text)
        facts.options.append(Option(name, default, meaning[1] if meaning else ""))
    for name, rest in _meson_calls("dependency", "\n".join(texts)):
        unsure = re.search(r"\b(required\s*:(?!\s*true)|fallback)", rest)
        (facts.optional if unsure else facts.required).append(name)
    return facts


def _meson_calls(function: str, text: str) -> list[tuple[str, str]]:
    code = re.sub(r"('[^'\n]*')|#.*", lambda match: match[1] or "", text)
    return re.findall(rf"(?<![\w.]){function}\(\s*'([^']+)'((?:'[^']*'|[^')])*)", code)
