"""Replays labelled requests through `ask()`, with a scripted model as the teacher."""

import contextlib
import json
import keyword
import os
import re
import tempfile
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from unittest import mock

from synapse import Synapse
from synapse.agent.dispatch import reuse_or_solve
from synapse.core import RunRequest
from synapse.core.run import HandlerResult
from synapse.reuse.learning_context import LearningContext, begin_learning
from synapse.reuse.tools import DEFINE, RUN
from tests.fakes.model import ScriptedModel, call, define, is_short_call


def read_rows(folder, name):
    lines = Path(folder, "requests", f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


class Teacher:
    """Defines a row's function the first time, runs it after that, and answers in text where there is none."""

    def __init__(self, rows, descriptions=None):
        self.row, self.calls = None, 0
        self.descriptions = descriptions or {}
        self.defined = set()
        self.slots = defaultdict(set)
        for row in rows:
            self.slots[row["function"]].update(row["arguments"])

    def code(self, name):
        parameters = ", ".join(f"{slot}: str | None = None" for slot in sorted(self.slots[name]))
        about = self.descriptions.get(name) or name.replace("_", " ").capitalize() + "."
        return f"def {name}({parameters}) -> str:\n    {about!r}\n    return {name!r}\n"

    def __call__(self, body):
        name, arguments = self.row["function"], self.row["arguments"]
        # A call with no tools asks for hints, which these sets do not have.
        if name is None or not body.get("tools") or body["messages"][-1]["role"] == "tool":
            return "I have no function for that."
        if is_short_call(body) and not (name in self.defined and f"{name}(" in json.dumps(body["messages"])):
            return "none"
        if name in self.defined:
            return call("run_function", name=name, arguments=arguments, final=True)
        self.defined.add(name)
        return define(self.code(name), **arguments)

    async def answer(self, synapse, context):
        """Handle a run as `ask()` does, but make the teacher's call with no prompt and no HTTP."""

        async def solve(match):
            name, arguments = self.row["function"], self.row["arguments"]
            begin_learning(context, LearningContext(context.run.request, context.key, True, match))
            known = name is None or name in self.defined
            tool, given = (RUN, {"name": name}) if known else (DEFINE, {"code": self.code(name)})
            self.defined.add(name)
            self.calls += 1
            made = name and await context.call(tool, {**given, "arguments": arguments, "final": True})
            called = (
                [made.value[key] for key in ("answer", "function", "arguments")] if made and made.ok else [""]
            )
            await synapse.functions.review(context, answer := HandlerResult(*called))
            return answer

        return await reuse_or_solve(
            synapse.functions, context, partial(synapse.functions.match, context), solve
        )


def identifier(name):
    """A tool's name as one that a function may have. `search` is a built-in tool's."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    return name if name[0].isalpha() and not keyword.iskeyword(name) and name != "search" else f"tool_{name}"


@contextlib.contextmanager
def empty_home(teacher, **variables):
    """An empty store and workspace, and the teacher as the model."""
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(otherwise=teacher) as model:
        model.requests = _Discarding()
        settings = {**model.env, "SYNAPSE_HOME": f"{folder}/home", **variables}
        with mock.patch.dict(os.environ, settings), contextlib.chdir(folder):
            yield


class _Discarding(list):
    def append(self, _body):
        """Thousands of prompts would only take up memory."""


def is_right(row, function, arguments):
    def folded(given):
        return {name: str(value).casefold() for name, value in (given or {}).items()}

    return (function, folded(arguments)) == (row["function"], folded(row["arguments"]))


async def ask_all(synapse, teacher, rows, *, direct=False, **options):
    """For each row: how it was answered, whether rightly, and the model calls made."""
    outcomes = []
    for teacher.row in rows:
        events, teacher.calls, request = [], 0, teacher.row["request"]
        if direct:
            handler = partial(teacher.answer, synapse)
            result = await synapse.execute(RunRequest(request), handler, listener=events.append)
        else:
            result = await synapse.ask(request, listener=events.append, **options)
        if calls := result.model_calls + teacher.calls:
            how = "model"
        else:
            how = next((event.how for event in events if event.type == "function_matched"), result.status)
        truth = teacher.row.get("truth", teacher.row)
        outcomes.append((how, is_right(truth, result.function, result.arguments), calls))
    return outcomes


async def replay(rows, *, fresh=False, direct=False, **variables):
    teacher = Teacher(rows)
    with empty_home(teacher, **variables):
        async with Synapse() as synapse:
            return await ask_all(synapse, teacher, rows, fresh=fresh, direct=direct)


def score(outcomes):
    """The share answered with no model call, the share of those that were wrong, and both by kind of match."""
    reused = [(how, right) for how, right, calls in outcomes if not calls]
    wrong = Counter(how for how, right in reused if not right)
    return {
        "answered": round(len(reused) / len(outcomes), 4),
        "wrong": round(wrong.total() / max(len(reused), 1), 4),
        "matches": {how: [count, wrong[how]] for how, count in Counter(how for how, _ in reused).items()},
    }
