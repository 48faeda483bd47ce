"""Typical mistakes, each made in the manual's first example."""

import json

import pytest

from synapse.errors import ConfigError
from synapse.settings import Settings
from synapse.synth import Synth, TransitionFailed
from synapse.synth.diagnosis import diagnose
from synapse.synth.errors import DefinitionError
from tests.needs import ROOT, need_data
from tests.synth.machines import machine, step

TICKET = (ROOT / "examples/synths/ticket.yml").read_text()
COUNTER = '"{{ failures + 1 }}", schema: {type: integer}}'


def mistaken(workspace, old, new):
    assert old in TICKET
    (workspace / "ticket.yml").write_text(TICKET.replace(old, new, 1))
    return workspace / "ticket.yml"


@pytest.mark.parametrize(
    ("old", "new", "at", "fix"),
    [
        ("POST /tickets", "/ticket", "route: /ticket", "no path /ticket. Did you mean /tickets?"),
        ("POST /tickets", "PUT /tickets", "route: PUT", "/tickets takes POST"),
        ("{title: title,", "{titel: title,", "titel", "no field titel. Did you mean title?"),
        ("{title: title, ", "{", "customer_id", "needs the field title. Add it to input_name_map."),
        ('"{{ customer.id }}"', "seven", "seven", "'seven' is not of type 'integer'"),
        ("/customers/{email}", "/customers/{{ sender }}", "{{ sender }}", "Write `{name}` in it"),
        ("tool: desk", "tool: dsk", "dsk", "no tool named dsk. Did you mean desk?"),
        ("customer.name", "customer.nme", "nme", "no field nme. Did you mean name?"),
        (COUNTER, '"{{ failures + 1 }}"}', "when:", "such as `schema: {type: integer}`"),
        (f"jinja: {COUNTER}", 'jq: ".failures + 1"}', "when:", "jq gives a list of its results"),
        ("{failures: 0}", "{}", "when:", "Give failures a value in initial_memory."),
        ("== 503", "== '503' and failures == '0'", "when:", "failures is a number"),
        ("[title, customer]", "[titel, customer]", "titel", "Nothing sets titel. Did you mean title?"),
        ("[error, failures]", "[error]", "when:", "undeclared. Add it to the transition's inputs."),
        ("{{ text }}", "{{ txt }}", "txt", "Did you mean text?"),
        ("ticket.id", "title.id", "title.id", "title is text"),
        ("on_error: failed", "on_error: faild", "faild", "Did you mean failed?"),
        ("drop, source: drafted", "drop, source: approved", "on_refusal", "with `source: drafted`"),
        ("        schema: {type: string}\n", "", "key: title", "add `schema: {type: string}`"),
        ("approval: {", "aproval: {", "aproval", "Did you mean approval?"),
        ("when: error", "if: error", "if: error", "Did you mean when?"),
        (
            "route: POST /tickets",
            "route: POST /tickets\n        approval: admin",
            "approval: admin",
            "Move it",
        ),
        ("route: POST /tickets", "route: POST /tickets\n        if: title", "if: title", "Move it there."),
        ("[new, drafted,", "[new, {name: drafted, approval: admin},", "approval: admin", "Move it there."),
        ("{title: title,", "{title: customer.name,", "title: customer.name", 'write "{{ customer.name }}"'),
        ("{{ ticket.id }}", "{ticket.id}", "{ticket.id}", "Write `{{ ticket.id }}`."),
        ("{{ ticket.id }}", "{{ ticket.id }} {ticket['id']}", "{ticket[", "Write `{{ ticket['id'] }}`."),
        ("prompt:", "promt:", "promt", "Did you mean prompt?"),
        ("{{ text }}", "{text}", "{text}", "Write `{{ text }}`."),
        ("{{ text }}", "${text}", "${text}", "Write `{{ text }}`."),
        ("{{ text }}", "{{ text }", "{{ text }", "Close a variable with `}}`."),
        ("{{ text }}", "{{ text | lowercase }}", "lowercase", "Did you mean lower?"),
        ("== 503", "= 503", "when:", "Compare with `==`."),
        ("503 and", "503 &&", "when:", "Write `and`."),
        ("503 and", "503 ||", "when:", "Write `or`."),
        ("== 503", "== '503'", "when:", "error.status is a number"),
        ("error.status", "error.code", "when:", "It has: message, trigger, key, status."),
        ("type: integer", "type: int", "type: int", "Use one of: boolean, integer"),
        ("source: new", "source: [new, stuck]", "[new, stuck]", "Write a transition for each."),
    ],
)
async def test_check_names_the_line_and_the_fix(workspace, desk, old, new, at, fix):
    file = mistaken(workspace, old, new)
    line = next(n for n, text in enumerate(file.read_text().splitlines(), 1) if at in text)
    found = await diagnose(file, Settings(), [desk.tool], ["desk"])
    assert any((p.severity, p.line) == ("error", line) and fix in p.message for p in found), found


