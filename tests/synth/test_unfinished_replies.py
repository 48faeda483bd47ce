import pytest

from synapse.synth import TransitionFailed
from tests.fakes.wires import Wire, chat
from tests.synth.machines import TEXT, events, one

OUTPUT = {"key": "out", "prompt": "Say something", "schema": TEXT}


@pytest.fixture
def wire(model, monkeypatch):
    with Wire() as server:
        monkeypatch.setenv("LLM_API_BASE_URL", server.url)
        yield server


@pytest.mark.parametrize("finish", ["length", None])
async def test_half_a_text_is_asked_for_again_and_both_attempts_are_counted(finish, wire):
    wire.script(chat("Half", finish=finish), chat("Whole"))
    synth = one(OUTPUT)
    seen = await events(synth)
    assert synth.memory["out"] == "Whole"
    assert sum(event[4] for event in seen if event[0] == "CHUNK" and event[5] == "input") == 200


async def test_a_text_that_is_always_cut_off_fails_its_transition(wire):
    wire.script(*[chat("Half", finish="length")] * 4)
    synth = one(OUTPUT)
    with pytest.raises(TransitionFailed, match="max_tokens"):
        await synth.trigger("go")
    assert "out" not in synth.memory
