"""Finds the command that runs a project's tests, and runs it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from synapse.core import Context

_RUNS_TESTS = re.compile(
    r"(\S+=\S* )*((uv|poetry) run |npx )?(\S*/)?(pytest|tox|jest|vitest|ctest|python[\d.]* -m (pytest|unittest)"
    r"|node --test|(npm|pnpm|yarn|bun)( run)? test|(cargo|go|dotnet|mvn|gradlew?|make) test|make check)\b"
)
#: A file, what it must hold, and the command that it then implies. The first that fits wins.
_MARKS = (
    ("Makefile", r"^test\s*:", "make test"),
    ("package.json", r'"test"\s*:\s*"(?!echo )', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("pom.xml", "", "mvn test"),
)
#: Arguments that pick out some of the tests.
_SELECTS = re.compile(r"::|\s(-k|-t|--lf)\b|\.(py|[cm]?[jt]sx?)\b")
_SHOWN_CHARS = 3000


@dataclass(frozen=True)
class SuiteResult:
    """The result of a test suite. If it could not be run, `passed` is None and `output` says why."""

    command: str
    passed: bool | None
    output: str


async def run_tests(context: Context) -> SuiteResult:
    """Run the whole suite, whatever the specialists have reported about it."""
    used = [
        {**call.arguments, "command": runner[0]} if _SELECTS.search(runner.string) else call.arguments
        for _, call in context.calls
        if call.tool == "bash" and call.ok and (runner := _RUNS_TESTS.match(call.arguments["command"]))
    ]
    if used:  # The shortest command that the team used is the one least likely to leave tests out.
        return await _run(context, min(used, key=lambda each: len(each["command"])))
    if not (command := await _guess(context)):
        return SuiteResult("", None, "No test suite was found.")
    verdict = await _run(context, {"command": command})
    if verdict.output.endswith("No module named pytest"):
        return await _run(context, {"command": "python3 -m unittest"})
    return verdict


async def _run(context: Context, arguments: dict[str, Any]) -> SuiteResult:
    outcome = await context.call("bash", arguments)
    if not outcome.ok:
        return SuiteResult(arguments["command"], None, outcome.error)
    output = f"{outcome.value['stdout']}{outcome.value['stderr']}".strip()
    if re.search(r"^Ran 0 tests", output, re.MULTILINE):  # Before Python 3.12, unittest calls that a pass.
        return SuiteResult(arguments["command"], None, f"`{arguments['command']}` found no tests.")
    return SuiteResult(arguments["command"], outcome.value["exit_code"] == 0, output[-_SHOWN_CHARS:])


async def _guess(context: Context) -> str:
    listing = await context.call("list_files", {})
    for name, mark, command in _MARKS:
        there = listing.ok and name in listing.value
        if there and re.search(mark, (await context.call("read_file", {"path": name})).text, re.MULTILINE):
            return command
    tests = await context.call("glob", {"pattern": "{test_*,*_test}.py"})
    return "python3 -m pytest -q" if tests.ok and tests.value else ""
