from pathlib import Path

import pytest

from synapse import Cartridge, Steering, Synapse
from tests.coding import write
from tests.fakes.model import call, define

PLAN = '''def check_cpu() -> str:
    """The CPU's load, with advice when it is high."""
    # 1. Read the CPU
    load = cpu()
    # 2. If it is over 90%, search the manuals
    if load > 90:
        return manuals(query=f"cpu at {load}")
    return f"Fine at {load}%"
'''


@pytest.fixture
async def machine(model):
    cartridge, state = Cartridge("machine"), {"load": 95, "restarts": 0}

    @cartridge.tool(effect="read")
    def cpu() -> int:
        """The CPU's load."""
        return state["load"]

    @cartridge.tool(effect="read")
    def manuals(query: str, limit: int = 5) -> str:
        """Search the manuals."""
        return f"Advice on {query}"

    @cartridge.tool(effect="write")
    def restart() -> None:
        """Restart it."""
        state["restarts"] += 1

    async with Synapse([cartridge], builtins=False, approve=lambda _: True) as synapse:
        synapse.state = state
        yield synapse


async def planned(synapse, request="check the cpu"):
    return [event async for event in synapse.stream(request, plan=True)]


async def test_a_plan_is_shown_then_run_and_kept_as_a_function(machine, model):
    model.script(define(PLAN))
    events = await planned(machine)

    assert events[-1].answer == "Advice on cpu at 95"
    order = [getattr(e, "tool", "plan") for e in events if e.type in ("plan", "tool_started")]
    assert order == ["define_function", "plan", "cpu", "manuals", "plan"]
    shown = next(event for event in events if event.type == "plan")
    assert [step["text"] for step in shown.steps] == ["Read the CPU", "If it is over 90%, search the manuals"]
    assert shown.code == PLAN

    machine.state["load"] = 10
    repeat = await machine.ask("check the cpu")
    assert (repeat.answer, repeat.model_calls) == ("Fine at 10%", 0)


async def test_an_invalid_plan_is_not_shown_and_a_failed_one_is_planned_again(machine, model):
    model.script(
        define(PLAN.replace("cpu()\n", "gpu()\n")),
        define(PLAN.replace("load > 90", "load / 0")),
        f"Plan:\n```python\n{PLAN}```",
    )
    events = await planned(machine)
    assert events[-1].answer == "Advice on cpu at 95"
    assert "gpu is not a tool" in model.requests[1]["messages"][-1]["content"]
    assert "ZeroDivisionError" in model.last_message
    assert len([event for event in events if event.type == "plan" and event.code]) == 2


async def test_the_model_may_read_a_plans_result_before_it_answers(machine, model):
    model.script(define(PLAN, final=False), "It is busy.")
    assert (await planned(machine))[-1].answer == "It is busy."
    assert "Advice on cpu" in model.last_message


async def test_nothing_runs_outside_a_plan_and_planning_gives_up(machine, model):
    model.otherwise = call("restart")
    result = (await planned(machine))[-1]
    assert (result.status, result.model_calls, machine.state["restarts"]) == ("incomplete", 3, 0)


async def test_a_plan_that_fails_after_a_write_is_not_tried_again(machine, model):
    model.otherwise = define(
        'def bounce() -> float:\n    """Restart."""\n    restart()\n    return cpu() / 0'
    )
    result = (await planned(machine, "restart the machine"))[-1]
    assert (result.status, machine.state["restarts"]) == ("incomplete", 1)
    assert "restart()" in result.error


STEPS = "It subtracts.\n\n**Plan:**\n1. Change `-` to `+` in calc.py\n2. Run the tests"
FIX = call("edit_file", path="calc.py", old_string="-", new_string="+")
FIXING = '''def fix() -> str:
    """Fix it."""
    # 1. Edit
    return edit_file(path="calc.py", old_string="-", new_string="+")
'''


@pytest.fixture
def calc():
    write({"calc.py": "a - b\n"})
    return Path("calc.py").read_text


async def test_the_model_reads_first_and_edits_only_once_the_plan_is_approved(synapse, model, calc):
    seen = []
    synapse.approve = lambda approval: not seen.append((approval.arguments["plan"], calc()))
    model.script(call("read_file", path="calc.py"), FIX, STEPS, FIX, "Fixed.")
    events = await planned(synapse, "fix calc.py")
    assert "a - b" in model.requests[1]["messages"][-1]["content"]
    assert "no plan is approved" in model.requests[2]["messages"][-1]["content"]
    assert seen == [(STEPS, "a - b\n")]
    assert [step["text"] for e in events if e.type == "plan" for step in e.steps][1] == "Run the tests"
    assert (events[-1].answer, calc()) == ("Fixed.", "a + b\n")


@pytest.mark.parametrize("plan", [STEPS, define(FIXING)])
@pytest.mark.parametrize("approve", [None, lambda _: False])
async def test_a_plan_that_is_not_approved_changes_nothing(synapse, model, calc, plan, approve):
    synapse.approve = approve
    model.script(plan)
    result = (await planned(synapse, "fix calc.py"))[-1]
    assert (result.status, calc()) == ("incomplete", "a - b\n")
    assert ("1. " in result.answer) == (approve is None)


async def test_a_plan_is_revised_when_the_user_says_what_to_change(synapse, model, calc):
    steering, answers = Steering(), iter(["leave the tests", ""])

    def approve(_):
        steering.add(next(answers))
        return not steering.pending

    synapse.approve = approve
    model.script(STEPS, "Plan:\n1. Edit", FIX, "Fixed.")
    await synapse.ask("fix calc.py", plan=True, steering=steering)
    assert model.requests[1]["messages"][-1]["content"].endswith("leave the tests")
    assert calc() == "a + b\n"


async def test_a_child_agent_cannot_write_during_planning(synapse, model, calc):
    model.script(call("spawn_agent", task="fix calc.py"), FIX, "Refused.", "Nothing to do.")
    await planned(synapse, "fix calc.py")
    assert calc() == "a - b\n"


async def test_a_planned_edit_is_not_learned(synapse, model, calc):
    synapse.approve = lambda _: True
    model.script(define(FIXING))
    events = await planned(synapse, "fix calc.py")
    assert (events[-1].status, calc()) == ("done", "a + b\n")
    assert "function_learned" not in [event.type for event in events]
    assert "fix" not in [function.name for function in await synapse.functions.list()]


async def test_a_numbered_answer_is_not_taken_for_a_plan(synapse, model):
    model.script("There are two ways:\n1. Add\n2. Subtract")
    assert (await planned(synapse, "how could it work?"))[-1].status == "done"
