"""Read an approver's `NAME=VALUE` edits of a call's arguments."""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any

from synapse.errors import RequestError


def read_edits(assignments: Sequence[str], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that some assignments name, with their new values. `claim.amount=5` sets a field."""
    edited, names = copy.deepcopy(dict(arguments)), []
    for assignment in assignments:
        target, equals, text = assignment.partition("=")
        if not equals:
            raise RequestError(f"An edit is NAME=VALUE, not {assignment[:100]!r}.")
        target, holder = target.strip(), edited
        path = [target] if target in edited else target.split(".")
        for name in path[:-1]:
            holder = holder.get(name) if isinstance(holder, dict) else None  # type: ignore[assignment]
        if not isinstance(holder, dict) or path[-1] not in holder:
            raise RequestError(
                f"There is no argument {target[:100]}. It has: {', '.join(arguments) or 'none'}."
            )
        holder[path[-1]] = _value(target, text, holder[path[-1]])
        names.append(path[0])
    return {name: edited[name] for name in names}


def _value(target: str, text: str, present: Any) -> Any:
    """Keep text as text, and read any other value as JSON."""
    if isinstance(present, str):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        if present is None:
            return text
        raise RequestError(
            f"{target} must be JSON of the same type as {json.dumps(present)[:100]}, not {text[:100]!r}."
        ) from None
