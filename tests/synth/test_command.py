import json
import os
import pty
import select
import subprocess
import sys

import pytest

from synapse.errors import RequestError
from synapse.frontends.cli.synth import check
from synapse.frontends.cli.synth_forms import read_inputs
from tests.needs import ROOT
from tests.synth.machines import machine, step

QUIZ = ROOT / "examples/synths/quiz.yml"


def saved(workspace, config):
    (workspace / "s.json").write_text(json.dumps(config, indent=1))
    return "s.json"


def test_check_exits_1_on_errors_and_not_on_warnings(cli, workspace):
    warned = cli("synth", "check", saved(workspace, machine(step(colour="red"))), "--json")
    assert (warned.returncode, json.loads(warned.stdout)[0]["place"]) == (0, "transitions[0].colour")
    failed = cli("synth", "check", saved(workspace, machine(step(after="on"))), "absent.yml")
    assert (failed.returncode, failed.stderr) == (1, "2 errors, 0 warnings.\n")
    assert "s.json:18: error: transitions[0].after: No trigger named on leaves b." in failed.stdout


def test_a_note_does_not_overtake_the_output_before_it(tmp_path, monkeypatch):
    with (tmp_path / "log").open("a") as out, (tmp_path / "log").open("a") as err:
        monkeypatch.setattr(sys, "stdout", out)
        monkeypatch.setattr(sys, "stderr", err)
        check([tmp_path / "absent.yml"])
    assert (tmp_path / "log").read_text().endswith("directory.\n1 error, 0 warnings.\n")


def test_resume_says_that_it_did_not_fire_a_trigger_while_the_run_waits(cli, workspace):
    waiting = cli("synth", "run", saved(workspace, machine(step(approval="admin"))), "--json")
    resumed = cli("synth", "resume", json.loads(waiting.stdout)["instance"], "-t", "go")
    assert resumed.returncode == 2
    assert "Did not fire go" in resumed.stderr


def test_graph_prints_mermaid(cli):
    assert "start --> choosing: set_questions" in cli("synth", "graph", QUIZ).stdout


def test_run_takes_inputs_tools_and_udfs(cli, workspace, service):
    (workspace / "mine.py").write_text(
        "from synapse.synth import udf\n@udf\ndef shout(memory):\n    return memory['reply']['message'].upper()\n"
    )
    hello = {"key": "reply", "tool": "svc", "route": "/api/hello-world", "input_name_map": {"text": "animal"}}
    file = saved(
        workspace,
        machine(
            step("greet", "a", "b", hello, inputs=[{"key": "animal", "ui_type": "text-field"}]),
            step("back", "b", "a"),
            step("shout", "b", "c", {"key": "loud", "udf": "shout"}),
        ),
    )
    run = ("synth", "run", file, "--tool", f"svc={service.url}/openapi.json", "--udf", "mine.py")
    done = cli(*run, "--inputs", "-", stdin='{"animal": "cat"}')
    assert (done.returncode, done.stdout) == (0, "loud: HELLO, CAT!\n"), done.stderr
    result = json.loads(cli(*run, "-t", 'greet={"animal": "dog"}', "-t", "back", "--json").stdout)
    assert (result["status"], result["state"], result["memory"]["animal"]) == ("done", "a", "dog")
    lacking = cli(*run)
    assert lacking.returncode == 2
    assert lacking.stderr.startswith(
        "Waiting in a: s.greet needs animal.\nGo on with `synapse approvals answer "
    )


def test_inputs_that_are_neither_json_nor_a_file_are_told_the_form(workspace):
    with pytest.raises(RequestError, match=r'takes {"key": "value"}.*no file animal=cat'):
        read_inputs("animal=cat")


def test_run_reports_a_fault_before_it_asks_for_an_approval(cli, workspace):
    file = saved(
        workspace, machine(step("go", "a", "b", {"key": "out", "jinja": "{{ x }}"}, approval="admin"))
    )
    failed = cli("synth", "run", file, "--events")
    assert "variable x is undeclared" in failed.stderr
    assert (failed.returncode, json.loads(failed.stdout.splitlines()[-1])[:2]) == (1, ["FAILED", "out"])


def test_run_passes_over_a_trigger_whose_guard_fails(cli, workspace):
    days = {"key": "days", "ui_type": "text-field"}
    grant = step("grant", "a", "b", {"key": "x", "udf": "book"}, inputs=[days], when="days < 5", default=True)
    file = saved(workspace, machine(grant, step("refuse", "a", "c")))
    done = cli("synth", "run", file, "--inputs", '{"days": 9}')
    assert (done.returncode, done.stderr) == (0, "refuse -> c\n")


def test_run_asks_a_terminal_for_triggers_and_inputs():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "synapse", "synth", "run", QUIZ, "--executor", "lorem"]
    dialogue = [
        *[("Enter to stop", "1"), ("On what?", "DNS"), ("Enter to stop", "choose"), ("A number", "9")],
        *[("A number", "2"), ("Enter to stop", "1"), ("Your answer", "53"), ("[passed]", "")],
    ]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        try:
            for question, answer in dialogue:
                screen = b""
                while question.encode() not in screen:
                    assert select.select([ours], [], [], 120)[0], screen
                    screen += os.read(ours, 4096)
                os.write(ours, f"{answer}\n".encode())
            assert process.wait(120) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
