"""The first week: each function is taught once, with hints, and then asked for in other words."""

import json
import random
from collections import Counter
from pathlib import Path

from benchmarks.reuse.teaching import empty_home
from synapse import Synapse
from synapse.core.approvals import show_call
from tests.fakes.model import call

#: More tasks in the same form. They are model-written and model-labelled.
OWN_SETS = {f"first-week-{n}": Path(__file__).with_name(f"first-week-{n}.jsonl") for n in (2, 3, 4)}
HINTS = ("phrasings", "terms", "harmless", "unlike")


class HintingTeacher:
    """Defines a task's function with its hints, runs it for a rewording, and answers a near miss in text."""

    def __init__(self):
        self.task = self.arguments = None
        self.defining = True
        self.characters = 0

    def __call__(self, body):
        self.characters += len(json.dumps(body["messages"])) + len(json.dumps(body.get("tools", [])))
        task, offered = self.task, [tool["function"]["name"] for tool in body.get("tools", [])]
        is_short = offered == ["run_function"]
        if self.arguments is None or not offered or body["messages"][-1]["role"] == "tool":
            return "none"
        if is_short and (self.defining or f"{task['function']}(" not in json.dumps(body["messages"])):
            return "none"
        if not self.defining:
            return call("run_function", name=task["function"], arguments=self.arguments, final=True)
        code = (
            f"def {task['signature']} -> str:\n    {task['description']!r}\n    return {task['function']!r}\n"
        )
        hints = {kind: task[kind] for kind in HINTS}
        return call("define_function", code=code, arguments=self.arguments, final=True, **hints)


async def first_week(file, seed=0):
    """Return the share of rewordings answered rightly with no model call, the share wrong, and the tokens."""
    tasks = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
    asked = [(task, each["text"], each["arguments"]) for task in tasks for each in task["rewordings"]]
    rewordings = len(asked)
    asked += [(task, text, None) for task in tasks for text in task["near_misses"]]
    random.Random(seed).shuffle(asked)
    teacher, counts, mistakes = HintingTeacher(), Counter(), []
    with empty_home(teacher):
        async with Synapse() as synapse:
            for teacher.task in tasks:
                teacher.arguments = teacher.task["arguments"]
                await synapse.ask(teacher.task["request"])
            teacher.defining = False
            taught = {each.name: each for each in await synapse.functions.list() if not each.ready_made}
            for teacher.task, text, teacher.arguments in asked:
                teacher.characters = 0
                result = await synapse.ask(text)
                counts["characters"] += teacher.characters * (teacher.arguments is not None)
                if result.model_calls or result.function not in taught:
                    counts["by a ready-made function"] += not result.model_calls
                elif _is_right(taught[result.function], result, teacher):
                    counts["right"] += 1
                else:
                    mistakes.append(f"{text} -> {show_call(result.function, result.arguments)}")
    return {
        "taught": len(taught),
        "answered": round(counts["right"] / rewordings, 4),
        "wrong": round(len(mistakes) / max(counts["right"] + len(mistakes), 1), 4),
        "prompt tokens a rewording": round(counts["characters"] / 4 / rewordings),
        "by a ready-made function": counts["by a ready-made function"],
        "mistakes": mistakes,
    }


def _is_right(version, result, teacher):
    if teacher.arguments is None or version.name != teacher.task["function"]:
        return False
    defaults = {each.name: each.default for each in version.parameters if each.default is not None}
    return _folded(defaults | result.arguments) == _folded(defaults | teacher.arguments)


def _folded(arguments):
    return {name: value.casefold() if isinstance(value, str) else value for name, value in arguments.items()}
