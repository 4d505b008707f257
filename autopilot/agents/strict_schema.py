"""A JSON Schema in the strict form that OpenAI's structured output demands."""

from typing import Any

from autopilot.agents.json_extract import Json

_KEPT = ("type", "enum", "const", "description")  # bounds are left to our own validation


class _NoStrictForm(Exception):
    pass


def strict_schema(schema: Json) -> Json | None:
    """None if there is no such form: the schema allows any value, or any key, somewhere."""
    try:
        return _strict(schema) if schema.get("type") == "object" else None
    except _NoStrictForm:
        return None


def _strict(schema: Any) -> Json:
    if not isinstance(schema, dict):
        raise _NoStrictForm
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}  # nothing may stand beside it
    strict = {key: schema[key] for key in _KEPT if key in schema}
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        strict["anyOf"] = [_strict(choice) for choice in choices]
    elif "type" not in schema:
        raise _NoStrictForm
    if schema.get("type") == "array":
        strict["items"] = _strict(schema.get("items"))
    if schema.get("type") == "object":
        properties = _each(schema.get("properties", {}))
        if not properties:
            raise _NoStrictForm
        strict |= {
            "properties": properties,
            "required": [*properties],
            "additionalProperties": False,
        }
    if "$defs" in schema:
        strict["$defs"] = _each(schema["$defs"])
    return strict


def _each(schemas: Json) -> Json:
    return {name: _strict(schema) for name, schema in schemas.items()}
