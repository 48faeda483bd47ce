"""Match regular expressions that come from a model, a definition or a server, under limits.

Python's `re` cannot be stopped while it backtracks, and blocks every other thread meanwhile. `regex` has a time-out.
"""

from __future__ import annotations

import functools
import math
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

from synapse.errors import BadArguments

#: For all the patterns in one check of a value against a schema.
MAX_SCHEMA_SECONDS = 1.0
#: `regex` unrolls counted repeats as it compiles, so `(a{9999}){9999}` would take gigabytes.
_MAX_UNROLLED = 200_000


@functools.lru_cache(maxsize=512)
def compile_pattern(pattern: str, *, ignore_case: bool = False) -> Any:
    """Compile a pattern whose `search` takes a `timeout`, or raise `BadArguments`."""
    import regex

    counts = [(bool(group), int(n) or 1) for group, n in re.findall(r"((?<!\\)\))?\{0*(\d{1,12})", pattern)]
    of_groups = math.prod(n for group, n in counts if group)
    if of_groups * max((n for group, n in counts if not group), default=1) > _MAX_UNROLLED:
        raise BadArguments(f"{pattern[:200]!r} repeats too many times. Simplify it.")
    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError) as error:
        raise BadArguments(f"{pattern[:200]!r} is not a regular expression: {error}.") from None


def has_patterns(schema: Mapping[str, Any]) -> bool:
    """Return whether a JSON Schema may match patterns, and so is better checked off the event loop."""
    return "'pattern" in repr(schema)


def schema_errors(validator: Any, value: Any) -> Any:
    """Iterate over a `jsonschema` validator's errors, or raise `BadArguments` when its patterns take too long."""
    if not has_patterns(validator.schema):
        return validator.iter_errors(value)
    from jsonschema import ValidationError, validators
    from referencing import Registry

    remaining = MAX_SCHEMA_SECONDS

    def matches(pattern: str, text: str) -> bool:
        nonlocal remaining
        started = time.thread_time()
        try:
            return bool(compile_pattern(pattern).search(text, timeout=max(remaining, 1e-6)))
        except TimeoutError:
            raise BadArguments(f"The schema's pattern {pattern[:200]!r} takes too long to match.") from None
        finally:
            remaining -= time.thread_time() - started

    def pattern(checker: Any, wanted: str, instance: Any, _: Any) -> Iterator[Any]:
        if isinstance(instance, str) and not matches(wanted, instance):
            yield ValidationError(f"{instance!r} does not match {wanted!r}")

    def pattern_properties(checker: Any, schemas: Any, instance: Any, _: Any) -> Iterator[Any]:
        for key in instance if isinstance(instance, dict) else ():
            for wanted, schema in schemas.items():
                if matches(wanted, key):
                    yield from checker.descend(instance[key], schema, path=key, schema_path=wanted)

    def other_properties(keyword: str) -> Any:
        """Wrap a keyword that consults `patternProperties`, so that it sees plain names in their place."""

        def check(checker: Any, allowed: Any, instance: Any, schema: Any) -> Any:
            if isinstance(instance, dict) and "patternProperties" in schema:
                schema = dict(schema)
                wanted = schema.pop("patternProperties")
                covered = {key: True for key in instance if any(matches(each, key) for each in wanted)}
                schema["properties"] = {**covered, **schema.get("properties", {})}
            return validator.VALIDATORS[keyword](checker, allowed, instance, schema)

        return check

    keywords = {"pattern": pattern, "patternProperties": pattern_properties}
    for keyword in {"additionalProperties", "unevaluatedProperties"} & validator.VALIDATORS.keys():
        keywords[keyword] = other_properties(keyword)
    # With `$schema`, a reference to the root would switch back to the stock validator.
    schema = {key: item for key, item in validator.schema.items() if key != "$schema"}
    limited = validators.extend(type(validator), keywords)  # type: ignore[no-untyped-call]
    return limited(schema, registry=Registry()).iter_errors(value)
