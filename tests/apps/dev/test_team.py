import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from synapse.apps.dev.team import develop
from synapse.core import RunRequest
from tests.coding import BUGGY, need_sandbox, repository, write
from tests.fakes.model import call
from tests.needs import need_program

FIX = call("edit_file", path="calc.py", old_string="a - b", new_string="a + b")


@pytest.fixture(autouse=True)
async def project(workspace):
    await need_sandbox()
    need_program("make")
    repository({**BUGGY, "Makefile": "test:\n\tpython3 -m unittest\n"})


def split(*names):
    return json.dumps({"tasks": [{"specialist": name, "task": f"Do the {name}'s part."} for name in names]})


def offered(request):
    return {tool["function"]["name"] for tool in request["tools"]}


def test_each_specialist_has_its_model_and_tools_and_the_report_has_the_diff_and_tests(cli, model):
    write(
        {
            ".synapserc": json.dumps(
                {"taskModels": {"architect": "gpt-5", "codegen": "gpt-4.1", "review": "gpt-4o"}}
            )
        }
    )
    tests = call("bash", command="python3 -m unittest")
    model.script(
        split("architect", "coder", "tester", "reviewer"),
        "Change the sign.",
        FIX,
        "Changed.",
        tests,
        "Pass.",
        "APPROVED",
    )

    ran = cli("dev", "make add work")

    assert ran.returncode == 0, ran.stderr
    assert (
        "-    return a - b\n+    return a + b" in ran.stdout and "`python3 -m unittest` passed." in ran.stdout
    )
    assert [request["model"] for request in model.requests] == [
        "gpt-5",
        "gpt-5",
        "gpt-4.1",
        "gpt-4.1",
        "gpt-4o-mini",
        "gpt-4o-mini",
        "gpt-4o",
    ]
    assert ["edit_file" in offered(model.requests[n]) for n in (1, 2, 4, 6)] == [False, True, True, False]
    assert all(
        part in model.last_message for part in ("make add work", "Change the sign.", "+    return a + b")
    )


async def test_failing_tests_go_back_to_the_coder_whatever_the_team_says(synapse, model):
    model.script(split("coder"), "All tests pass.", FIX, "Now they do.")
    result = await synapse.execute(RunRequest("make add work"), partial(develop, synapse))
    assert "-1 != 5" in model.requests[2]["messages"][-1]["content"]
    assert result.status == "done" and "`make test` passed." in result.answer


async def test_a_run_whose_tests_still_fail_is_incomplete_and_says_so(synapse, model):
    model.otherwise = "Fine."
    result = await synapse.execute(RunRequest("make add work"), partial(develop, synapse))
    assert (result.status, result.error) == ("incomplete", "The tests still fail: make test")
    assert all(
        part in result.answer for part in ("## Architect", "## Reviewer", "No files were changed.", "FAILED")
    )


async def test_a_team_defines_its_own_specialist_in_markdown(synapse, model):
    write(
        {
            ".synapse/agents/auditor.md": "---\ndescription: Checks licences\n"
            "model: gpt-4o\ntools: [read_file, glob]\n---\nMind the licence."
        }
    )
    model.script(
        split("coder", "auditor"),
        FIX,
        "Fixed.",
        call("delete_file", path="calc.py"),
        "CHANGES NEEDED: a header.",
        "Added.",
        "APPROVED",
    )
    result = await synapse.execute(RunRequest("make add work"), partial(develop, synapse))
    assert result.status == "done" and Path("calc.py").exists()
    assert "- auditor: Checks licences" in model.requests[0]["messages"][0]["content"]
    last = model.requests[-1]
    assert last["model"] == "gpt-4o" and "Mind the licence." in last["messages"][0]["content"]
    assert offered(last) - {"read_output", "run_function"} == {"read_file", "glob"}


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("---\ntype: poetry\n---\nRhyme.", "type is 'poetry'"),
        ("---\ntool: glob\n---\nLook.", "there is no field 'tool'"),
        ("---\ntools: glob\nLook.", "the front matter has no end"),
    ],
)
async def test_a_faulty_specialist_is_named_before_anything_runs(synapse, model, text, fault):
    write({".synapse/agents/odd.md": text})
    result = await synapse.execute(RunRequest("make add work"), partial(develop, synapse))
    assert f"odd.md: {fault}" in result.error and model.requests == []


async def test_a_specialist_gets_only_the_tools_that_it_lists_and_unknown_ones_are_named(synapse, model):
    write({".synapse/agents/odd.md": "---\ntools: Read, glob\n---\nLook."})
    write({".synapse/agents/mute.md": "---\ntools: []\n---\nThink."})
    model.script(split("mute", "coder"), "Thought.", FIX, "Fixed.")
    events = []
    await synapse.execute(RunRequest("make add work"), partial(develop, synapse), listener=events.append)
    assert offered(model.requests[1]) <= {"read_output", "run_function"}
    assert [e.text for e in events if e.type == "note"] == ["The odd lists tools that do not exist: Read."]


async def test_the_whole_suite_is_run_when_the_team_ran_only_a_part(synapse, model):
    model.script(split("coder"), FIX, call("bash", command="python3 -m unittest -k nothing"), "Fixed.")
    result = await synapse.execute(RunRequest("make add work"), partial(develop, synapse))
    assert "`python3 -m unittest` passed." in result.answer and "Ran 1 test" in result.answer


async def test_a_project_without_pytest_is_tested_with_unittest(synapse, model):
    Path("Makefile").unlink()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    model.script(split("coder"), FIX, "Fixed.")
    result = await synapse.execute(RunRequest("make add work"), partial(develop, synapse))
    assert "`python3 -m unittest` passed." in result.answer
