"""Replays labelled requests through `ask()`, with a scripted model as the teacher."""

import contextlib
import json
import keyword
import os
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock

from synapse import Synapse
from tests.fakes.model import ScriptedModel, call, define, is_short_call


def read_rows(folder, name):
    lines = Path(folder, "requests", f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


class Teacher:
    """Defines a row's function the first time, runs it after that, and answers in text where there is none."""

    def __init__(self, rows, descriptions=None):
        self.row = None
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


async def ask_all(synapse, teacher, rows, **options):
    """For each row: how it was answered, whether rightly, and the model calls made."""
    outcomes = []
    for teacher.row in rows:
        events = []
        result = await synapse.ask(teacher.row["request"], listener=events.append, **options)
        if result.model_calls:
            how = "model"
        else:
            how = next((event.how for event in events if event.type == "function_matched"), result.status)
        truth = teacher.row.get("truth", teacher.row)
        outcomes.append((how, is_right(truth, result.function, result.arguments), result.model_calls))
    return outcomes


async def replay(rows, *, fresh=False, **variables):
    teacher = Teacher(rows)
    with empty_home(teacher, **variables):
        async with Synapse() as synapse:
            return await ask_all(synapse, teacher, rows, fresh=fresh)


def score(outcomes):
    """The share answered with no model call, the share of those that were wrong, and both by kind of match."""
    reused = [(how, right) for how, right, calls in outcomes if not calls]
    wrong = Counter(how for how, right in reused if not right)
    return {
        "answered": round(len(reused) / len(outcomes), 4),
        "wrong": round(wrong.total() / max(len(reused), 1), 4),
        "matches": {how: [count, wrong[how]] for how, count in Counter(how for how, _ in reused).items()},
    }
