"""Reads one layer of settings, finds its problems, and merges layers."""

import codecs
import re
import tomllib
import typing
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from packager.document import kebab
from packager.errors import UsageError, suggestion
from packager.process import hide_secrets
from packager.settings.matrix_table import Matrix
from packager.settings.model import Settings, platform_pattern
from packager.settings.values import Table

Raw = dict[str, Any]
KeyPath = tuple[str | int, ...]

_EXTEND = "extend-"
_PLAIN_WORDS = {
    "tuple_type": "should be a list",
    "dict_type": "should be a table",
    "model_type": "should be a table",
    "missing": "is required",
}


@dataclass(frozen=True)
class Layer:
    origin: str
    values: Raw
    by_platform: Mapping[str, "Layer"] = field(default_factory=dict)
    prefix: KeyPath = ()


class Problems:
    """Gathers everything that is wrong, so that it is all reported together."""

    def __init__(self) -> None:
        self._lines: dict[str, None] = {}

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, origin: str, key: KeyPath, text: str) -> None:
        self._lines[": ".join(filter(None, [origin, dotted(key), text]))] = None

    def raise_any(self) -> None:
        if self._lines:
            count = f"{len(self._lines)} problems" if len(self._lines) > 1 else "a problem"
            raise UsageError(f"The settings have {count}.", evidence=self._lines)


def dotted(key: KeyPath) -> str:
    text = ""
    for part in key:
        if isinstance(part, int):
            text += f"[{part}]"
        else:
            text += f".{part}" if re.fullmatch(r"[\w-]+", part) else f'."{part}"'
    return text.removeprefix(".")


def parse_toml(text: str) -> Raw:
    # Floats stay text, or Python 3.10 would become 3.1.
    return tomllib.loads(text, parse_float=str)


def read_toml(path: Path, origin: str, problems: Problems) -> Raw:
    try:
        return decode_toml(path.read_bytes(), origin, problems)
    except OSError as error:
        problems.add(origin, (), f"cannot be read: {error.strerror}")
    return {}


def decode_toml(content: bytes, origin: str, problems: Problems) -> Raw:
    try:
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if wide else "utf-8-sig")
        return parse_toml(text)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        problems.add(origin, (), f"line {line} is not UTF-8; save the file as UTF-8")
    except tomllib.TOMLDecodeError as error:
        problems.add(origin, (), f"is not valid TOML: {error}{_faulty_line(text, error)}")
    return {}