async def test_a_misspelt_state_is_one_error(workspace):
    (found,) = await diagnose(mistaken(workspace, "dest: approved", "dest: aproved"), Settings())
    assert found.message == "There is no state named aproved. Did you mean approved?"


def test_a_misspelt_approval_never_runs_unapproved(workspace):
    with pytest.raises(DefinitionError, match=r"Did you mean approval\?"):
        Synth(mistaken(workspace, "approval: {", "aproval: {"))


async def test_a_file_name_that_starts_as_an_input_does_is_no_fault(workspace, desk):
    file = mistaken(workspace, "{title: title,", "{title: title.txt,")
    assert await diagnose(file, Settings(), [desk.tool], ["desk"]) == []


@pytest.mark.parametrize(
    ("read", "message"),
    [
        ("sub.memory.titel", "sub.memory has no field titel. Did you mean title?"),
        ("sub.memory.title > 3", "sub.memory.title is text"),
        ("sub.memory.title ~ sub.memory.text ~ sub.memory.ticket.id", None),
    ],
)
async def test_a_called_synths_memory_is_checked(workspace, read, message):
    mistaken(workspace, "", "")
    call = {"key": "sub", "synth": "ticket.yml", "input_name_map": {"sender": "a", "text": "b"}}
    caller = machine(step("go", "a", "b", call, {"key": "out", "jinja": f"{{{{ {read} }}}}"}, inputs=["sub"]))
    (workspace / "caller.json").write_text(json.dumps(caller))
    found = await diagnose(workspace / "caller.json", Settings())
    assert [p.message[: len(message or "")] for p in found] == ([message] if message else [])


def test_services_given_as_in_a_config_are_refused_with_the_right_form(workspace):
    with pytest.raises(ConfigError, match=r"\[Tool\("):
        Synth(mistaken(workspace, "", ""), tools={"desk": "desk.json"})


async def test_the_example_itself_has_no_fault(workspace, desk):
    assert await diagnose(mistaken(workspace, "", ""), Settings(), [desk.tool], ["desk"]) == []


async def test_the_published_definitions_have_no_errors():
    for file in need_data("synths").glob("*.yml"):
        assert [p for p in await diagnose(file, Settings()) if p.severity == "error"] == []


@pytest.mark.parametrize(("old", "new"), [("POST /tickets", "/ticket"), (COUNTER, '"{{ failures + 1 }}"}')])
async def test_a_run_checks_before_its_first_call(workspace, app, model, desk, old, new):
    synth = Synth(mistaken(workspace, old, new), tools=[desk.tool], host=app)
    with pytest.raises(TransitionFailed, match=r"ticket\.yml:\d+: "):
        await synth.trigger("draft", {"sender": "ann@example.com", "text": "It leaks."})
    assert (model.requests, desk.calls) == ([], [])
