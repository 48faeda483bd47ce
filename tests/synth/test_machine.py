import asyncio
import json
import subprocess
import sys

import pytest

import synapse.synth
from synapse.synth import InputWarning, Synth, TransitionError, TransitionFailed, YieldTasks, udf
from tests.synth.machines import events, machine, one, step


def test_public_names():
    assert set(synapse.synth.__all__) == {
        *("Synth", "Tool", "RAG", "RAGConfig", "ObjectStore", "udf", "YieldTasks", "TransitionError"),
        *("DefinitionError", "InputError", "InputWarning", "QdrantRAG", "TransitionFailed"),
    }
    assert all(getattr(synapse.synth, name) for name in synapse.synth.__all__)


async def test_memory_is_initial_memory_then_memory_params_and_outputs():
    joined = {"key": "out", "jinja": "{{ x }}{{ y }}{{ z }}"}
    config = machine(step("go", "a", "b", joined, inputs="xyz"), initial_memory={"x": 1, "y": 1, "z": 1})
    synth = Synth(config, memory={"y": 2, "z": 2}, user="ann", session_id="s")
    assert await synth.trigger("go", params={"z": 3}) == {"out": "123"}
    assert (synth.current_state(), synth.memory) == ("b", {"x": 1, "y": 2, "z": 3, "out": "123"})


async def test_synths_made_from_one_definition_share_no_memory():
    config = machine(step("go", "a", "a", {"key": "n", "udf": "add"}), initial_memory={"seen": []})
    first = Synth(config, user_defined_functions={"add": lambda memory: memory["seen"].append(1)})
    await first.trigger("go")
    assert (first.memory["seen"], Synth(config).memory["seen"]) == ([1], [])


async def test_one_trigger_may_leave_several_states_and_no_others():
    synth = Synth(machine(step("next", "a", "b"), step("next", "b", "c"), step("back", "b", "a")))
    with pytest.raises(TransitionError, match=r"'back' leaves a\. Use one of: next"):
        await synth.trigger("back")
    await synth.trigger("next")
    offered = synth.interfaces_for_available_triggers()
    assert [(t.trigger, t.source, t.dest) for t in offered] == [("next", "b", "c"), ("back", "b", "a")]
    await synth.trigger("next")
    with pytest.raises(TransitionError, match="Nothing leaves it"):
        await events(synth, "next")


async def test_events_come_in_order_and_are_json():
    seen = await events(one({"key": "out", "jinja": "hi {{ x }}"}, memory={"x": 1}))
    assert [event[0] for event in seen] == [
        *("MACHINE_UPDATE", "INPUTS", "SET_ACTIVE_OUTPUT", "SET_MEMORY", "OUTPUT_COMPLETED"),
        *("TRANSITION_COMPLETED", "MACHINE_UPDATE"),
    ]
    assert seen[0][1][0]["trigger"] == "go"
    assert seen[0][2:] == [{"x": 1}, "a", "go"]
    assert seen[3] == [YieldTasks.SET_MEMORY, "out", "hi 1"]
    assert json.loads(json.dumps(seen))[-1] == ["MACHINE_UPDATE", [], {"x": 1, "out": "hi 1"}, "b", "go"]


async def test_a_failed_transition_restores_state_and_memory():
    @udf
    def spoil(memory):
        memory["deep"]["list"].append(2)
        raise ValueError("no")

    outputs = [{"key": "first", "jinja": "done"}, {"key": "second", "udf": "spoil"}]
    synth = one(*outputs, memory={"deep": {"list": [1]}}, user_defined_functions={"spoil": spoil})
    with pytest.raises(TransitionFailed, match="go failed at second: spoil raised ValueError: no"):
        await synth.trigger("go", {"given": 1})
    assert (await events(synth))[-1] == ["FAILED", "second", "spoil raised ValueError: no"]
    assert (synth.current_state(), synth.memory) == ("a", {"deep": {"list": [1]}})


async def test_after_follows_a_name_or_a_memory_value():
    choose = {"key": "next", "jq": ".verdict.action", "schema": {"type": "string"}}
    config = machine(
        step("go", "a", "b", after="decide"),
        step("decide", "b", "c", choose, after="memory_key:next"),
        step("win", "c", "won"),
        step("lose", "c", "lost"),
    )
    for action, state in (("win", "won"), ("lose", "lost"), (None, "c")):
        synth = Synth(config)
        await synth.trigger("go", {"verdict": {"action": action}})
        assert synth.current_state() == state
    synth = Synth(config)
    with pytest.raises(TransitionFailed, match="No trigger named 'draw' leaves c"):
        await synth.trigger("go", {"verdict": {"action": "draw"}})
    assert synth.current_state() == "c"


async def test_an_endless_after_cycle_stops_at_the_limit():
    synth = Synth(machine(step("ping", "a", "b", after="pong"), step("pong", "b", "a", after="ping")))
    seen = await events(synth, "ping")
    assert sum(event[0] == "TRANSITION_COMPLETED" for event in seen) == 10_000
    assert seen[-1][0] == "FAILED"
    assert "limit of 10,000 transitions" in seen[-1][2]


