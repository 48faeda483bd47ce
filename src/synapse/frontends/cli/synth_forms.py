"""Read a synth's services, triggers and inputs from flags, or ask for them at the terminal."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from synapse.errors import RequestError
from synapse.frontends.cli.prompts import ask
from synapse.frontends.cli.terminal import note
from synapse.settings.files import read_text
from synapse.synth.definition import Input, Transition
from synapse.synth.inputs import label

MAX_INPUT_BYTES = 16_000_000


def entry_keys(tools: Sequence[str] | None, udfs: Sequence[Path] | None, **others: Any) -> dict[str, Any]:
    """Convert `--tool`, `--udf` and the other flags that were given to the keys of a config entry."""
    services: dict[str, Any] = {}
    for name, _, spec in (text.partition("=") for text in tools or ()):
        if not name or not spec:
            raise RequestError("--tool takes NAME=SPEC, such as scrape=http://localhost:5001/openapi.json.")
        services[name] = _object(spec, f"What follows {name}=") if spec.lstrip().startswith("{") else spec
    return {key: value for key, value in {"tools": services, "udfs": udfs, **others}.items() if value}


def read_inputs(text: str | None) -> dict[str, Any]:
    """Read `--inputs`: a JSON object, a file of one, or `-` for standard input."""
    if text is None:
        return {}
    if text == "-":
        return _object(
            sys.stdin.buffer.read(MAX_INPUT_BYTES).decode("utf-8-sig", "replace"), "Standard input"
        )
    if text.lstrip().startswith(("{", "[")):
        return _object(text, "--inputs")
    if not os.path.exists(file := os.path.expanduser(text.removeprefix("@"))):
        raise RequestError(f'--inputs takes {{"key": "value"}}, or a file of that. There is no file {file}.')
    return _object(read_text(Path(file), MAX_INPUT_BYTES), text)


def read_trigger(text: str) -> tuple[str, dict[str, Any]]:
    """Read `--trigger`: a name, with any inputs as JSON after `=`."""
    name, equals, params = text.partition("=")
    return name, _object(params, f"What follows {name}=") if equals else {}


def _object(text: str, where: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RequestError(f'{where} is not valid JSON: {error}. Write it as {{"key": "value"}}.') from None
    if not isinstance(value, dict):
        raise RequestError(f'{where} must be a JSON object, as {{"key": "value"}}.')
    return value


async def ask_trigger(state: str, transitions: Sequence[Transition]) -> str | None:
    """Ask which trigger to fire. Return None to end the session."""
    ordered = sorted(transitions, key=lambda transition: not transition.default)
    names = list(dict.fromkeys(transition.trigger for transition in ordered))
    lines = [
        f"  {number}. {name} -> {' or '.join(dict.fromkeys(t.dest for t in ordered if t.trigger == name))}"
        for number, name in enumerate(names, 1)
    ]
    while True:
        answer = await ask("\n".join([f"\n[{state}]", *lines, "Trigger (a number; Enter to stop):"]))
        if answer in names:
            return answer
        if answer.isdecimal() and 1 <= int(answer) <= len(names):
            return names[int(answer) - 1]
        if answer in ("", "q"):
            return None


async def ask_input(item: Input, memory: Mapping[str, Any]) -> Any:
    """Ask for one input's value. An empty answer keeps what memory has."""
    question = f"{item.description} ({item.key})" if item.description else item.key
    current, choices = memory.get(item.key), memory.get(item.choices_key)
    if isinstance(choices, list) and choices:
        return await _select(question, choices, item.ui_params)
    if isinstance(item.examples, list) and item.examples:
        note(f"For example: {'; '.join(map(str, item.examples))}")
    kept = f" [{' '.join(str(current).split())[:60]}]" if current not in (None, "") else ""
    if item.ui_type == "textarea":
        lines = [await ask(f"{question}{kept}; an empty line ends it:\n|")]
        while lines[-1]:
            lines.append(await ask("|"))
        answer = "\n".join(lines).strip()
    else:
        answer = await ask(f"{question}{kept}:")
    return current if not answer and current is not None else answer


async def _select(question: str, choices: list[Any], params: Mapping[str, Any]) -> list[Any]:
    several = params.get("multiple") is True
    lines = [f"  {number}. {label(choice, params)}" for number, choice in enumerate(choices, 1)]
    hint = "Numbers, with commas between" if several else "A number"
    numbers = {str(number): choice for number, choice in enumerate(choices, 1)}
    while True:
        picked = (await ask("\n".join([question, *lines, f"{hint} [1]:"]))).replace(",", " ").split() or ["1"]
        if all(number in numbers for number in picked) and (several or len(picked) == 1):
            return [numbers[number] for number in picked]
