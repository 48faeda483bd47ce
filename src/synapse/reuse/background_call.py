"""Makes a model call after a run has ended, and records its cost."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from synapse.core import Context
from synapse.core.checkpoints import NoCheckpointer
from synapse.core.usage import Budget
from synapse.store import Database
from synapse.store.tables.functions import distillations


async def complete_after_run(
    db: Database, context: Context, prompt: str, schema: Mapping[str, Any] | None = None
) -> str:
    """Return the model's reply. The call is outside the run's trace and steps, but within its cost limit."""
    spent = context.budget.cost_usd
    budget = Budget(1, context.budget.max_cost_usd, cost_usd=spent)
    detached = replace(context, emit=lambda _: None, steps=NoCheckpointer(), budget=budget)
    try:
        return await detached.complete(prompt, schema)
    finally:
        if budget.model_calls:
            call = {"at": time.time(), "owner": context.caller.id, "cost_usd": budget.cost_usd - spent}
            await db.write(lambda connection: connection.execute(distillations.insert(), call))
