"""Small definitions for tests."""

import json

from synapse.synth import Synth

TEXT = {"type": "string"}


def step(trigger="go", source="a", dest="b", *outputs, inputs=(), **more):
    declared = [{"key": item} if isinstance(item, str) else item for item in inputs]
    return {
        "trigger": trigger,
        "source": source,
        "dest": dest,
        "inputs": declared,
        "outputs": list(outputs),
        **more,
    }


def machine(*transitions, **top):
    names = dict.fromkeys(t[end] for t in transitions for end in ("source", "dest"))
    states = [{"name": name} for name in names]
    return {
        "initial_state": transitions[0]["source"],
        "states": states,
        "transitions": list(transitions),
        **top,
    }


def one(*outputs, memory=None, inputs=None, transition=None, **options):
    """A synth whose trigger `go` runs these outputs. All of memory is declared unless `inputs` says."""
    declared = list(memory or ()) if inputs is None else inputs
    return Synth(
        machine(step("go", "a", "b", *outputs, inputs=declared, **transition or {})), memory, **options
    )


async def value(output, memory=None, **options):
    return (await one({"key": "out", **output}, memory=memory, **options).trigger("go"))["out"]


async def events(synth, trigger="go", params=None):
    return [event async for event in synth.streaming_trigger(trigger, params)]


def configure(folder, monkeypatch, **synths):
    """Writes each definition, or (definition, entry's other keys), and a trusted config that names them."""
    entries = {}
    for name, given in synths.items():
        definition, more = given if isinstance(given, tuple) else (given, {})
        (folder / f"{name}.json").write_text(json.dumps(definition))
        entries[name] = {"file": f"{name}.json", **more}
    (folder / ".synapserc").write_text(json.dumps({"synths": entries}))
    monkeypatch.setenv("SYNAPSE_TRUST", "true")
