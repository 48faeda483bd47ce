"""`synapse ask` as a user runs it: in a new process."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time

import pytest

from synapse import Settings
from tests.fakes.model import call, define
from tests.fakes.servers import eventually
from tests.needs import free_port

COMMAND = [sys.executable, "-m", "synapse"]

PACKAGES = '''
from pathlib import Path
from synapse import Cartridge

packages = Cartridge("packages")

@packages.tool(effect="read")
def package_log() -> list[str]:
    """The package manager's log."""
    return Path("dpkg.log").read_text().splitlines()

@packages.tool(effect="write")
def install(name: str) -> str:
    """Installs a package."""
    with open("dpkg.log", "a") as log:
        log.write(f"install {name}\\n")
    return "installed"
'''

LAST = '''
def last_installed(n: int = 5) -> str:
    """The packages that dpkg installed last."""
    return ", ".join(line.split()[1] for line in package_log()[-n:])
'''


@pytest.fixture
def packages(workspace):
    (workspace / "packages.py").write_text(PACKAGES)
    (workspace / "dpkg.log").write_text("".join(f"install {name}\n" for name in "abcdefg"))
    return ["--cartridge", "packages.py"]


def test_solved_once_then_repeated_from_live_data_in_a_light_process(cli, model, workspace, packages):
    model.script(define(LAST, n=5))
    first = cli("which 5 packages did dpkg install last?", *packages)
    assert (first.returncode, first.stdout) == (0, "c, d, e, f, g\n")
    (workspace / "dpkg.log").write_text("install w\ninstall x\ninstall y\ninstall z\n")

    profiled = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    again = cli("which 3 packages did dpkg install last", *packages, env=profiled)
    assert (again.stdout, len(model.requests)) == ("x, y, z\n", 1)
    assert "last_installed(n=3)" in again.stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in again.stderr.splitlines()}
    heavy = {"pydantic_ai", "openai", "dbos", "fastapi", "numpy", "alembic", "onnxruntime", "httpx2", "mcp"}
    assert "sqlalchemy" in imported
    assert imported & heavy == set()

    dry = json.loads(cli("--dry-run", "--json", "which 2 packages did dpkg install last", *packages).stdout)
    assert (dry["function"], dry["arguments"]) == ("last_installed", {"n": 2})


def test_with_no_key_a_ready_made_function_answers_and_anything_else_says_how_to_get_a_model(cli):
    result = json.loads(cli("--json", "how full is the disk?").stdout)
    assert (result["status"], result["source"], result["model_calls"]) == ("done", "function", 0)
    assert "%" in result["answer"]
    other = cli("write a haiku about raccoons")
    assert (other.returncode, other.stdout) == (1, "")
    assert len(other.stderr.splitlines()) <= 2
    assert "synapse init" in other.stderr


def test_a_write_needs_yes_when_nobody_can_be_asked(cli, model, workspace, packages):
    model.script(call("install", name="jq"), "It needs approval.", call("install", name="jq"), "Installed.")
    refused = cli("install jq", *packages)
    assert (refused.returncode, "jq" in (workspace / "dpkg.log").read_text()) == (2, False)
    assert cli("install jq", "--yes", *packages).stdout == "Installed.\n"
    audit = json.loads(cli("audit", "--json").stdout)
    assert {entry["phase"] for entry in audit if entry["tool"] == "install"} == {
        "decision",
        "intent",
        "outcome",
    }


def test_standard_input_is_the_request_or_its_context_and_continue_keeps_the_session(cli, model):
    model.script("Hello.", "Out of memory.")
    assert cli(stdin="say hello\n").stdout == "Hello.\n"
    events = [
        json.loads(line)
        for line in cli("--continue", "--events", "why?", stdin="oom-kill").stdout.splitlines()
    ]
    assert (events[0]["type"], events[-1]["type"], events[-1]["answer"]) == (
        "run_started",
        "result",
        "Out of memory.",
    )
    assert "oom-kill" in model.last_message
    assert "say hello" in json.dumps(model.requests[-1])


def test_an_idle_pipe_does_not_hang_a_request():
    with subprocess.Popen(
        [*COMMAND, "how full is the disk?"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        assert child.wait(120) == 0


def test_done_can_end_a_shell_loop(cli, model):
    model.script(call("done", message="All fixed."))
    finished = cli("--done-exit-code", "fix things")
    assert (finished.returncode, finished.stdout) == (100, "All fixed.\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([""], "empty"),
        (["x" * 100_001], "100,000"),
        (["--frobnicate", "hi"], "--frobnicate"),
        (["--mode", "fast", "hi"], "auto, native or proxy"),
        (["--prompt-file", "absent.txt"], "absent.txt"),
        (["--config", "broken.json", "hi"], "broken.json, line 1"),
    ],
    ids=range(6),
)
def test_bad_input_is_one_clear_line_and_exit_1(cli, workspace, arguments, cause):
    (workspace / "broken.json").write_text("{'scope': 1}")
    failed = cli("--json", *arguments)
    assert (failed.returncode, len(failed.stderr.splitlines())) == (1, 1)
    assert cause in failed.stderr
    assert json.loads(failed.stdout)["status"] == "error"


def test_a_dead_endpoint_is_one_clear_line(cli, model, monkeypatch):
    monkeypatch.setenv("LLM_API_BASE_URL", url := f"http://127.0.0.1:{free_port()}/v1")
    failed = cli("say hello")
    assert (failed.returncode, len(failed.stderr.splitlines())) == (1, 1)
    assert url.removesuffix("/v1") in failed.stderr


def test_ctrl_c_exits_130_with_no_traceback(model):
    model.otherwise, model.delay = "late", 60
    options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "say hello"], **options) as child:
        eventually(lambda: model.requests)
        child.send_signal(signal.SIGINT)
        assert "Traceback" not in child.communicate(timeout=50)[1]
    assert child.returncode == 130


ASKER = """
import asyncio
from synapse import Synapse

async def main():
    print(flush=True)
    async with Synapse() as synapse:
        while True:
            print((await synapse.ask("how full is the disk?")).run_id, flush=True)

asyncio.run(main())
"""


def test_processes_killed_at_any_moment_leave_a_whole_store_with_every_answered_run(cli):
    draws, answered = random.Random(7), set()
    for round_ in range(3):
        children = [
            subprocess.Popen([sys.executable, "-c", ASKER], stdout=subprocess.PIPE, text=True) for _ in "ab"
        ]
        for child in children:
            # The first round is killed while it makes the store, the others while they answer.
            answered |= {child.stdout.readline().strip() for _ in range(3 if round_ else 1)}
            time.sleep(draws.uniform(0, 0.4))
            child.kill()
            answered |= set(child.communicate()[0].split())
    assert cli("how full is the disk?").returncode == 0
    store = sqlite3.connect(Settings().db_path)
    assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert len(answered) > 8
    assert answered - {""} <= {run for (run,) in store.execute("SELECT id FROM runs WHERE status = 'done'")}
    store.close()


def test_an_ascii_locale_still_gets_the_answer(cli, model):
    model.script("Café.", "Café ☕")
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert cli("say it", env=ascii_only).stdout == "Caf\\xe9.\n"
    assert json.loads(cli("--json", "say it", env=ascii_only).stdout)["answer"] == "Café ☕"
