"""The JSON Schema of a settings file, made from the model."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from packager.settings.model import Settings


class _ForToml(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        """TOML has no null."""
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def model_schema() -> dict[str, Any]:
    """The resolved settings: every key once, in its clean form."""
    return Settings.model_json_schema(by_alias=True, schema_generator=_ForToml)


def settings_schema() -> dict[str, Any]:
    """What one layer may hold: packager.toml, [tool.packager] or a variant's file."""
    top = model_schema()
    tables = top.pop("$defs")
    for table in (top, *tables.values()):
        # Another layer may supply what this one lacks.
        table.pop("required", None)
        table["properties"] = _layer_keys(table["properties"])
    top["properties"] |= {
        "platform": {
            "description": "Settings for the platforms whose tags match a pattern.",
            "type": "object",
            "additionalProperties": {"$ref": "#"},
        },
        "project": {
            "description": "As the only key: the folder to hand over to.",
            "type": "string",
        },
    }
    named = {"title": "packager settings", "description": "A project's or a variant's settings."}
    return {"$schema": _ForToml.schema_dialect} | top | named | {"$defs": tables}


def _layer_keys(properties: dict[str, Any]) -> dict[str, Any]:
    keys = {}
    for name, field in properties.items():
        shown = {k: v for k, v in field.items() if k != "default" or v not in (None, [], {})}
        keys[name] = _or_lone_value(shown)
        if field.get("type") == "array":
            keys[f"extend-{name}"] = keys[name] | {"description": f"Appends to `{name}`."}
    return keys


def _or_lone_value(field: dict[str, Any]) -> dict[str, Any]:
    if field.get("type") == "object" and isinstance(field.get("additionalProperties"), dict):
        return field | {"additionalProperties": _or_lone_value(field["additionalProperties"])}
    if field.get("type") != "array" or field["items"].get("type") == "array":
        return field
    notes = {key: value for key, value in field.items() if key in {"description", "default"}}
    return notes | {"anyOf": [{"type": "array", "items": field["items"]}, field["items"]]}
