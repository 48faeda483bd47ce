import json

import pytest

from synapse import Cartridge, Synapse
from synapse.synth import Synth, TransitionError
from synapse.synth.lint import check
from tests.needs import ROOT

EXAMPLES = ROOT / "examples" / "synths"
REPORT = {"service": "no-such-daemon", "symptom": "It refuses connections."}


def test_the_examples_have_no_faults():
    assert [check(file) for file in EXAMPLES.glob("*.yml")] == [[]] * 4


async def test_an_incident_is_looked_into_with_the_real_tools_and_escalated(model):
    model.script(json.dumps({"cause": "It is not installed.", "restart_helps": False}))
    synth = Synth(EXAMPLES / "incident.yml")
    assert "will not help" in (await synth.trigger("investigate", REPORT))["briefing"]
    assert "no such unit or process" in model.last_message
    with pytest.raises(TransitionError, match="only when assessment"):
        await synth.trigger("restart")
    assert (await synth.trigger("escalate"))["note"].startswith("Escalated: no-such-daemon was not restarted")


@pytest.mark.parametrize(("running", "state"), [(True, "resolved"), (False, "escalated")])
async def test_one_approval_covers_an_incidents_restart(running, state):
    units, restarted, asked = Cartridge("units"), [], []

    @units.tool(effect="write")
    def restart_service(name: str) -> dict:
        """Restarts a service."""
        restarted.append(name)
        return {"running": running, "state": "failed"}

    memory = {"service": "web", "assessment": {"cause": "It hung.", "restart_helps": True}}
    async with Synapse([units], builtins=False, approve=lambda a: asked.append(a.reason) or True) as host:
        synth = Synth(EXAMPLES / "incident.yml", memory, host=host, state="assessed")
        await synth.trigger("restart")
    assert asked == ['It hung.\nIt calls restart_service(name="web").']
    assert (restarted, synth.current_state()) == (["web"], state)


async def test_release_notes_are_drafted_and_revised(model):
    def sort(body):
        verb, _, rest = body["messages"][-1]["content"].partition(" ")
        return json.dumps({"kind": {"Add": "new", "Fix": "fixed"}.get(verb, "internal"), "line": rest})

    model.otherwise = sort
    synth = Synth(EXAMPLES / "release_notes.yml")
    drafted = await synth.trigger("draft", {"version": "1.2", "commits": "Fix a\nAdd b\n\nTidy c\nAdd d\n"})
    assert drafted["notes"] == "# 1.2\n\n## New\n\n- b\n- d\n\n## Fixed\n\n- a"
    model.script("Shorter.")
    revised = await synth.trigger("revise", {"wish": "Cut it."})
    assert revised == {"earlier_drafts": [drafted["notes"]], "notes": "Shorter."}


async def test_a_quiz_goes_on_until_the_answer_is_right(model):
    questions = [{"question": f"{n} + 1?", "answer": str(n + 1)} for n in range(3)]
    marks = [{"verdict": "wrong", "comment": "Lower."}, {"verdict": "right", "comment": "Yes."}]
    model.script(*map(json.dumps, (questions, *marks)))
    synth = Synth(EXAMPLES / "quiz.yml")
    await synth.trigger("set_questions", {"subject": "sums"})
    await synth.trigger("choose", {"chosen": questions[1:2]})
    for attempt, ending in (("3", ("answering", "Lower.")), ("2", ("passed", "Yes."))):
        await synth.trigger("answer", {"attempt": attempt})
        assert (synth.current_state(), synth.memory["shown"]) == ending


def test_the_manual_opens_with_the_ticket_example():
    manual = (ROOT / "docs/synths.md").read_text()
    assert manual.partition("```yaml\n")[2].partition("```")[0] == (EXAMPLES / "ticket.yml").read_text()


@pytest.mark.parametrize(
    ("faults", "decision", "state", "failures", "titles"),
    [
        ([], True, "filed", 0, ["Kettle leaks"]),
        ([], {"title": "Leak"}, "filed", 0, ["Leak"]),
        ([], False, "dropped", 0, []),
        ([503, 503], True, "filed", 2, ["Kettle leaks"]),
        ([503, 503, 503], True, "stuck", 2, []),
        ([422], True, "stuck", 0, []),
    ],
)
async def test_a_ticket_takes_each_branch(app, model, desk, faults, decision, state, failures, titles):
    model.script("Kettle leaks")
    desk.faults += faults
    synth = Synth(EXAMPLES / "ticket.yml", tools=[desk.tool], host=app, approve=lambda _: decision)
    await synth.trigger("draft", {"sender": "ann@example.com", "text": "My kettle leaks."})
    assert (synth.current_state(), synth.memory["failures"]) == (state, failures)
    assert [ticket.title for ticket in desk.tickets] == titles
