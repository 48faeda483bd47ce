"""`synapse dev`: a request is split among specialists, and ends with the diff and a run of the tests."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from synapse.agent import prompts
from synapse.agent.agent import Agent
from synapse.agent.history import load_history
from synapse.agent.model_call import ask_model
from synapse.agent.specialists import Specialist, load_specialists
from synapse.agent.subagents import child_context
from synapse.agent.truncation import shorten
from synapse.app import Synapse
from synapse.apps.dev.test_runner import SuiteResult, run_tests
from synapse.cartridges.coding.changes import ChangeLog, changed_files
from synapse.core import Context
from synapse.core.events import Note, Plan
from synapse.core.registry import CORE
from synapse.core.run import HandlerResult
from synapse.core.threads import in_thread
from synapse.errors import ApprovalPending, RequestError, RunStopped
from synapse.models.messages import Message, Prompt

MAX_TASKS = 8
#: The default tasks, used when the model gives no usable split.
_USUAL = {
    "architect": "Design the change.",
    "coder": "Make the change.",
    "tester": "Test the change.",
    "reviewer": "Review the change.",
}
_OBJECTS = re.compile(r"\W*CHANGES NEEDED", re.IGNORECASE)
_MAX_BRIEF_CHARS = 60_000


@dataclass
class Task:
    specialist: Specialist
    text: str
    report: str | None = None


@dataclass
class Team:
    """One request's tasks, done in order: they share the same files."""

    agent: Agent
    changes: ChangeLog
    context: Context
    specialists: dict[str, Specialist]
    tasks: list[Task] = field(default_factory=list)
    verdict: SuiteResult | None = None

    async def work(self, history: Sequence[Message]) -> None:
        """Do the tasks, and give the coder one more turn if the tests fail or the review objects."""
        await self._do(await self._split(history))
        self.verdict = await run_tests(self.context)
        objector = self.objector
        if self.verdict.passed is False or objector:
            failure = f"\n\n`{self.verdict.command}` fails:\n{self.verdict.output}" * (
                self.verdict.passed is False
            )
            fix = Task(self.specialists["coder"], f"Fix what the tests and the review found.{failure}")
            self.verdict = None
            await self._do([fix, *([Task(objector, "Review the change again.")] if objector else [])])
            self.verdict = await run_tests(self.context)

    @property
    def objector(self) -> Specialist | None:
        """Return a specialist whose latest report asks for changes, if there is one."""
        last = {task.specialist.name: task for task in self.tasks if task.report}
        return next((task.specialist for task in last.values() if _OBJECTS.match(task.report or "")), None)

    async def _split(self, history: Sequence[Message]) -> list[Task]:
        import json_repair

        context, names = self.context, list(self.specialists)
        listed = [f"- {each.name}: {each.description}" for each in self.specialists.values()]
        messages = [*history, Message("user", prompts.request_text(context, "Split this request."))]
        prompt = Prompt(messages, "\n".join([prompts.prompt("team"), *listed]), schema=_schema(names))
        model = await self.agent.model_for(
            context, self.agent.models.route_task("architect", name=context.run.model)
        )
        given: Any = json_repair.loads((await ask_model(context, model, prompt, stream=False)).message.text)
        try:
            tasks = [
                Task(self.specialists[t["specialist"].lower()], t["task"].strip()) for t in given["tasks"]
            ]
        except (TypeError, KeyError, AttributeError):
            tasks = []
        if 0 < len(tasks) <= MAX_TASKS:
            return tasks
        await context.announce(
            Note(text="The model gave no usable split, so the usual team takes the request.")
        )
        return [Task(self.specialists[name], text) for name, text in _USUAL.items()]

    async def _do(self, tasks: list[Task]) -> None:
        settings = self.agent.settings
        self.tasks += tasks
        if settings.get("SYNAPSE_MAX_ITERATIONS", "MAX_ITERATIONS") is None:
            # The default is meant for one agent. A limit that the user set holds for the whole team.
            self.context.budget.max_calls = settings.agent.max_iterations * len(self.tasks)
        for task in tasks:
            await self._show(task)
            task.report = await self._delegate(task)
        await self._show(None)

    async def _show(self, active: Task | None) -> None:
        steps = [
            {
                "text": f"{task.specialist.name}: {task.text.partition(chr(10))[0]}",
                "status": "active" if task is active else "pending" if task.report is None else "done",
            }
            for task in self.tasks
        ]
        await self.context.announce(Plan(steps=self.context.gate.redacted_json(steps)))

    async def _delegate(self, task: Task) -> str:
        context, who = self.context, task.specialist
        tools = [tool for tool in context.gate.registry.offered(context.run) if tool.cartridge != CORE]
        unfit = [tool.name for tool in tools if not who.may_use(tool)]
        parts = [f"The team's request:\n{context.run.request}"]
        parts += [
            f"The {done.specialist.name} reported:\n{done.report}" for done in self.tasks if done.report
        ]
        if diff := await self.diff():
            parts.append(f"The changes so far:\n{_fenced(shorten(context, diff), 'diff')}")
        background = "\n\n".join(parts)
        if len(background) > _MAX_BRIEF_CHARS:
            background = f"{background[: _MAX_BRIEF_CHARS // 2]}\n[…]\n{background[-_MAX_BRIEF_CHARS // 2 :]}"
        brief = f"{background}\n\nYour task, as the {who.name}:\n{task.text[: _MAX_BRIEF_CHARS // 2]}"
        child = child_context(context, "specialist", brief, without=unfit)
        child = replace(child, run=replace(child.run, context=context.run.context))
        route = self.agent.models.route_task(who.type, name=context.run.model or who.model or None)
        system = f"{prompts.prompt('system')}\n\n{who.instructions}"
        return (await self.agent.solve(child, system=system, learn=False, route=route)).text or "Done."

    async def diff(self) -> str:
        async def load() -> str:
            log, secrets = self.changes, self.context.gate.secrets
            found = await changed_files(log.db, log.scope, secrets, self.context.run.id)
            return str(self.context.gate.redacted_json("".join(each.diff for each in found)))

        return await self.context.step("diff", load)

    async def report(self) -> str:
        parts = [
            f"## {task.specialist.name.capitalize()}\n\n{task.report}" for task in self.tasks if task.report
        ]
        diff = await self.diff()
        parts.append(f"## Diff\n\n{_fenced(diff, 'diff') if diff else 'No files were changed.'}")
        verdict = self.verdict or SuiteResult("", None, "The run stopped before them.")
        if verdict.passed is None:
            parts.append(f"## Tests\n\nNot run. {verdict.output}")
        else:
            ending = "passed" if verdict.passed else "failed"
            parts.append(f"## Tests\n\n`{verdict.command}` {ending}.\n\n{_fenced(verdict.output)}")
        return "\n\n".join(parts)


