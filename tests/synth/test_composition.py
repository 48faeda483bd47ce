"""Synths that call synths, and outputs that run side by side."""

import asyncio
import json

import pytest

from synapse.synth import DefinitionError, Synth, TransitionFailed
from synapse.synth.lint import check
from tests.synth.machines import TEXT, machine, one, step, value

N = {"key": "n", "required": True, "schema": {"type": "integer"}}
DOUBLE = {"key": "twice", "jinja": "{{ n * 2 }}", "schema": {"type": "integer"}}


def save(folder, name, config):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(config))
    return name


async def test_a_called_synth_is_found_beside_its_caller_and_runs_to_its_end(workspace):
    save(
        workspace,
        "flows/double.json",
        machine(step("go", "a", "b", DOUBLE, inputs=[N]), step("end", "b", "c")),
    )
    call = {"key": "out", "synth": "double.json", "input_name_map": {"n": "{{ x + 1 }}"}}
    synth = Synth(save(workspace, "flows/main.json", machine(step("go", "a", "b", call, inputs=["x"]))))
    assert await synth.trigger("go", {"x": 2}) == {"out": {"state": "c", "memory": {"n": 3, "twice": 6}}}


async def test_a_called_synth_runs_once_for_each_item_of_a_loop(workspace):
    save(workspace, "double.json", machine(step("go", "a", "b", DOUBLE, inputs=[N]), step("other", "a", "c")))
    loop = {"matrix": {"n": [1, 2]}, "concurrency": 2}
    found = await value({"synth": "double.json", "trigger": "go", "input_name_map": {"n": "n"}, "loop": loop})
    assert [each["memory"]["twice"] for each in found] == [2, 4]


async def test_a_called_synth_uses_its_callers_model_settings(workspace):
    save(
        workspace, "say.json", machine(step("go", "a", "b", {"key": "said", "prompt": "Hi", "schema": TEXT}))
    )
    found = await value({"synth": "say.json"}, model_config={"executor": "lorem"})
    assert found["memory"]["said"].startswith("lorem")


async def test_a_refusal_in_a_called_synth_takes_its_callers_branch(workspace, app):
    save(workspace, "ask.json", machine(step(approval="admin")))
    config = machine(
        step("go", "a", "b", {"key": "x", "synth": "ask.json"}, on_refusal="no"), step("no", "a", "c")
    )
    synth = Synth(config, host=app, approve=lambda _: False)
    await synth.trigger("go")
    assert synth.memory["error"]["message"] == "In ask.json: go failed: It was not approved."


def test_synths_that_call_one_another_are_refused(workspace):
    for name, other in (("a.json", "b.json"), ("b.json", "a.json")):
        save(workspace, name, machine(step("go", "a", "b", {"key": "x", "synth": other})))
    with pytest.raises(DefinitionError, match=r"b\.json:1: error: .*a\.json calls itself"):
        Synth("a.json")


async def test_a_group_runs_at_once_and_later_outputs_see_it():
    together = asyncio.Barrier(2)

    async def meet(_memory):
        await together.wait()
        return "met"

    group = {"parallel": [{"key": "x", "udf": "meet"}, {"key": "y", "udf": "meet"}]}
    synth = one(
        group, {"key": "z", "jinja": "{{ x }} {{ y }}"}, inputs="xy", user_defined_functions={"meet": meet}
    )
    assert await synth.trigger("go") == {"x": "met", "y": "met", "z": "met met"}


async def test_a_failure_in_a_group_lets_the_others_finish_and_keeps_nothing():
    finished = []

    async def slow(_memory):
        await asyncio.sleep(0.01)
        finished.append(True)

    group = {"parallel": [{"key": "x", "udf": "slow"}, {"key": "y", "jinja": "{{ 1 / 0 }}"}]}
    synth = one(group, user_defined_functions={"slow": slow})
    with pytest.raises(TransitionFailed, match="failed at y"):
        await synth.trigger("go")
    assert (finished, synth.memory) == ([True], {})


def test_check_finds_an_output_that_depends_on_its_own_group():
    group = {"parallel": [{"key": "x", "jinja": "1"}, {"key": "y", "jinja": "{{ x }}"}]}
    (problem,) = check(machine(step("go", "a", "b", group, inputs="x")))
    assert problem.message == "This reads x, which is written at the same time. Move it after the group."
