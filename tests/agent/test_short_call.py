"""A request that is near a function gets a short call before the full prompt."""

import json

import pytest

from synapse import Cartridge, Settings, Synapse
from tests.fakes.model import call, is_short_call

CODE = '''
def queue_depth(queue: str) -> str:
    """How many messages wait in a queue."""
    return f"{depth(queue)} in {queue}"
'''
HINTS = {"phrasings": ["messages in the {queue} queue"], "terms": [["messages", "depth"], ["queue"]]}
REWORDED = "how many messages have piled up in the invoices queue?"
RUN = call("run_function", name="queue_depth", arguments={"queue": "invoices"}, final=True)


@pytest.fixture
def taught(model):
    tools = Cartridge("broker")

    @tools.tool(effect="read")
    def depth(queue: str) -> int:
        """Count a queue's messages."""
        return len(queue)

    async def teach(app):
        model.script(call("define_function", code=CODE, arguments={"queue": "emails"}, final=True, **HINTS))
        await app.ask("how many messages are in the emails queue?")
        model.requests.clear()

    return lambda **variables: Synapse([tools], builtins=False, settings=Settings(variables)), teach


async def test_a_rewording_costs_one_small_call(model, taught):
    opened, teach = taught
    async with opened() as app:
        await teach(app)
        model.script(RUN)
        result = await app.ask(REWORDED)
        assert (result.answer, result.model_calls) == ("8 in invoices", 1)
        assert is_short_call(model.requests[0])
        assert len(json.dumps(model.requests[0])) < 4 * 250
        assert (await app.ask(REWORDED)).source == "function"


async def test_a_text_reply_falls_through_to_the_full_prompt(model, taught):
    opened, teach = taught
    async with opened() as app:
        await teach(app)
        model.otherwise = lambda body: "none" if is_short_call(body) else "I cannot tell."
        result = await app.ask(REWORDED)
    assert (result.answer, result.model_calls) == ("I cannot tell.", 2)


@pytest.mark.parametrize(
    "request_",
    [
        "delete the messages in the invoices queue",
        "how many messages are not in the invoices queue?",
        "how many messages are in the invoices queue, and then restart the broker",
    ],
)
async def test_fixed_objections_overrule_a_model_that_agrees(model, taught, request_):
    opened, teach = taught
    async with opened() as app:
        await teach(app)
        model.otherwise = lambda body: RUN if is_short_call(body) else "I cannot do that."
        assert (await app.ask(request_)).answer == "I cannot do that."


async def test_an_unknown_model_that_accepts_look_alikes_gets_no_more_short_calls(model, taught):
    opened, teach = taught
    model.otherwise = lambda body: RUN if is_short_call(body) else "I cannot tell."
    async with opened(LLM_MODEL="homemade") as app:
        await teach(app)
        assert (await app.ask(REWORDED)).answer == "I cannot tell."
    async with opened(LLM_MODEL="homemade") as app:
        assert (await app.ask(REWORDED)).model_calls == 1


async def test_an_unknown_model_that_declines_look_alikes_is_probed_once(model, taught):
    opened, teach = taught
    async with opened(LLM_MODEL="homemade") as app:
        await teach(app)
        model.otherwise = lambda body: "none" if "billing" in body["messages"][-1]["content"] else RUN
        first = await app.ask(REWORDED)
        second = await app.ask("how many messages linger unread in the invoices queue?")
    assert (first.answer, first.model_calls) == ("8 in invoices", 4)
    assert (second.answer, second.model_calls) == ("8 in invoices", 1)
