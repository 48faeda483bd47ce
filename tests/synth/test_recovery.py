"""Retries, error and refusal branches, and edits at an approval."""

import pytest

from synapse.synth import Synth, TransitionFailed
from synapse.synth.definition import RetryPolicy
from tests.synth.machines import events, machine, one, step

FILE = {
    "key": "ticket",
    "tool": "desk",
    "route": "/tickets",
    "input_name_map": {"title": "x", "customer_id": 7},
}
QUICK = {"times": 2, "delay": 0.001}


def test_the_delay_grows_up_to_its_limit():
    assert [RetryPolicy(max_delay=5).seconds_before(number) for number in (1, 2, 3, 4)] == [1, 2, 4, 5]


async def test_an_outage_is_retried_without_repeating_earlier_outputs(app, desk):
    desk.faults += [503, 429]
    look = {"key": "who", "tool": "desk", "route": "/customers/ann@example.com"}
    seen = await events(one(look, FILE, transition={"retry": QUICK}, tools=[desk.tool], host=app))
    assert [event[1:4] for event in seen if event[0] == "RETRY"] == [
        ["ticket", 1, 0.001],
        ["ticket", 2, 0.002],
    ]
    assert desk.calls == ["GET /customers/ann@example.com", *["POST /tickets"] * 3]
    assert len(desk.tickets) == 1


@pytest.mark.parametrize(("faults", "calls"), [([422], 1), ([401], 1), ([500] * 5, 3)])
async def test_retries_end_at_their_limit_and_never_repeat_a_refusal(app, desk, faults, calls):
    desk.faults += faults
    with pytest.raises(TransitionFailed, match=str(faults[0])):
        await one({**FILE, "retry": QUICK}, tools=[desk.tool], host=app).trigger("go")
    assert len(desk.calls) == calls


async def test_a_write_that_timed_out_is_not_retried(service, monkeypatch):
    monkeypatch.setenv("SYNAPSE_TOOL_TIMEOUT", "1")
    slow = {"key": "x", "tool": "svc", "route": "/api/slow", "retry": QUICK}
    seen = await events(one(slow, tools=[service.tool()]))
    assert "may still have taken effect" in seen[-1][2]
    assert "RETRY" not in [event[0] for event in seen]


async def test_the_error_branch_starts_from_the_old_memory_with_the_inputs_and_the_error():
    outputs = [{"key": "half", "jinja": "done"}, {"key": "rest", "udf": "fail"}]
    config = machine(
        step("go", "a", "b", *outputs, inputs=["x"], on_error="oops"), step("oops", "a", "failed")
    )
    synth = Synth(config, user_defined_functions={"fail": lambda _: 1 / 0})
    seen = await events(synth, "go", {"x": 1})
    message = "<lambda> raised ZeroDivisionError: division by zero"
    assert ["FAILURE_HANDLED", "rest", message, "oops"] in seen
    assert synth.current_state() == "failed"
    assert synth.memory == {
        "x": 1,
        "error": {"message": message, "trigger": "go", "key": "rest", "status": None},
    }


async def test_an_error_that_no_guard_takes_fails_the_trigger():
    broken = {"key": "out", "jinja": "{{ 1 / 0 }}"}
    config = machine(step("go", "a", "b", broken, on_error="oops"), step("oops", "a", "c", when="false"))
    with pytest.raises(TransitionFailed, match="division by zero"):
        await Synth(config).trigger("go")


async def test_an_error_branch_that_leads_back_stops_at_the_limit():
    config = machine(step("go", "a", "b", {"key": "out", "jinja": "{{ 1 / 0 }}"}, on_error="go"))
    with pytest.raises(TransitionFailed, match="limit of 5 transitions"):
        await Synth(config, max_transitions=5).trigger("go")


async def test_a_declined_tool_call_takes_the_refusal_branch(app, shop):
    order = {"key": "out", "tool": "order", "input_name_map": {"item": "figs"}}
    go = step("go", "a", "b", order, on_error="oops", on_refusal="no")
    synth = Synth(
        machine(go, step("oops", "a", "failed"), step("no", "a", "refused")),
        host=app,
        approve=lambda _: False,
    )
    await synth.trigger("go")
    assert (synth.current_state(), shop.orders) == ("refused", [])


async def test_an_approver_edits_a_tools_arguments(app, shop):
    order = {"key": "out", "tool": "order", "input_name_map": {"item": "figs"}}
    await one(order, host=app, approve=lambda _: {"item": "limes"}).trigger("go")
    assert shop.orders == ["limes"]
    (decision,) = await app.audit.entries(phase="decision")
    assert decision.detail == {"edits": {"item": "limes"}}


async def test_an_edit_outlives_a_failure_that_a_branch_handles(app):
    decisions, asked = [{"amount": 30}, True], []

    def approve(approval):
        asked.append(approval.arguments["amount"])
        return decisions.pop(0)

    paid = {"key": "paid", "jinja": "{{ amount // tries }}"}
    pay = step("pay", "a", "b", paid, inputs=["amount", "tries"], approval="admin", on_error="again")
    again = step(
        "again", "a", "a", {"key": "tries", "jinja": "1", "schema": {"type": "integer"}}, after="pay"
    )
    synth = Synth(machine(pay, again), {"amount": 40, "tries": 0}, host=app, approve=approve)
    await synth.trigger("pay")
    assert (asked, synth.memory["paid"]) == ([40, 30], "30")


async def test_an_edit_that_no_guard_allows_does_not_reach_the_refusal_branch(app):
    pay = step("pay", inputs=["amount"], when="amount < 100", approval="admin", on_refusal="drop")
    synth = Synth(
        machine(pay, step("drop", "a", "c")), {"amount": 40}, host=app, approve=lambda _: {"amount": 500}
    )
    await synth.trigger("pay")
    assert (synth.state, synth.memory["amount"]) == ("c", 40)


async def test_an_edit_past_a_guard_goes_to_the_approver_that_the_guards_choose(app):
    asked = []

    def approve(approval):
        asked.append((approval.role, approval.arguments["amount"]))
        return approval.role == "moderator" and {"amount": 5000}

    small = step("pay", "a", "paid", inputs=["amount"], when="amount < 100", approval="moderator")
    large = step("pay", "a", "paid", inputs=["amount"], approval="admin")
    with pytest.raises(TransitionFailed, match="not approved"):
        await Synth(machine(small, large), host=app, approve=approve).trigger("pay", {"amount": 50})
    assert asked == [("moderator", 50), ("admin", 5000)]


@pytest.mark.parametrize(
    ("edits", "message"),
    [({"vip": True}, "no argument vip"), ({"n": "many"}, "must stay a number"), ({"n": 11}, "maximum")],
)
async def test_an_edit_must_fit_the_inputs(app, edits, message):
    inputs = [{"key": "n", "schema": {"type": "integer", "maximum": 10}}]
    synth = one(
        memory={"n": 1}, inputs=inputs, transition={"approval": "admin"}, host=app, approve=lambda _: edits
    )
    with pytest.raises(TransitionFailed, match=message):
        await synth.trigger("go")
