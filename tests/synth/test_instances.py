"""Stored instances, as the library and the agent use them."""

import asyncio
import json
import subprocess
import sys

import pytest

from synapse import Caller, Synapse
from synapse.errors import ConfigError, Denied, NotFound
from synapse.settings import Settings
from synapse.synth import TransitionError, doctor
from tests.fakes.model import call
from tests.fakes.servers import eventually
from tests.synth.machines import TEXT, configure, machine, step

ADD = {"key": "n", "jq": ".n + 1", "schema": {"type": "object"}}
NAME = {"key": "name", "ui_type": "text-field", "description": "Who?"}
GREETER = machine(
    step("greet", "a", "b", {"key": "text", "jinja": "Hi {{ name }}"}, inputs=[NAME, "vip"]),
    step("spoil", "b", "c", {"key": "text", "jinja": "spoilt"}, {"key": "x", "jinja": "{{ nothing }}"}),
    step("part", "b", "c"),
    description="Greets people.",
)


async def fire(synapse, instance, trigger, params=None, **caller):
    instance = await synapse.synths.instances.get(instance.id, Caller("local", "admin"))
    return await synapse.execute(await synapse.synths.trigger_run(instance, trigger, params, **caller))


async def test_an_instance_outlives_the_process_and_a_failure(either_database, workspace, monkeypatch):
    configure(workspace, monkeypatch, greeter=GREETER)
    async with Synapse(builtins=False) as synapse:
        instance = await synapse.synths.create("greeter", {"odd": "\0\ud800"})
        result = await fire(synapse, instance, "greet", {"name": "Ann"})
        assert json.loads(result.answer) == {"state": "b", "outputs": {"text": "Hi Ann"}}
    async with Synapse(builtins=False) as synapse:
        assert "'nothing' is undefined" in (await fire(synapse, instance, "spoil")).error
        stored = await synapse.synths.instances.get(instance.id, Caller("local", "admin"))
        assert (stored.state, stored.version, stored.run_id) == ("b", 1, None)
        assert stored.memory == {"odd": "\0\ud800", "name": "Ann", "text": "Hi Ann"}
        with pytest.raises(TransitionError, match="leaves b"):
            await fire(synapse, instance, "greet")


async def test_a_runs_events_mask_a_secret_however_it_came_into_memory(workspace, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "k3y-0f-the-sh0p")
    leak = step("leak", "b", "c", {"key": "text", "jinja": "{{ a }}{{ b }}"}, inputs=["a", "b", "text"])
    configure(workspace, monkeypatch, s=machine(step("go", "a", "b", after="leak"), leak))
    async with Synapse(builtins=False) as synapse:
        instance = await synapse.synths.create("s", {"text": "", "a": secret[:5], "b": secret[5:]})
        stored = await synapse.sessions.events((await fire(synapse, instance, "go")).run_id)
    published = [event.event for event in stored if event.type == "synth"]
    assert ["SET_MEMORY", "text", "[secret]"] in published
    assert published[-1][2]["text"] == "[secret]"


async def test_an_inputs_infinite_bound_is_published_as_json(workspace, monkeypatch):
    bounded = {"key": "n", "schema": {"maximum": float("inf")}}
    configure(workspace, monkeypatch, s=machine(step(inputs=[bounded])))
    async with Synapse(builtins=False) as synapse:
        result = await fire(synapse, await synapse.synths.create("s"), "go")
        first = next(e for e in await synapse.sessions.events(result.run_id) if e.type == "synth")
    assert first.event[1][0]["inputs"][0]["schema"] == {"maximum": None}


async def test_triggers_from_two_applications_never_interleave(
    either_database, workspace, monkeypatch, model
):
    model.otherwise = "ok"
    ask = {"key": "said", "prompt": "{{ n }}", "schema": TEXT}
    configure(workspace, monkeypatch, count=machine(step("add", "a", "a", ask, ADD, inputs=["n"])))
    async with Synapse(builtins=False) as first, Synapse(builtins=False) as second:
        instance = await first.synths.create("count", {"n": 0})
        results = await asyncio.gather(*(fire(each, instance, "add") for each in [first, second] * 4))
    assert sorted(json.loads(result.answer)["outputs"]["n"] for result in results) == list(range(1, 9))
    assert [body["messages"][-1]["content"] for body in model.requests] == list("01234567")


async def test_a_killed_script_does_not_keep_its_hold(workspace, monkeypatch, service):
    slow = step("slow", "a", "b", {"key": "x", "tool": "svc", "route": "/api/slow"})
    configure(workspace, monkeypatch, s=(machine(slow, step("skip")), {"tools": {"svc": service.url}}))
    script = """
import asyncio, sys, synapse
async def main():
    async with synapse.Synapse(builtins=False) as app:
        instance = await app.synths.instances.get(sys.argv[1], synapse.Caller("local"))
        await app.execute(await app.synths.trigger_run(instance, "slow"))
asyncio.run(main())
"""
    async with Synapse(builtins=False) as synapse:
        instance = await synapse.synths.create("s")
        with subprocess.Popen([sys.executable, "-c", script, instance.id]) as child:
            try:
                eventually(lambda: service.calls)
                assert (await synapse.synths.instances.get(instance.id, Caller("local"))).run_id
            finally:
                child.kill()
        assert (await fire(synapse, instance, "skip")).status == "done"


