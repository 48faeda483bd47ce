"""The JSON Schemas of inputs and outputs."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from synapse.core import patterns
from synapse.errors import BadArguments
from synapse.synth.errors import OutputError

_MAX_FAULTS = 5
_MAX_FAULT_CHARS = 300
_TYPE_NAMES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def type_name(value: Any) -> str:
    """Return the JSON Schema type of a value, or its class's name if it has none."""
    return "null" if value is None else _TYPE_NAMES.get(type(value), type(value).__name__)


def declared_types(schema: Mapping[str, Any]) -> set[str]:
    """Return the types that a schema allows, by its `type` or `enum`. The set is empty if it does not say."""
    declared, choices = schema.get("type"), schema.get("enum")
    if isinstance(declared, str | list):
        return set(map(str, [declared] if isinstance(declared, str) else declared))
    return set(map(type_name, choices)) if isinstance(choices, list) else set()


class Schema(dict[str, Any]):
    """A JSON Schema that can check a value."""

    @cached_property
    def _validator(self) -> Any:
        import jsonschema
        from referencing import Registry

        kind = jsonschema.validators.validator_for(self)
        if isinstance(self.get("items"), list):  # Only the older drafts have this form of tuple.
            kind = jsonschema.Draft7Validator
        # An empty registry, or a `$ref` would be fetched.
        return kind(dict(self), registry=Registry())

    @cached_property
    def has_patterns(self) -> bool:
        """Whether a check may match regular expressions, and so belongs off the event loop."""
        return patterns.has_patterns(self)

    def defect(self) -> str | None:
        """Return why this is not a valid schema, or None if it is valid."""
        import jsonschema

        try:
            self._validator.check_schema(dict(self))
        except jsonschema.SchemaError as error:
            where = error.json_path.replace("$", "schema", 1)
            if where.endswith(".type") and isinstance(error.instance, str):
                types = ", ".join((*_TYPE_NAMES.values(), "null"))
                return f"{where}: {error.instance[:60]!r} is not a type. Use one of: {types}."
            return f"{where}: {_short(error.message)}"
        return _unquoted(self)

    def faults(self, value: Any) -> list[str]:
        """Return the first few ways in which a value breaks the schema."""
        if len(self) == 1 and self.get("type") == type_name(value):
            return []
        try:
            found = (
                patterns.schema_errors(self._validator, value)
                if self.has_patterns
                else self._validator.iter_errors(value)
            )
            errors = itertools.islice(found, _MAX_FAULTS)
            return [f"{error.json_path}: {_short(error.message)}" for error in errors]
        except BadArguments as error:
            raise OutputError(str(error)) from None
        except Exception as error:  # A malformed schema can make the validator raise anything.
            raise OutputError(f"The schema is not valid: {self.defect() or _short(str(error))}") from None


def _unquoted(schema: Any) -> str | None:
    """Find a string enum such as `[yes, no]`, whose choices YAML has read as booleans or numbers."""
    if isinstance(schema, list):
        return next(filter(None, map(_unquoted, schema)), None)
    if not isinstance(schema, dict):
        return None
    choices = schema.get("enum") if schema.get("type") == "string" else None
    if isinstance(choices, list) and any(isinstance(choice, int | float) for choice in choices):
        return f"the enum {choices} is of type string, so each choice needs quotes."
    return _unquoted(list(schema.values()))


def _short(message: str) -> str:
    """Cut the middle out of a long message, which quotes the value first and gives the cause last."""
    half = _MAX_FAULT_CHARS // 2
    return message if len(message) <= _MAX_FAULT_CHARS else f"{message[:half]} … {message[-half:]}"
