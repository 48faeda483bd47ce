"""An instance's history: each finished transition, with what it changed in memory."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from synapse.synth.errors import OutputError
from synapse.synth.memory import as_json

MAX_MEMORY_BYTES = 16_000_000


@dataclass(frozen=True)
class Checkpoint:
    """An instance just after a transition. Its first checkpoint has no `trigger`."""

    version: int
    trigger: str | None
    state: str
    memory: dict[str, Any]
    #: The keys that the transition set or removed.
    changed: list[str]
    run_id: str | None
    at: float


class MemoryEncoder:
    """Turns each version of a memory into JSON, together with its difference from the version before."""

    def __init__(self, start: Mapping[str, Any] | None = None) -> None:
        self._members = _members(start or {})

    def encode(self, memory: Mapping[str, Any]) -> dict[str, str | None]:
        """Return the `memory`, `changes` and `removed` columns, or raise `OutputError` if memory is too large."""
        before, members = self._members, _members(memory)
        if len(whole := _joined(members.values())) > MAX_MEMORY_BYTES:
            raise OutputError(
                f"Memory is larger than a stored instance's limit of {MAX_MEMORY_BYTES:,} bytes."
            )
        self._members = members
        changes = _joined(text for key, text in members.items() if before.get(key) != text)
        removed = [str(key) for key in before if key not in members]
        return {"memory": whole, "changes": changes, "removed": json.dumps(removed) if removed else None}


def _members(memory: Mapping[str, Any]) -> dict[str, str]:
    return {key: as_json({key: value})[1:-1] for key, value in memory.items()}


def _joined(members: Iterable[str]) -> str:
    return f"{{{', '.join(filter(None, members))}}}"


def decode(text: str) -> Any:
    """Read stored JSON. NaN and the infinities become null."""
    return json.loads(text, parse_constant=lambda _name: None)


def replay(rows: Iterable[Any]) -> Iterator[Checkpoint]:
    """Rebuild the checkpoints from an instance's history rows, oldest first. They share unchanged values."""
    memory: dict[str, Any] = {}
    for row in rows:
        changes, removed = decode(row.changes), decode(row.removed or "[]")
        memory = {key: value for key, value in (memory | changes).items() if key not in removed}
        yield Checkpoint(
            row.version, row.trigger, row.state, memory, [*changes, *removed], row.run_id, row.at
        )
