"""PEP 825: a labelled wheel's `variant.json`, and the index's merge of them for one version."""

import json
from collections.abc import Iterable
from pathlib import Path

from pydantic import JsonValue

from packager.errors import FormatError
from packager.formats.wheel_name import escape_name
from packager.formats.wheel_reader import read_dist_info

VariantDocument = dict[str, JsonValue]


def variants_filename(name: str, version: str) -> str:
    return f"{escape_name(name)}-{version}-variants.json"


def read_variant_document(wheel: Path, label: str) -> VariantDocument:
    try:
        document: VariantDocument = json.loads(read_dist_info(wheel, "variant.json") or b"")
        variants = document["variants"]
        if isinstance(variants, dict) and list(variants) == [label]:
            return document
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise FormatError(f"{wheel.name} holds no variant.json that describes its label '{label}'.")


def merge_variant_documents(documents: Iterable[VariantDocument]) -> VariantDocument:
    """Raises ValueError, with words for the user, if they contradict each other."""
    merged: VariantDocument = {}
    for document in documents:
        merged = _merge(merged, document, ())
    return merged


def _merge(
    ours: VariantDocument, theirs: VariantDocument, path: tuple[str, ...]
) -> VariantDocument:
    merged = dict(ours)
    for key, new in theirs.items():
        old = merged.setdefault(key, new)
        if old == new:
            continue
        # Within a version, one label means one set of properties.
        if path != ("variants",) and isinstance(old, dict) and isinstance(new, dict):
            merged[key] = _merge(old, new, (*path, key))
        elif isinstance(old, list) and isinstance(new, list):
            merged[key] = _merge_lists(old, new)
        else:
            place = ".".join((*path, key))
            raise ValueError(f"{place} is both {json.dumps(old)} and {json.dumps(new)}")
    return merged


def _merge_lists(old: list[JsonValue], new: list[JsonValue]) -> list[JsonValue]:
    """Lists give priorities, so the fuller one sets the order."""
    fuller, other = (new, old) if len(new) > len(old) else (old, new)
    return fuller + [item for item in other if item not in fuller]
