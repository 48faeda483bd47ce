"""Derives a tool's description, schema and argument checks from its function."""

from __future__ import annotations

import contextlib
import inspect
import json
import types
import typing
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from synapse.core.patterns import has_patterns, schema_errors
from synapse.core.result_keys import promised_keys, with_promised_keys
from synapse.errors import BadArguments, ConfigError


class Signature:
    """The parameters and return type of a tool's Python function."""

    #: Whether `check` may match another's regular expressions, and so belongs off the event loop.
    has_patterns = False

    def __init__(self, function: Callable[..., Any], name: str, doc: str | None) -> None:
        self._function = function
        self._name = name
        self._doc = doc or inspect.getdoc(function) or name.replace("_", " ")
        try:
            whole = inspect.signature(function, eval_str=True)
        except NameError as error:
            raise ConfigError(f"Tool {name}: {error}. Import its annotations at module level.") from None
        self._returns = whole.return_annotation
        #: The parameter that takes the run's `Context`, if any.
        self.context_parameter = next((n for n, p in whole.parameters.items() if _is_context(p)), None)
        self._parameters = {
            name: parameter
            for name, parameter in whole.parameters.items()
            if name != self.context_parameter
            and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        }

    @property
    def names(self) -> list[str]:
        """The parameters, in order."""
        return list(self._parameters)

    @cached_property
    def description(self) -> str:
        """The docstring, followed by the result's keys if the return annotation has any."""
        shape = _shape(self._returns)
        return f"{self._doc}\nReturns {shape}" if "{" in shape else self._doc

    @cached_property
    def _adapter(self) -> Any:
        from pydantic import ConfigDict, PydanticUserError, TypeAdapter
        from typing_extensions import TypedDict

        fields = {}
        for name, parameter in self._parameters.items():
            kind: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
            fields[name] = kind if parameter.default is parameter.empty else typing.NotRequired[kind]
        arguments = TypedDict("Arguments", fields)  # type: ignore[misc]
        arguments.__pydantic_config__ = ConfigDict(extra="forbid", coerce_numbers_to_str=True)  # type: ignore[attr-defined]
        try:
            return TypeAdapter(arguments)
        except PydanticUserError as error:
            raise ConfigError(f"Tool {self._name}: {error.message.splitlines()[0]}") from None

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = self._adapter.json_schema()
        for part in (schema, *schema.get("$defs", {}).values()):
            part.pop("title", None)
            for item in part.get("properties", {}).values():
                item.pop("title", None)
        for name, default in self.defaults.items():
            if isinstance(default, str | int | float | bool):
                schema["properties"][name]["default"] = default
        return schema

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The default of each optional parameter."""
        return {name: p.default for name, p in self._parameters.items() if p.default is not p.empty}

    def check(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Validate arguments and fill in defaults, or raise `BadArguments`."""
        from pydantic import ValidationError

        # Models send null for what they mean to leave out.
        given = {k: v for k, v in arguments.items() if v is not None or k not in self.defaults}
        try:
            return {**self.defaults, **self._adapter.validate_python(given)}
        except ValidationError as error:
            texts = {f["loc"][0] for f in error.errors() if f["type"] in ("list_type", "dict_type")}
            if (meant := {k: decoded(v) if k in texts else v for k, v in given.items()}) != given:
                return self.check(meant)
            faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5]]
            raise self._refusal(faults) from None

    def complete(self, value: Any) -> Any:
        """Return a result, as JSON data, with every key that the description promises."""
        return with_promised_keys(value, self._returns)

    @cached_property
    def reports_changes(self) -> bool:
        """Whether the result has `changed`, which is false after a call that turned out to change nothing."""
        return "changed" in promised_keys(self._returns)

    def _refusal(self, faults: list[str]) -> BadArguments:
        return BadArguments(
            f"Bad arguments for {self._name}({', '.join(self.names)}): {'; '.join(faults)[:1000]}."
        )


class GivenSchema(Signature):
    """The signature of a tool whose server publishes a JSON Schema."""

    def __init__(
        self, function: Callable[..., Any], name: str, doc: str | None, schema: Mapping[str, Any]
    ) -> None:
        super().__init__(function, name, doc)
        self.schema = {"type": "object", "properties": {}, **schema}
        self.defaults = {}
        self.has_patterns = has_patterns(self.schema)

    @property
    def names(self) -> list[str]:
        return list(self.schema["properties"])

    @cached_property
    def _validator(self) -> Any:
        import jsonschema
        from referencing import Registry

        # An empty registry, or a `$ref` in a server's schema would be fetched.
        return jsonschema.validators.validator_for(self.schema)(self.schema, registry=Registry())

    def check(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        required = self.schema.get("required", ())
        given = {k: v for k, v in arguments.items() if v is not None or k in required}
        for name, wanted in self.schema["properties"].items():
            if name in given and isinstance(wanted, dict) and wanted.get("type") in ("array", "object"):
                given[name] = decoded(given[name])
        if faults := [f"{e.json_path}: {e.message}" for e in schema_errors(self._validator, given)]:
            raise self._refusal(faults[:5])
        return given


def decoded(value: Any) -> Any:
    """Decode a list or object that a model sent as JSON text. Return any other value unchanged."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _is_context(parameter: inspect.Parameter) -> bool:
    from synapse.core.context import Context

    return parameter.annotation is Context


def _shape(kind: Any, depth: int = 0) -> str:
    """Describe a return annotation briefly, as in `[{pid: int, name: str}]`."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return "|".join(_shape(part, depth) for part in parts)
    if origin is typing.Literal:
        return "|".join(map(repr, parts))
    if origin in (list, tuple, set) and parts:
        return f"[{_shape(parts[0], depth)}]"
    has_fields = any(hasattr(kind, mark) for mark in ("__total__", "__dataclass_fields__", "model_fields"))
    if has_fields and depth < 3:
        hints = typing.get_type_hints(kind)
        names = getattr(kind, "model_fields", hints)
        return "{" + ", ".join(f"{name}: {_shape(hints[name], depth + 1)}" for name in names) + "}"
    return "None" if kind is types.NoneType else getattr(origin or kind, "__name__", "Any")
