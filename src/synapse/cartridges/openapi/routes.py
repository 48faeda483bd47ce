"""Find an operation by its method and path, and map flat fields to its parameters and body."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, unquote

from synapse.cartridges.openapi.operations import Operation, operations
from synapse.cartridges.openapi.schemas import listed, merged, resolve
from synapse.errors import BadArguments, ConfigError


@dataclass(frozen=True)
class ApiRoute:
    """An operation, with the values that its route gave, as in `/tickets/7?full=true`.

    Call it with `api.call(route.operation, route.arguments(fields))`.
    """

    operation: Operation
    given: Mapping[str, Any]

    @classmethod
    def find(cls, spec: Mapping[str, Any], route: str, method: str | None = None) -> ApiRoute:
        """Find a route's operation, or raise `ConfigError`. With no method, take POST, GET or the only one."""
        path, _, query = route.strip().partition("?")
        known = operations(spec)
        found = [(each, values) for each in known if (values := _match(each.path, path)) is not None]
        if not found:
            raise ConfigError(f"The spec has no path {path}.{_suggestion(path, {o.path for o in known})}")
        # A literal path wins over a template, as the standard says.
        fewest = min(len(values) for _, values in found)
        by_method = {each.method: (each, values) for each, values in found[::-1] if len(values) == fewest}
        only = list(by_method) if len(by_method) == 1 else []
        for wanted in [method.strip().upper()] if method else ["POST", "GET", *only]:
            if wanted in by_method:
                operation, values = by_method[wanted]
                in_query = parse_qs(query, keep_blank_values=True)
                values |= {name: items if items[1:] else items[0] for name, items in in_query.items()}
                if extra := in_query.keys() - {parameter.name for parameter in operation.parameters}:
                    raise ConfigError(f"{wanted} {operation.path} has no query parameter {min(extra)}.")
                return cls(operation, values)
        raise ConfigError(f"{path} takes {' or '.join(sorted(by_method))}. Give one of them as its method.")

    def field_errors(self, names: Collection[str], supplied: Collection[str] = ()) -> list[str]:
        """Describe each unknown field, and each required one that is missing.

        `supplied` is `ApiClient.supplied`. A body that lists properties takes no others, unless its schema says so.
        """
        operation = self.operation
        where = f"{operation.method} {operation.path}"
        properties, required, takes_any = self._body_fields()
        parameters = operation.parameters
        known = {*properties, *(name for each in parameters for name in (each.name, each.argument))}
        errors = [
            f"{where} has no field {name}.{_suggestion(name, known)}"
            for name in names
            if name not in known and not takes_any
        ]
        present = {*names, *self.given}
        missing = [
            each.name
            for each in parameters
            if each.required
            and not {each.name, each.argument} & present
            and each.name.lower() not in supplied
        ]
        if operation.body and (operation.body.required or properties & present):
            missing += [name for name in required if name not in present]
        return errors + [f"{where} needs the field {name}." for name in dict.fromkeys(missing)]

    def arguments(self, fields: Any, supplied: Collection[str] = ()) -> dict[str, Any]:
        """Map fields to the operation's arguments, or raise `BadArguments`. Any non-object is the whole body."""
        operation = self.operation
        flat = fields if isinstance(fields, Mapping) else {}
        whole_body = flat is not fields and fields is not None
        if errors := self.field_errors(flat, supplied):
            raise BadArguments(" ".join(errors))
        values, properties = {**self.given, **flat}, self._body_fields()[0]
        arguments, used = {}, set()
        for parameter in operation.parameters:
            if name := next((key for key in (parameter.name, parameter.argument) if key in values), None):
                arguments[parameter.argument] = values[name]
                used.add(name)
        if whole_body and not operation.body:
            raise BadArguments(f"{operation.method} {operation.path} takes no body, so give it named fields.")
        body = {name: value for name, value in flat.items() if name not in used or name in properties}
        if whole_body:
            arguments["body"] = fields
        elif operation.body and (body or operation.body.required):
            arguments["body"] = body
        return arguments

    def _body_fields(self) -> tuple[set[str], list[str], bool]:
        """Return the body's property names, the required ones, and whether it takes any other."""
        spec, body = self.operation.spec, self.operation.body
        if body is None:
            return set(), [], False
        schema = merged(spec, body.schema)
        variants = [merged(spec, each) for each in listed(schema.get("oneOf") or schema.get("anyOf"))]
        names = {name for each in (schema, *variants) for name in each["properties"]}
        required = [
            name
            for name in schema["required"]
            if not resolve(spec, schema["properties"].get(name)).get("readOnly")
        ]
        is_open = any(each.get("additionalProperties", False) is not False for each in (schema, *variants))
        return names, required, is_open or not names


def _match(template: str, path: str) -> dict[str, Any] | None:
    """Return the values that a path gives a template's parameters, or None if it does not fit."""
    parts = re.split(r"\{([^{}]+)\}", template.strip("/"))
    match = re.fullmatch("([^/]+)".join(map(re.escape, parts[::2])), path.strip("/"))
    if match is None:
        return None
    values = {
        name: text for name, text in zip(parts[1::2], match.groups(), strict=True) if text != f"{{{name}}}"
    }
    return (
        None if any("{" in text for text in values.values()) else {k: unquote(v) for k, v in values.items()}
    )


def _suggestion(name: str, known: Iterable[str]) -> str:
    near = difflib.get_close_matches(name, sorted(known), 1)
    return f" Did you mean {near[0]}?" if near else ""