async def test_the_first_transition_whose_guard_holds_is_taken():
    config = machine(
        step("go", "a", "big", inputs=["n"], when="n > 10"),
        step("go", "a", "small", inputs=["n"], when="{{ n > 0 }}"),
    )
    synth = Synth(config)
    with pytest.raises(TransitionError, match="only when n > 10 or"):
        await synth.trigger("go", {"n": 0})
    assert synth.memory == {}
    await synth.trigger("go", {"n": 3})
    assert synth.current_state() == "small"


async def test_a_guard_ends_an_after_cycle():
    count = {"key": "n", "jq": ".n + 1", "schema": {"type": "object"}}
    synth = Synth(machine(step("up", "a", "a", count, inputs=["n"], when="n < 5", after="up")), {"n": 0})
    assert await synth.trigger("up") == {"n": 5}


async def test_an_input_that_breaks_its_schema_warns_unless_strict():
    inputs = [{"key": "n", "schema": {"type": "integer"}}]
    with pytest.warns(InputWarning, match="Input n of go does not match"):
        await one(inputs=inputs).trigger("go", {"n": "x"})
    with pytest.raises(TransitionFailed, match="'x' is not of type 'integer'"):
        await one(inputs=inputs, strict=True).trigger("go", {"n": "x"})


async def test_triggers_on_one_synth_never_interleave():
    async def add(memory):
        before = memory["n"]
        await asyncio.sleep(0)
        return before + 1

    config = machine(step("add", "a", "a", {"key": "n", "udf": "add"}))
    synth = Synth(config, {"n": 0}, user_defined_functions={"add": add})
    await asyncio.gather(*(synth.trigger("add") for _ in range(20)))
    assert synth.memory["n"] == 20


async def test_leaving_a_stream_early_undoes_the_transition():
    outputs = [{"key": "first", "jinja": "x"}, {"key": "second", "udf": "wait"}]
    synth = one(*outputs, user_defined_functions={"wait": lambda _: asyncio.Event().wait()})
    stream = synth.streaming_trigger("go")
    async for event in stream:
        if event[0] == "SET_MEMORY":
            break
    await stream.aclose()
    assert (synth.current_state(), synth.memory) == ("a", {})


async def test_postprocess_functions_run_after_each_transition():
    def tidy(memory):
        memory["out"] = memory["out"].upper()

    synth = one({"key": "out", "jinja": "x"}, postprocess_functions=[tidy])
    assert await synth.trigger("go") == {"out": "X"}


async def test_an_approval_is_put_to_the_callback_and_audited(synapse):
    asked = []
    transition = {"approval": {"role": "moderator", "reason": "Restarts {{ service }}."}}

    def synth(approve):
        return one(memory={"service": "web"}, transition=transition, host=synapse, approve=approve)

    with pytest.raises(TransitionFailed, match="needs approval"):
        await synth(None).trigger("go")
    with pytest.raises(TransitionFailed, match="was not approved"):
        await synth(asked.append).trigger("go")
    assert (asked[0].role, asked[0].reason, asked[0].arguments) == (
        "moderator",
        "Restarts web.",
        {"service": "web"},
    )
    await (approved := synth(lambda _: True)).trigger("go")
    assert approved.current_state() == "b"
    statuses = [entry.status for entry in await synapse.audit.entries(phase="decision")]
    assert statuses == ["approved", "declined", "unanswered"]


async def test_an_approval_covers_only_the_calls_that_were_shown(app, shop):
    asked = []
    outputs = [
        {"key": "first", "tool": "order", "input_name_map": {"item": "fruit"}},
        {"key": "fruit", "jinja": "limes"},
        {"key": "second", "tool": "order", "input_name_map": {"item": "fruit"}},
        {"key": "third", "tool": "discard", "input_name_map": {"item": "kiwis"}},
    ]
    options = {"memory": {"fruit": "figs"}, "host": app, "approve": lambda a: asked.append(a.tool) or True}
    await one(*outputs, transition={"approval": "moderator"}, **options).trigger("go")
    assert (asked, shop.orders) == (["synth.go", "order", "discard"], ["figs", "limes"])
    await one(outputs[0], transition={"approval": "requester"}, **options).trigger("go")
    assert asked[3:] == ["synth.go", "order"]


def test_a_plain_script_needs_no_server_model_or_home(tmp_path):
    lorem = {"key": "out", "prompt": "x", "schema": {"type": "string"}, "model_config": {"executor": "lorem"}}
    script = f"""
import asyncio, sys
from synapse.synth import Synth
synth = Synth({machine(step("go", "a", "a", lorem))!r})
for _ in range(2):
    print(asyncio.run(synth.trigger("go"))["out"][:11])
print([name for name in ("dbos", "fastapi", "pydantic_ai", "numpy", "httpx2") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("lorem ipsum\nlorem ipsum\n[]\n", "")
    assert not (tmp_path / "home").exists()
