"""A finding of `synapse doctor`. A package reports its own from `doctor.py`: `async def check(settings)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """The result of one check. `detail` says what was found and, for a problem, what to do."""

    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
