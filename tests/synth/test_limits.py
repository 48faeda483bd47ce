import asyncio
import contextlib

import psutil
import pytest

from synapse.synth import Synth, TransitionError, evaluator
from synapse.synth.errors import OutputError
from synapse.synth.schemas import Schema

LOOPS = "{% for a in range(n) %}{% for b in range(n) %}{% endfor %}{% endfor %}"
ENDLESS = ".n | until(. == 0; . - 2)"


def synth(output, n=99999, **transition):
    step = {"trigger": "go", "source": "a", "dest": "b", "inputs": [{"key": "n"}], **transition}
    definition = {"initial_state": "a", "states": [{"name": "a"}, {"name": "b"}]}
    return Synth({**definition, "transitions": [{**step, "outputs": [{"key": "out", **output}]}]}, {"n": n})


class Count:
    value = 99999


@pytest.mark.parametrize(
    "endless",
    [
        lambda: synth({"jinja": LOOPS}),
        lambda: synth({"jq": ENDLESS}),
        lambda: synth(
            {"jinja": "x"}, when="(range(n) | map('string') | map('list') | sum(start=[])) is none"
        ),
        lambda: synth({"jinja": "{% set n = n.value %}" + LOOPS}, Count()),
    ],
    ids=["template", "jq", "guard", "own object"],
)
async def test_a_program_that_never_ends_fails_while_others_go_on(endless, monkeypatch):
    monkeypatch.setattr(evaluator, "MAX_SECONDS", 0.4)
    stuck = asyncio.create_task(endless().trigger("go"))
    await asyncio.sleep(0)
    assert await synth({"jinja": "{{ n + 1 }}"}, 1).trigger("go") == {"out": "2"}
    assert not stuck.done()
    with pytest.raises(TransitionError, match=r"stopped at the limit of 0\.4 s"):
        await stuck


@pytest.mark.parametrize("template", ["{{ 'x' | center(2000000000) }}", "{{ '%2000000000d' % n }}"])
async def test_a_template_is_stopped_at_the_memory_limit(template):
    with pytest.raises(TransitionError, match="MB of memory"):
        await synth({"jinja": template}).trigger("go")


async def test_cancelling_a_trigger_ends_its_program():
    def evaluators():
        with contextlib.suppress(psutil.Error):
            return [p for p in psutil.Process().children() if "evaluator" in " ".join(p.cmdline())]

    await synth({"jq": ".n | floor"}).trigger("go")
    before = evaluators()
    assert before
    stuck = asyncio.create_task(synth({"jq": ENDLESS}).trigger("go"))
    await asyncio.sleep(0.3)
    stuck.cancel()
    await asyncio.wait([stuck])
    while all(process.is_running() for process in before):
        await asyncio.sleep(0.02)
    assert stuck.cancelled()
    assert await synth({"jq": ".n | floor"}, 1).trigger("go") == {"out": [1]}


async def test_a_loop_renders_objects_of_the_callers_own():
    assert await synth({"jinja": "{% for c in n %}{{ c.value }}{% endfor %}"}, [Count()]).trigger("go") == {
        "out": "99999"
    }


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": "^(a|aa)+$"}, "a" * 200 + "!"),
        ({"additionalProperties": False, "patternProperties": {"^(a|aa)+$": {}}}, {"a" * 200 + "!": 1}),
    ],
)
def test_a_schemas_pattern_is_stopped(schema, value, monkeypatch):
    monkeypatch.setattr("synapse.core.patterns.MAX_SCHEMA_SECONDS", 0.05)
    with pytest.raises(OutputError, match="takes too long"):
        Schema(schema).faults(value)


def test_patterns_still_check_values():
    schema = Schema({"patternProperties": {"^x-": {"pattern": "^a"}}, "additionalProperties": False})
    assert schema.faults({"x-one": "abc"}) == []
    assert len(schema.faults({"x-one": "b", "two": "a"})) == 2
