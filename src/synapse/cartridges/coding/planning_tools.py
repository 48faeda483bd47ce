"""The tools that organise a model's work: notes, a to-do list, questions and child agents."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from typing_extensions import TypedDict

from synapse.agent.subagents import delegate
from synapse.core import Context
from synapse.core.events import Plan
from synapse.errors import BadArguments
from synapse.policy import questions

if TYPE_CHECKING:
    from synapse.agent.agent import Agent

MAX_ITEMS = 100
#: How many levels of child agents there may be.
MAX_DEPTH = 2


class TodoItem(TypedDict):
    text: str
    status: Literal["pending", "active", "done"]


class _TodoLists(dict[str, list[TodoItem]]):
    """A run's to-do lists, by the key of the agent that owns each."""


async def think(thought: str) -> str:
    """Reason aloud before a hard step. It changes nothing."""
    return "Noted."


async def done(message: str) -> str:
    """End the run once the task is finished and checked. The message is your answer to the user."""
    return message


async def todo(
    context: Context,
    action: Literal["set", "add", "start", "done", "complete", "remove", "list", "clear"],
    items: list[str | int] | None = None,
) -> list[TodoItem]:
    """Keep a to-do list that the user sees. set and add take texts; start, done and remove take texts or numbers."""
    # The list is rebuilt from the run's calls, which a resumed run still has.
    owner = context.key.rpartition("/")[0]
    earlier = [
        c.value for key, c in context.calls if c.tool == "todo" and c.ok and key.rpartition("/")[0] == owner
    ]
    lists = context.state[_TodoLists]
    current = lists.get(owner, earlier[-1] if earlier else [])
    current = [] if action in ("set", "clear") else [item.copy() for item in current]
    if not items and action not in ("list", "clear"):
        raise BadArguments(f"todo {action} needs items.")
    if action in ("set", "add"):
        current += [TodoItem(text=str(text), status="pending") for text in items or ()]
    elif action not in ("list", "clear"):
        for item in [_find(current, str(name)) for name in items or ()]:
            item["status"] = "active" if action == "start" else "done"
            current = [other for other in current if action != "remove" or other is not item]
    if len(current) > MAX_ITEMS:
        raise BadArguments(f"The list may hold at most {MAX_ITEMS} items.")
    lists[owner] = current
    if action != "list":
        context.emit(Plan(steps=context.gate.redacted_json(current)))
    return current


def _find(items: list[TodoItem], name: str) -> TodoItem:
    fitting = [item for item in items if item["text"] == name]
    if not fitting and name.isdecimal():
        fitting = items[int(name) - 1 : int(name)]
    elif not fitting:
        fitting = [item for item in items if name.lower() in item["text"].lower()]
    if not fitting:
        raise BadArguments(f"The list has no item {name!r}. It has {len(items)}, numbered from 1.")
    return fitting[0]


async def can_ask(context: Context) -> bool:
    """Return whether anyone is there to answer `ask_user`."""
    return questions.can_ask(context)


async def ask_user(context: Context, question: str, options: list[str] | None = None) -> str:
    """Ask the user something that only they can know. options are suggested answers."""
    if not questions.can_ask(context):
        return "Nobody is here to answer. Go on with the safest reasonable choice, and say what you assumed."
    return await questions.ask(context, question, options or ()) or "The user gave no answer."


class Spawner:
    """The `spawn_agent` tool. Its effect is `read`, because each call that the child makes passes the gate."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    async def spawn_agent(self, context: Context, task: str, model: str | None = None) -> str:
        """Give a task to a fresh agent, which sees nothing else, and get its report. Calls run in parallel."""
        last = context.key.count("spawn_agent.") >= MAX_DEPTH
        without = ["ask_user", *["spawn_agent"] * last]
        return (await delegate(self._agent, context, task, model=model, without=without)).text
