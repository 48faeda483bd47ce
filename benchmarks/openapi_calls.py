"""Call sampled operations of OpenAPI specs, and check each request with openapi-core.

    uv run --with openapi-core python benchmarks/openapi_calls.py SPEC...

Arguments are made up from the spec's own schemas, and the requests go to a loopback server. A request counts as
right if openapi-core reads from it the very values that were given. Made-up values that break a schema's finer
rules say nothing about serialisation, so such a sample is counted apart.
"""

import asyncio
import json
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from jsonschema_path import SchemaPath
from openapi_core import V30RequestUnmarshaller, V31RequestUnmarshaller
from openapi_core.testing import MockRequest
from werkzeug.datastructures import ImmutableMultiDict

sys.path.insert(0, str(Path(__file__).parents[1]))

from synapse.cartridges.openapi.client import ApiClient
from synapse.cartridges.openapi.operations import operations
from synapse.cartridges.openapi.schemas import merged
from synapse.cartridges.openapi.spec import read_spec
from tests.fakes.sites import Site

SAMPLES = 60
FORMATS = {
    "date": "2026-01-02",
    "date-time": "2026-01-02T03:04:05+00:00",
    "email": "a+b@example.com",
    "uri": "https://example.com/a?b=c&d",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
}


def made_up(spec, node, depth=0, plain=False):
    """Make a value for a schema, or None where it cannot be guessed. Free text holds reserved characters."""
    schema = merged(spec, node)
    if depth > 5:
        return None
    if "const" in schema or schema.get("enum"):
        return schema.get("const", (schema.get("enum") or [None])[0])
    if (choices := schema.get("oneOf") or schema.get("anyOf")) and not schema["properties"]:
        return made_up(spec, choices[0], depth + 1, plain)
    kind = schema.get("type") or ("object" if schema["properties"] else "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        fields = {
            name: made_up(spec, inner, depth + 1)
            for name, inner in schema["properties"].items()
            if (name in schema["required"] or depth == 0) and not merged(spec, inner).get("readOnly")
        }
        found = {name: value for name, value in fields.items() if value is not None}
        return (
            found if schema["properties"] or schema.get("additionalProperties") is False else {"k": "a b&c"}
        )
    if kind == "array":
        item = made_up(spec, schema.get("items"), depth + 1, plain)
        return None if item is None else [item] * (1 if schema.get("uniqueItems") else 2)
    if kind in ("integer", "number"):
        return min(schema.get("maximum", 2**31), schema.get("minimum", 0) + 1)
    if kind == "boolean":
        return True
    if pattern := schema.get("pattern"):
        from hypothesis import find, settings, strategies

        quick = settings(database=None, phases=["generate"])
        texts = strategies.from_regex(pattern, fullmatch=True)
        return find(
            texts, lambda text: text.isascii() and text.isprintable(), settings=quick, random=random.Random(1)
        )
    text = "a-b" if plain else "a b&c=d+é%"
    return FORMATS.get(
        schema.get("format"), text[: schema.get("maxLength")].ljust(schema.get("minLength", 0), "x")
    )


def same(given, read):
    """Compare a given value with a parsed one, which may have defaults added and dates or bytes converted."""
    if isinstance(given, dict):
        return isinstance(read, dict) and all(same(item, read.get(key)) for key, item in given.items())
    if isinstance(given, list):
        return isinstance(read, list) and len(given) == len(read) and all(map(same, given, read))
    if isinstance(read, bytes):
        return given == read.decode()
    return given == read or given == (read.isoformat() if hasattr(read, "isoformat") else str(read))


def judge(validator, operation, arguments, request):
    result = validator.unmarshal(
        MockRequest(
            "http://host",
            request.method.lower(),
            unquote(request.path),
            args=ImmutableMultiDict(parse_qsl(request.query_text, keep_blank_values=True)),
            headers=request.headers,
            data=request.body or None,
            content_type=request.headers.get("content-type", "application/json"),
        )
    )
    if result.errors:
        return "refused", f"{result.errors[0]}: {result.errors[0].__cause__}"
    for parameter in operation.parameters:
        read = getattr(result.parameters, parameter.location).get(parameter.name)
        if parameter.argument in arguments and not same(arguments[parameter.argument], read):
            return "misread", f"{parameter.name}: {arguments[parameter.argument]!r} was read as {read!r}"
    if "body" in arguments and not same(arguments["body"], result.body):
        return "misread", f"{arguments['body']!r} was read as {result.body!r}"
    return "right", ""


def fits(spec, operation, arguments):
    """Tell whether the made-up arguments satisfy the spec's schemas before they are serialised."""
    from openapi_schema_validator import OAS30Validator, OAS31Validator

    kind = OAS31Validator if spec["openapi"].startswith("3.1") else OAS30Validator
    schemas = {each.argument: each.schema for each in operation.parameters}
    schemas |= {"body": operation.body.schema} if operation.body else {}
    required = [each.argument for each in operation.parameters if each.required]
    whole = {"properties": schemas, "required": required, "components": spec.get("components", {})}
    return kind(whole, format_checker=kind.FORMAT_CHECKER).is_valid(arguments)


async def measure(file, site):
    started = time.process_time()
    spec = read_spec(file)
    found = operations(spec)
    seconds = time.process_time() - started
    for operation in found:
        json.dumps(operation.input_schema())
    sampled = random.Random(1).sample(found, min(SAMPLES, len(found)))
    # The validator refuses any format that it does not know, such as `phone-number`.
    own = set(re.findall(r'"format": "([^"]+)"', json.dumps(spec))) - {*FORMATS, "binary", "byte"}
    formats = dict.fromkeys(own, lambda value: value)
    counts, api = Counter(), ApiClient(file.name, site.url)
    for operation in sampled:
        arguments = {
            each.argument: value
            for each in operation.parameters
            if (value := made_up(spec, each.schema, plain=each.location == "header")) is not None
        }
        if operation.body and (body := made_up(spec, operation.body.schema)) is not None:
            arguments["body"] = body
        if not fits(spec, operation, arguments):
            counts["no valid sample"] += 1
            continue
        await api.call(operation, arguments)
        # The validator sees this operation alone, at the loopback server and with no credentials.
        declared = {k: v for k, v in operation.declared.items() if k not in ("servers", "security")}
        item = {operation.method.lower(): declared, "parameters": operation.path_item.get("parameters", [])}
        one = {
            **spec,
            "servers": [{"url": "http://host"}],
            "security": [],
            "paths": {re.split("[#?]", operation.path)[0]: item},
        }
        kind = V31RequestUnmarshaller if spec["openapi"].startswith("3.1") else V30RequestUnmarshaller
        verdict, why = judge(
            kind(SchemaPath.from_dict(one), extra_format_unmarshallers=formats),
            operation,
            arguments,
            site.requests[-1],
        )
        counts[verdict] += 1
        if why:
            print(f"  {verdict}: {operation.method} {operation.path}: {why[:400]}")
    await api.close()
    print(
        f"{file.name}: {file.stat().st_size / 1e6:.1f} MB, {len(found)} operations, {seconds:.2f} s, {dict(counts)}"
    )


if __name__ == "__main__":
    with Site(otherwise={"ok": True}) as site:
        for name in sys.argv[1:]:
            asyncio.run(measure(Path(name), site))
