import pytest

from synapse import Steering
from synapse.errors import RequestError
from tests.coding import write
from tests.fakes.model import call, define


def typing(steering, text, reply):
    """A scripted reply, during which the user types."""
    return lambda _: steering.add(text) or reply


async def test_a_message_reaches_the_next_turn_with_its_files_and_stays_in_the_history(synapse, model):
    write({"style.md": "Use tabs."})
    steering = Steering()
    model.script(typing(steering, "follow @style.md", call("list_files")), "Done.", "Yes.")
    first = await synapse.ask("tidy the code", steering=steering)
    assert model.last_message.endswith("follow @style.md")
    assert "Use tabs." in model.last_message
    await synapse.ask("is that all?", session=first.session_id)
    assert "follow @style.md" in str(model.requests[-1]["messages"])


async def test_a_message_during_the_last_turn_is_left_for_the_frontend(synapse, model):
    steering = Steering()
    model.script(typing(steering, "and the docs", "Done."))
    await synapse.ask("tidy the code", steering=steering)
    assert steering.take() == "and the docs"


async def test_a_child_agent_does_not_take_the_message(synapse, model):
    steering = Steering()
    model.script(
        call("spawn_agent", task="look"), typing(steering, "stop soon", call("list_files")), "Seen.", "Done."
    )
    await synapse.ask("tidy the code", steering=steering)
    assert ["stop soon" in str(body["messages"]) for body in model.requests] == [False, False, False, True]


async def test_a_steered_answer_is_not_replayed_for_the_request(synapse, model):
    steering = Steering()
    code = 'def names() -> str:\n    """Names."""\n    return str(list_files(pattern="*.py"))'
    model.script(typing(steering, "only Python", call("list_files")), define(code), "All of them.")
    await synapse.ask("name the things here", steering=steering)
    assert (await synapse.ask("name the things here")).answer == "All of them."


def test_an_overlong_message_is_refused():
    with pytest.raises(RequestError, match="limit"):
        Steering().add("x" * 100_001)
