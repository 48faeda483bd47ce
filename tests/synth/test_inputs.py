"""The inputs of a trigger, and what guards make of them."""

import json
import random

import pytest

from synapse import Synapse
from synapse.synth import InputError, InputWarning, Synth, TransitionError, TransitionFailed
from synapse.synth.schemas import type_name
from synapse.synth.values import from_text
from tests.synth.machines import TEXT, configure, machine, one, step

CLASSIFY = {"key": "kind", "prompt": "Classify: {{ text }}", "schema": TEXT}


@pytest.mark.parametrize(
    ("params", "memory", "message"),
    [
        ({"txt": "Hi"}, {}, r"no input named txt\. Did you mean text\?"),
        ({"message": "Hi"}, {"text": "the one before"}, r"no input named message\. It takes: text"),
        ({}, {}, "go needs text"),
        ({"text": None}, {}, "go needs text"),
    ],
)
async def test_a_wrong_or_missing_input_is_refused_before_the_model_is_asked(model, params, memory, message):
    with pytest.raises(InputError, match=message):
        await one(CLASSIFY, memory=memory, inputs=["text"]).trigger("go", params)
    assert model.requests == []


async def test_a_stored_instance_refuses_the_same_input(workspace, monkeypatch):
    configure(workspace, monkeypatch, s=machine(step("go", "a", "b", CLASSIFY, inputs=["text"])))
    async with Synapse(builtins=False) as synapse:
        with pytest.raises(InputError, match="Did you mean text"):
            await synapse.synths.trigger_run(await synapse.synths.create("s"), "go", {"txt": "Hi"})


async def test_an_optional_input_may_be_left_out():
    synth = one(CLASSIFY, inputs=[{"key": "text", "required": False}], model_config={"executor": "lorem"})
    assert (await synth.trigger("go"))["kind"].startswith("lorem")


async def test_an_extra_input_only_warns_when_none_is_left_out():
    with pytest.warns(InputWarning, match="Nothing reads the input trace_id"):
        await one(inputs=["text"]).trigger("go", {"text": "Hi", "trace_id": 1})


async def test_text_is_converted_to_its_inputs_type_before_the_guard():
    synth = one(inputs=[{"key": "n", "schema": {"type": "integer"}}], transition={"when": "n < 5"})
    await synth.trigger("go", {"n": "3"})
    assert synth.memory == {"n": 3}


def test_a_value_survives_being_printed_and_read_back():
    draw = random.Random(0)

    def value(depth):
        scalars = [draw.randint(-(10**20), 10**20), draw.random(), True, None, 'it\'s "é"\n', "5"]
        nested = [[value(depth - 1)], {"k'": value(depth - 1)}] if depth else []
        return draw.choice(scalars + nested * 3)

    for given in (each for each in (value(3) for _ in range(200)) if not isinstance(each, str)):
        schema = {"type": type_name(given)}
        assert from_text(str(given), schema) == from_text(json.dumps(given), schema) == given


async def test_a_guard_that_fails_on_types_names_the_variable_and_the_line(workspace):
    (workspace / "s.yml").write_text(
        "initial_state: a\nstates: [a]\ntransitions:\n"
        "  - {trigger: go, source: a, dest: a, inputs: [job],\n     when: job.tries < 3}\n"
    )
    with pytest.raises(TransitionError, match=r"guard of go failed \(s\.yml:5\).*job\.tries is text"):
        await Synth("s.yml").trigger("go", {"job": {"tries": "1"}})


@pytest.mark.parametrize("name", ["items", "keys", "values", "update"])
async def test_a_key_wins_over_the_method_of_its_name(name):
    synth = one(memory={"pods": {name: []}}, transition={"when": f"pods.{name}"})
    with pytest.raises(TransitionError, match="only when"):
        await synth.trigger("go")


@pytest.mark.parametrize(("guard", "pods"), [("pods.items", {}), ("pods['items']", {}), ("pods.count", [])])
async def test_a_method_that_is_not_called_never_passes_a_guard(guard, pods):
    with pytest.raises(TransitionError, match="has no attribute"):
        await one(memory={"pods": pods}, transition={"when": guard}).trigger("go")


async def test_a_chain_that_lacks_an_input_stops_before_its_first_model_call(model):
    first = {"key": "said", "prompt": "Hello", "schema": TEXT}
    config = machine(step("go", "a", "b", first, after="on"), step("on", "b", "c", CLASSIFY, inputs=["text"]))
    with pytest.raises(TransitionFailed, match="on needs text"):
        await Synth(config).trigger("go")
    assert model.requests == []


def test_the_published_module_paths_import():
    from synapse import synth
    from synapse.synth.machine import ObjectStore
    from synapse.synth.rag import RAG
    from synapse.synth.tools import Tool
    from synapse.synth.user_defined_functions import udf

    assert (ObjectStore, RAG, Tool, udf) == (synth.ObjectStore, synth.RAG, synth.Tool, synth.udf)