def _faulty_line(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Escaped, since the fault is often a character that looks like another, or like nothing."""
    place = re.search(r"at line (\d+), column (\d+)", str(error))
    if not place:
        return ""
    line = text.replace("\r\n", "\n").split("\n")[int(place[1]) - 1]
    column = int(place[2]) - 1
    culprit = line[column : column + 1]
    name = "" if culprit.isascii() else unicodedata.name(culprit, "").lower()
    shown = hide_secrets(line)[max(0, column - 60) : column + 20]
    return f", in {shown!r}" + (f", at the {name}" if name else "")


def override_layers(assignments: Sequence[str], problems: Problems) -> list[Layer]:
    """A layer for each `--set dotted.key=VALUE`."""
    layers = []
    for assignment in assignments:
        match = re.fullmatch(r"""((?:[^="'\n]|"[^"\n]*"|'[^'\n]*')+)=(.*)""", assignment, re.DOTALL)
        try:
            raw = parse_toml(f"{match[1] if match else ''} = 0")
        except tomllib.TOMLDecodeError:
            raw = {}
        if not match or not raw:
            problems.add("--set", (), f"'{assignment}' is not of the form dotted.key=VALUE")
            continue
        try:
            (value,) = parse_toml(f"value = {match[2]}").values()
        except ValueError:
            value = match[2]
        table = raw
        while isinstance(inner := next(iter(table.values())), dict):
            table = inner
        table[next(iter(table))] = value
        layers.append(make_layer("--set", raw, problems))
    return layers


def make_layer(origin: str, raw: Raw, problems: Problems, prefix: KeyPath = ()) -> Layer:
    """Bring keys to their usual spelling, and report whatever is wrong with this layer alone."""
    raw = dict(raw)
    by_platform = {}
    if "platform" not in prefix:
        tables = raw.pop("platform", {})
        if isinstance(tables, dict) and all(isinstance(each, dict) for each in tables.values()):
            for pattern, table in tables.items():
                key = (*prefix, "platform", pattern)
                by_platform[pattern] = make_layer(origin, table, problems, key)
                try:
                    platform_pattern(pattern)
                except ValueError as error:
                    problems.add(origin, key, str(error))
        else:
            hint = "holds tables such as [platform.\"*_aarch64\"]. Did you mean 'platforms'?"
            problems.add(origin, (*prefix, "platform"), hint)
    values = _spell(raw, Settings, origin, prefix, problems)
    layer = Layer(origin, values, by_platform, prefix)
    try:
        Settings.model_validate(_merge({}, values, Settings))
    except ValidationError as error:
        # Another layer may supply what this one lacks.
        _report(error, [layer], problems, ignore="missing")
    return layer


def merge_layers(layers: Sequence[Layer], problems: Problems) -> Settings | None:
    merged: Raw = {}
    for layer in layers:
        merged = _merge(merged, layer.values, Settings)
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        _report(error, layers, problems)
        return None


def locate(layers: Sequence[Layer], key: KeyPath) -> tuple[str, KeyPath]:
    """The origin and the full key of the last layer that says most about `key`."""

    def depth(layer: Layer) -> int:
        value: Any = layer.values
        for count, part in enumerate(key):
            if not isinstance(value, dict) or not {part, f"{_EXTEND}{part}"} & value.keys():
                return count
            value = value.get(part)
        return len(key)

    layer = max(reversed(layers), key=depth)
    return layer.origin, (*layer.prefix, *key)


def _report(
    error: ValidationError, layers: Sequence[Layer], problems: Problems, ignore: str = ""
) -> None:
    for item in error.errors():
        # A bad item of a merged list was reported with its own layer, at its own index.
        repeated = not ignore and item["type"] != "missing" and problems
        if item["type"] == ignore or repeated:
            continue
        text = _PLAIN_WORDS.get(item["type"], item["msg"]).removeprefix("Value error, ")
        if item["type"] not in {"value_error", "missing"}:
            text = f"{text.removeprefix('Input ')}, not {item['input']!r}"
        key = tuple(part for part in item["loc"] if part != "[key]")
        problems.add(*locate(layers, key), text)


def _fields(table: type[Table]) -> dict[str, Any]:
    return {kebab(name): info.annotation for name, info in table.model_fields.items()}


def _is_table(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Table)


def _is_list(kind: Any) -> bool:
    if typing.get_origin(kind) is dict:
        return False
    return typing.get_origin(kind) is tuple or any(map(_is_list, typing.get_args(kind)))


def _kind_of(container: Any, key: str) -> Any:
    if _is_table(container):
        return _fields(container).get(key)
    return typing.get_args(container)[1] if typing.get_origin(container) is dict else None


def _extended_key(container: Any, key: str) -> str | None:
    """`packages` for `extend-packages`; None for a key that extends no list."""
    base = key.removeprefix(_EXTEND)
    return base if base != key and _is_list(_kind_of(container, base)) else None


def _spell(value: Any, kind: Any, origin: str, key: KeyPath, problems: Problems) -> Any:
    if typing.get_origin(kind) is tuple and _is_table(item := typing.get_args(kind)[0]):
        rows = [value] if isinstance(value, dict) else value
        if isinstance(rows, list):
            return [_spell(row, item, origin, (*key, n), problems) for n, row in enumerate(rows)]
    if not isinstance(value, dict) or not (_is_table(kind) or typing.get_origin(kind) is dict):
        if _holds_nul(value):
            problems.add(origin, key, "holds a NUL character")
        return value
    spelled: Raw = {}
    for written, inner in value.items():
        name = kebab(written.lower()) if _is_table(kind) else written
        inner_kind = _kind_of(kind, _extended_key(kind, name) or name)
        if inner_kind is None:
            problems.add(origin, (*key, written), _unknown_key(name, kind))
        elif name in spelled:
            problems.add(origin, (*key, written), f"is given twice, in two spellings of '{name}'")
        else:
            spelled[name] = _spell(inner, inner_kind, origin, (*key, name), problems)
    return spelled


def _holds_nul(value: Any) -> bool:
    return any(map(_holds_nul, value)) if isinstance(value, list) else "\0" in str(value)


def _unknown_key(name: str, table: type[Table]) -> str:
    fields = _fields(table)
    if table is Settings and name in {"tool", "packager"}:
        return "unknown key. Only pyproject.toml has [tool.packager]; here, leave that prefix out."
    if name.removeprefix(_EXTEND) in fields:
        return f"'{name.removeprefix(_EXTEND)}' is not a list, so it cannot be extended"
    extensions = [_EXTEND + key for key, kind in fields.items() if _is_list(kind)]
    if name in _fields(Settings):
        return "unknown key. It is a top-level key: move it above the first table."
    homes = [
        f"{key}.{name}"
        for key, kind in _fields(Settings).items()
        if _is_table(kind) and name in _fields(kind)
    ]
    near = suggestion(name, [*fields, *(extensions if name.startswith("ext") else [])])
    if table is Matrix and not near:
        return 'unknown key. Axes have no names: write axes = [["a", "b"], ["cpu", "cu130"]]'
    return "unknown key." + (near or "".join(f" Did you mean '{home}'?" for home in homes[:1]))


def _merge(base: Raw, over: Raw, kind: Any) -> Raw:
    merged = {key: value for key, value in base.items() if key not in _overruled(over, kind)}
    for key, value in sorted(over.items(), key=lambda item: item[0].startswith(_EXTEND)):
        if extended := _extended_key(kind, key):
            merged[extended] = _as_list(merged.get(extended, [])) + _as_list(value)
        elif isinstance(value, dict):
            earlier = merged.get(key)
            merged[key] = _merge(
                earlier if isinstance(earlier, dict) else {}, value, _kind_of(kind, key)
            )
        else:
            merged[key] = value
    return merged


def _overruled(over: Raw, kind: Any) -> set[str]:
    return {
        key
        for ways in (kind.RIVALS if _is_table(kind) else ())
        for chosen, other in (ways, ways[::-1])
        if chosen[0] in over
        for key in other
    }


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
