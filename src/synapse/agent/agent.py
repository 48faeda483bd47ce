"""`Agent`: solves a request with a model, by the cheapest means that fits it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from synapse.agent import preamble, tool_selection
from synapse.agent.guided import steps as guided
from synapse.agent.loop import AgentLoop
from synapse.agent.model_call import ask_model
from synapse.agent.preamble import Preamble
from synapse.agent.short_call import ShortCall
from synapse.agent.truncation import read_output
from synapse.core import Cartridge, Context
from synapse.core.events import Note
from synapse.core.registry import may_call
from synapse.core.run import HandlerResult
from synapse.functions.types import Version
from synapse.models import ModelRegistry, Route
from synapse.models.messages import Message, Model, Prompt
from synapse.reuse import Functions
from synapse.reuse.learning_context import learning_of
from synapse.reuse.tools import DEFINE, RUN
from synapse.settings import Settings
from synapse.store import Database


class _RouteNotes(set[str]):
    """The notes on routing that a run has already shown."""


class Agent:
    """Works a request out with a model and tools."""

    def __init__(self, settings: Settings, models: ModelRegistry, functions: Functions, db: Database) -> None:
        self.settings = settings
        self.models = models
        self.functions = functions
        self._short_call = ShortCall(functions, db)

    def add_tools(self, core: Cartridge) -> None:
        """Add the tools that belong to the loop itself."""
        for tool in (read_output, tool_selection.find_tools):
            core.tool(effect="read", role="requester", replayable=False)(tool)

    async def model_for(self, context: Context, route: Route | None = None) -> Model:
        """Open the model of a route; by default, of the route that the context's request takes."""
        route = route or self.models.route(context.run.request, context.run.model)
        if route.note and route.note not in context.state[_RouteNotes]:
            context.state[_RouteNotes].add(route.note)
            await context.announce(Note(text=route.note))
        return await self.models.get(route.model, route.provider)

    async def complete(self, context: Context, text: str, schema: Mapping[str, Any] | None = None) -> str:
        """Return a model's reply to one prompt, with no tools."""
        prompt = Prompt([Message("user", context.gate.secrets.mask(text))], schema=schema)
        return (await ask_model(context, await self.model_for(context), prompt, stream=False)).message.text

    async def solve(
        self,
        context: Context,
        history: Sequence[Message] = (),
        *,
        system: str | None = None,
        learn: bool = True,
        route: Route | None = None,
        record: Callable[[Message], None] | None = None,
    ) -> HandlerResult:
        """Answer with a short call or, for a small model, guided steps; else with the full loop.

        `record` is given each new message of the loop.
        """
        model = await self.model_for(context, route)
        near: list[Version] = []

        async def build() -> dict[str, Any]:
            for fault in await context.gate.registry.discover():
                context.emit(Note(text=context.gate.secrets.mask(fault)))
            suggested = [tool for version in near[:1] for tool in version.tools]
            built = await preamble.build(
                context, model, self.functions, history, opening=system, learn=learn, suggested=suggested
            )
            return vars(built)

        async def prepare() -> dict[str, Any]:
            return (learn and await self._shortcuts(context, model)) or await build()

        prepared, tried = await context.step("prepare", prepare), ""
        if "near" in prepared:
            near += map(Version.from_json, prepared["near"])
            ending = await self._short_call.ask(context, model, near)
            if not ending and prepared["guided"]:
                ending = await guided.solve(context, model, self.functions, near) or ""
            if isinstance(ending, HandlerResult):
                return ending
            prepared, tried = await context.step("prepare", build), ending
        await (
            context.gate.registry.discover()
        )  # A resumed run was given the step's result, and has no tools yet.
        opening = Preamble(**prepared)
        opening = replace(opening, notes=f"{opening.notes}\n{tried}".strip())
        return await AgentLoop(context, model, opening, history, record).run()

    async def _shortcuts(self, context: Context, model: Model) -> dict[str, Any]:
        """Return what can be tried before the full loop: near functions, and guided steps. Empty if neither."""
        learning, tools = learning_of(context), context.gate.registry.tools
        if not learning.stands_alone or not all(may_call(context.run, tools[name]) for name in (DEFINE, RUN)):
            return {}
        # A function that fits but was passed over needs repair, and `--fresh` asks for a new look.
        near = [] if learning.match or context.run.fresh else await self.functions.near(context)
        is_guided = model.is_small and guided.is_lookup(context.run.request)
        return {"near": [each.to_json() for each in near], "guided": is_guided} if near or is_guided else {}
