"""How a call through the gate ended."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Literal

from synapse.core.tools import Effect
from synapse.core.truncation import Truncation

CallStatus = Literal["ok", "denied", "declined", "invalid", "unavailable", "timeout", "failed", "unknown"]


@dataclass(frozen=True)
class ToolResult:
    """A call's result. The gate `denied` it, a person `declined` it, or a crash left its outcome `unknown`."""

    tool: str
    arguments: dict[str, Any]
    status: CallStatus
    #: Plain JSON data, with secrets masked.
    value: Any = None
    error: str = ""
    effect: Effect = "read"
    elapsed_ms: float = 0.0
    #: Set where the value is only part of what there is.
    cut: Truncation | None = None

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def wrote(self) -> bool:
        """Whether something may have changed."""
        return self.effect != "read" and self.status not in ("denied", "declined", "invalid")

    @property
    def text(self) -> str:
        """The value or the error, as a model reads it."""
        if not self.ok:
            return self.error
        if self.cut and isinstance(self.value, dict):
            return json.dumps({"cut": self.cut["note"], **self.value}, ensure_ascii=False)
        text = self.value if isinstance(self.value, str) else json.dumps(self.value, ensure_ascii=False)
        return f"{text}\n[{self.cut['note']}]" if self.cut else text
