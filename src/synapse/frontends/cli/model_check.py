"""`synapse doctor --model`: asks the real model three small requests, with a store that is then deleted."""

from __future__ import annotations

import secrets
import tempfile
from collections.abc import Sequence

from synapse.app import Synapse
from synapse.core import Cartridge
from synapse.core.events import Note, Result
from synapse.core.health import Check
from synapse.models.settings import ModelSettings
from synapse.settings import Settings

_REQUEST = "how many bolts are in stock?"
_FOLLOW_UP = "what was that number again?"
_MAX_CALLS = 6


async def check_model(settings: Settings) -> list[Check]:
    """Try a tool call, the reuse of a function and a second turn, and report what they cost."""
    stock = [_unguessable()]
    warehouse = Cartridge("warehouse")

    @warehouse.tool(effect="read")
    def stock_level(item: str) -> int:
        """How many of an item are in stock."""
        return stock[-1]

    results: list[Result] = []
    notes: list[str] = []

    async def ask(request: str, session: str | None = None) -> Result:
        async for event in synapse.stream(request, session=session):
            if isinstance(event, Note):
                notes.append(event.text)
            elif isinstance(event, Result):
                results.append(event)
        return results[-1]

    with tempfile.TemporaryDirectory(prefix="synapse-doctor-") as folder:
        async with Synapse([warehouse], builtins=False, settings=_isolated(settings, folder)) as synapse:
            first = await ask(_REQUEST)
            # A small model is led through steps that make no native call, so the mode changes nothing for it.
            is_small = first.status != "error" and (await synapse.models.get()).is_small
            is_proxied = synapse.settings.section(ModelSettings).mode == "proxy"
            checks = [_tool_call(first, stock[0], proxy_may_help=not (is_small or is_proxied))]
            if checks[0].status == "ok":
                checks.append(_second_turn(await ask(_FOLLOW_UP, first.session_id), stock[0]))
                stock.append(_unguessable())
                checks.append(_function(await ask(_REQUEST), stock[-1]))
            is_free = synapse.models.targets.resolve().provider.self_hosted
    remarks = [Check("model: note", "warn", note) for note in dict.fromkeys(notes)]
    return [*checks, *remarks, _cost(results, is_free)]


def _unguessable() -> int:
    # Three digits, so that no thousands separator can be written into it.
    return 101 + secrets.randbelow(899)


def _isolated(settings: Settings, folder: str) -> Settings:
    """Keep the model's settings only, so that nothing of the user's is sent or changed."""
    names = [name for _, declared in ModelSettings.declared() for name in declared.names]
    variables = {name: value for name in names if (value := settings.get(name))}
    if model := settings.section(ModelSettings).model:
        path = settings.cwd / model
        variables["LLM_MODEL"] = str(path) if path.exists() else model
    own = {"SYNAPSE_HOME": folder, "SYNAPSE_EMBEDDER": "none", "SYNAPSE_MAX_ITERATIONS": str(_MAX_CALLS)}
    own["SYNAPSE_GENERATE_HINTS"] = "false"  # Hints for a function that is thrown away would waste a call.
    return Settings(environ=variables | own, cwd=folder)


def _said(result: Result) -> str:
    if result.status == "incomplete" and result.model_calls >= _MAX_CALLS:
        return f"It gave no answer in {result.model_calls} model calls."
    return result.error or f'It answered "{" ".join(result.answer.split())[:100]}".'


def _tool_call(result: Result, expected: int, *, proxy_may_help: bool) -> Check:
    if result.status == "done" and str(expected) in result.answer:
        return Check("model: tool call", "ok", "It called a tool and answered from the result.")
    if result.status == "error":
        return Check("model: tool call", "fail", _said(result))
    remedy = "Choose a stronger LLM_MODEL" + (", or try SYNAPSE_MODE=proxy" if proxy_may_help else "")
    return Check(
        "model: tool call", "fail", f"It did not report the tool's result. {_said(result)} {remedy}."
    )


def _second_turn(result: Result, expected: int) -> Check:
    if result.status == "done" and str(expected) in result.answer:
        return Check("model: second turn", "ok", "It answered a follow-up from the conversation.")
    remedy = "" if result.status == "error" else " Choose a stronger LLM_MODEL."
    return Check("model: second turn", "fail", f"A follow-up failed. {_said(result)}{remedy}")


def _function(result: Result, expected: int) -> Check:
    if result.status != "done" or str(expected) not in result.answer:
        return Check("model: function", "fail", f"A repeat missed the new value. {_said(result)}")
    if result.model_calls:
        return Check(
            "model: function",
            "warn",
            "It kept no function at the first request, so repeats cost model calls. A stronger LLM_MODEL may.",
        )
    return Check("model: function", "ok", f"It wrote {result.function}, which answered a repeat by itself.")


def _cost(results: Sequence[Result], is_free: bool) -> Check:
    calls, cost = sum(each.model_calls for each in results), sum(each.cost_usd for each in results)
    used = (
        f"Model calls: {calls}. Tokens: {sum(each.input_tokens for each in results):,} in, "
        f"{sum(each.output_tokens for each in results):,} out. "
        f"Time: {sum(each.elapsed_ms for each in results) / 1000:.1f} s."
    )
    if calls and not (cost or is_free):
        return Check(
            "model: cost", "warn", f"{used} Its price is unknown, so SYNAPSE_MAX_COST_USD cannot limit it."
        )
    return Check("model: cost", "ok", f"{used} Cost: ${cost:.4f}.")