async def test_a_lower_role_has_only_its_own_instances_and_forms(workspace, monkeypatch):
    configure(workspace, monkeypatch, open=(GREETER, {"role": "requester"}), closed=GREETER)
    ann, bo = Caller("ann"), Caller("bo", "moderator")
    async with Synapse(builtins=False) as synapse:
        synths = synapse.synths
        assert synths.names(ann) == ["open"]
        with pytest.raises(NotFound):
            await synths.create("closed", caller=bo)
        with pytest.raises(Denied):
            await synths.create("open", {"vip": True}, ann)
        instance = await synths.create("open", caller=ann)
        with pytest.raises(Denied, match="Only an admin may set vip in greet"):
            await fire(synapse, instance, "greet", {"name": "Ann", "vip": True}, caller=ann)
        assert "no instance" in (await fire(synapse, instance, "greet", caller=bo)).error
        assert await synths.instances.newest("open", bo, 9, None) == []
        assert (await fire(synapse, instance, "greet", {"name": "Ann"}, caller=ann)).status == "done"


async def test_a_form_serves_every_transition_of_its_trigger_and_a_closed_one_is_not_offered(
    workspace, monkeypatch
):
    config = machine(
        step("greet", "a", "b", inputs=[NAME], when="name == 'Bo'"),
        step("greet", "a", "c"),
        step("skip", "a", "c", inputs=["vip"], when="vip"),
    )
    configure(workspace, monkeypatch, s=(config, {"role": "requester"}))
    async with Synapse(builtins=False) as synapse:
        instance = await synapse.synths.create("s", caller=(ann := Caller("ann")))
        offered = (await synapse.synths.describe(instance))["transitions"]
        assert [transition["trigger"] for transition in offered] == ["greet", "greet"]
        result = await fire(synapse, instance, "greet", {"name": "Ann"}, caller=ann)
        assert json.loads(result.answer)["state"] == "c"


async def test_an_entry_gives_its_own_search_and_limits(workspace, monkeypatch):
    (workspace / "mine.py").write_text(
        "from synapse.synth import RAG\n"
        "class Mine(RAG):\n    async def query(self, prompt, rag_config):\n        return [prompt]\n"
        "rag = Mine()\n"
    )
    config = machine(step("go", "a", "a", {"key": "found", "rag": "anvils"}, after="go"))
    configure(workspace, monkeypatch, s=(config, {"rag": "mine.py", "max_transitions": 3}))
    async with Synapse(builtins=False) as synapse:
        instance = await synapse.synths.create("s")
        assert "limit of 3 transitions" in (await fire(synapse, instance, "go")).error
        stored = await synapse.synths.instances.get(instance.id, Caller("local"))
        assert (stored.version, stored.memory) == (3, {"found": ["anvils"]})


async def test_the_doctor_names_what_each_synth_lacks(workspace, monkeypatch, service):
    (workspace / "api.json").write_text(json.dumps(service.app.openapi()))
    tools = {"tools": {"svc": {"openapi": "api.json", "base_url": service.url}}}
    good, typo = (
        machine(step("go", "a", "b", {"key": "x", "tool": "svc", "route": route}))
        for route in ("/api/echo", "/api/eco")
    )
    odd = machine(step(colour="red"))
    configure(workspace, monkeypatch, good=(good, tools), typo=(typo, tools), bare=good, odd=odd, broken={})
    checks = await doctor.check(Settings())
    assert [each.status for each in checks] == ["ok", "fail", "fail", "warn", "fail"]
    assert checks[1].detail == "typo.json:1: The spec has no path /api/eco. Did you mean /api/echo?"
    assert checks[2].detail.startswith("bare.json:1: There is no tool named svc.")


async def test_a_synth_is_a_tool_of_the_agent(workspace, monkeypatch, model):
    configure(workspace, monkeypatch, greeter=GREETER, hidden=(GREETER, {"agent": False}), broken={})

    def go_on(body):
        told = json.loads(body["messages"][-1]["content"])
        assert (told["outputs"], told["next"]) == ({"text": "Hi Ann"}, ["spoil()", "part()"])
        return call("synth__greeter", trigger="part", instance=told["instance"])

    model.script(call("synth__greeter", trigger="greet", params={"name": "Ann"}), go_on, "Greeted.")
    async with Synapse(builtins=False) as synapse:
        assert (await synapse.ask("greet Ann")).answer == "Greeted."
    assert [name for name in model.offered if name.startswith("synth")] == ["synth__greeter"]
    assert "greet(name: Who?)" in json.dumps(model.requests[0]["tools"])
    assert json.loads(model.last_message)["state"] == "c"


async def test_the_agent_asks_before_a_synth_that_calls_a_service(workspace, monkeypatch, model, service):
    post = machine(step("go", "a", "b", {"key": "x", "tool": "svc", "route": "/api/echo"}))
    configure(workspace, monkeypatch, post=(post, {"tools": {"svc": service.url}}))
    model.script(call("synth__post", trigger="go"))
    async with Synapse(builtins=False) as synapse:
        assert ((await synapse.ask("post it")).status, service.calls) == ("incomplete", [])


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"udf": "x.py"}, 'unknown key "udf"'),
        ({"role": "boss"}, '"role" must be one of'),
        ({"tools": ["svc"]}, '"tools" must be an object'),
        ({"tools": {"svc": {"base_url": "${NO_SUCH_URL}"}}}, "needs NO_SUCH_URL"),
        ({"file": "absent.yml"}, "Cannot read"),
    ],
)
async def test_a_wrong_entry_names_the_cause(workspace, monkeypatch, entry, cause):
    configure(workspace, monkeypatch, s=(GREETER, entry))
    async with Synapse(builtins=False) as synapse:
        with pytest.raises(ConfigError, match=cause):
            await synapse.synths.get("s")
