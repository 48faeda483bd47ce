"""Model usage, and the limits on it."""

from __future__ import annotations

from dataclasses import dataclass

from synapse.errors import LimitReached


@dataclass(frozen=True)
class Usage:
    """The tokens and cost of one model call. `input_tokens` includes the cached ones."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float = 0.0


@dataclass
class Budget:
    """Limits the model calls of a run, or of a part of one, and counts what they cost."""

    max_calls: int
    max_cost_usd: float | None = None
    #: The budget that this is a part of. Spending counts there too, and its cost limit applies.
    parent: Budget | None = None
    #: Whether calls also count towards the parent's `max_calls`.
    shares_calls: bool = False
    #: The setting to name when `max_calls` is reached.
    setting: str = "SYNAPSE_MAX_ITERATIONS"
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    #: Calls that have begun, so that parallel children cannot overshoot together.
    started: int = 0

    def reserve(self) -> None:
        """Count the start of a model call, or raise `LimitReached`."""
        if self.started >= self.max_calls:
            calls = "1 model call" if self.max_calls == 1 else f"{self.max_calls:,} model calls"
            raise LimitReached(f"Stopped after {calls}. Raise {self.setting}.")
        self._check_cost()
        if self.parent and self.shares_calls:
            self.parent.reserve()
        self.started += 1

    def spend(self, usage: Usage) -> None:
        """Count a finished model call."""
        self.model_calls += 1
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens
        self.cost_usd += usage.cost_usd
        if self.parent:
            self.parent.spend(usage)

    def _check_cost(self) -> None:
        if self.max_cost_usd is not None and self.cost_usd and self.cost_usd >= self.max_cost_usd:
            raise LimitReached(f"Stopped after spending ${self.cost_usd:.4f}. Raise SYNAPSE_MAX_COST_USD.")
        if self.parent:
            self.parent._check_cost()