async def develop(synapse: Synapse, context: Context) -> HandlerResult:
    """Return the team's report. The run is `incomplete` if the tests still fail or the review still objects."""
    agent = synapse.agent
    if not any(t.cartridge == "coding" for t in context.gate.registry.offered(context.run)):
        raise RequestError("`synapse dev` needs the coding cartridge, and the admin role.")
    await context.gate.registry.discover()

    async def load() -> list[dict[str, Any]]:
        return [asdict(specialist) for specialist in await in_thread(load_specialists, context.scope)]

    team = Team(
        agent,
        ChangeLog(synapse.db, synapse.scope),
        context,
        {each["name"]: Specialist(**each) for each in await context.step("roster", load)},
    )
    for who in team.specialists.values():
        if unknown := who.unknown_tools(context.gate.registry.tools.values()):
            await context.announce(
                Note(text=f"The {who.name} lists tools that do not exist: {', '.join(unknown)}.")
            )
    try:
        await team.work(await load_history(context))
    except ApprovalPending:
        raise
    except RunStopped as stop:
        raise RunStopped(str(stop), await team.report()) from None
    if team.verdict and team.verdict.passed is False:
        raise RunStopped(f"The tests still fail: {team.verdict.command}", await team.report())
    if objector := team.objector:
        raise RunStopped(f"The {objector.name} still asks for changes.", await team.report())
    return HandlerResult(await team.report())


def _schema(names: list[str]) -> dict[str, Any]:
    def record(**properties: Any) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": properties,
            "required": [*properties],
            "additionalProperties": False,
        }

    task = record(specialist={"type": "string", "enum": names}, task={"type": "string"})
    return record(tasks={"type": "array", "items": task})


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
