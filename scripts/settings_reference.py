"""Writes the settings reference and the JSON Schema from the model.

Usage: .venv/bin/python scripts/settings_reference.py [--check]
Only the part of docs/settings.md below the marker is generated.
"""

import argparse
import json
import sys
from pathlib import Path

from packager.onboarding.schema import model_schema, settings_schema

DOCS = Path(__file__).resolve().parents[1] / "docs"
MARKER = "<!-- scripts/settings_reference.py writes what follows, from the model. -->\n"
WORDS = {"string": "text", "boolean": "true or false", "array": "list", "object": "table"}


def kind_of(field):
    if choices := field.get("enum") or ([field["const"]] if "const" in field else None):
        return ", ".join(f"`{choice}`" for choice in choices)
    kinds = field.get("type") or [each["type"] for each in field["anyOf"]]
    if isinstance(kinds, list):
        return ", ".join(WORDS.get(kind, kind) for kind in kinds)
    if kinds == "array" and field["items"].get("type") == "array":
        return "commands"
    return WORDS.get(kinds, kinds)


def inner_table(name, field):
    """The heading and the definition's name, for a key that holds tables of fixed keys."""
    for heading, holder in (
        (f"[{name}]", field),
        (f"[[{name}]]", field.get("items")),
        (f"[{name}.<name>]", field.get("additionalProperties")),
    ):
        if isinstance(holder, dict) and "$ref" in holder:
            return heading, holder["$ref"].rpartition("/")[2]
    return None


def sections(title, table, definitions, prefix=""):
    rows, below = [], []
    for key, field in table["properties"].items():
        meaning = " ".join(field.get("description", "").split())
        if inner := inner_table(prefix + key, field):
            heading, name = inner
            lead = "\n\n".join(filter(None, [f"`{heading}`", meaning]))
            below += sections(lead, definitions[name], definitions, heading.strip("[]") + ".")
            continue
        if not meaning:
            sys.exit(f"{prefix}{key} needs a docstring in the model.")
        default = "required" if key in table.get("required", ()) else ""
        if field.get("default") not in (None, [], {}, ""):
            default = f"`{json.dumps(field['default'])}`"
        cells = (f"`{key}`", kind_of(field), default, meaning.replace("|", "\\|"))
        rows.append(f"| {' | '.join(cells)} |")
    heading = [f"### {title}", "", "| Key | Value | Default | Meaning |", "|---|---|---|---|"]
    return ["\n".join(heading + rows), *below]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a file is stale")
    check = parser.parse_args().check
    model, page = model_schema(), DOCS / "settings.md"
    prose = page.read_text(encoding="utf-8").partition(MARKER)[0]
    reference = "\n\n".join(sections("The top level", model, model["$defs"]))
    wanted = {
        page: f"{prose}{MARKER}\n{reference}\n",
        DOCS / "packager.schema.json": json.dumps(settings_schema(), indent=2) + "\n",
    }
    for path, text in wanted.items():
        if not check:
            path.write_text(text, encoding="utf-8")
        elif not path.is_file() or path.read_text(encoding="utf-8") != text:
            sys.exit(f"docs/{path.name} is stale. Run scripts/settings_reference.py.")


if __name__ == "__main__":
    main()
