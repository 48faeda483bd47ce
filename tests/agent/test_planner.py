import pytest

from synapse import Cartridge, Synapse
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
    assert model.offered == ["define_function"]
    assert (
        "- manuals(query: string, limit?: integer): Search the manuals."
        in model.requests[0]["messages"][0]["content"]
    )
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
