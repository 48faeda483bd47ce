from hypothesis import given, settings
from hypothesis import strategies as st

from synapse.models.history import window
from synapse.models.messages import Message, ToolCall

ASK, SAY = Message("user", "ask"), Message("assistant", "say")


def step(*ids):
    calls = tuple(ToolCall(each, "look", {}) for each in ids)
    return [Message("assistant", calls=calls), *(Message("tool", "seen", call_id=each) for each in ids)]


def test_a_window_that_would_end_inside_a_step_drops_it_whole_and_keeps_the_request():
    messages = [ASK, *step("a", "b"), *step("c"), SAY]
    assert window(messages, 7) == messages
    assert window(messages, 6) == window(messages, 4) == [ASK, *step("c"), SAY]
    assert window(messages, 3) == [ASK, SAY]
    assert window(messages, 0) == []


def test_an_interrupted_call_gets_a_result():
    *_, first, second = window([ASK, *step("a", "b")[:2]], 20)
    assert (first.failed, second.failed, second.call_id) == (False, True, "b")


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(-2, 3), max_size=15), st.integers(0, 25), st.integers(0, 5), st.integers(0, 2))
def test_any_window_of_any_stretch_is_a_valid_conversation(kinds, limit, first, lost):
    messages = []
    for at, kind in enumerate(kinds):
        messages += step(*(f"{at}.{n}" for n in range(kind))) if kind > 0 else [ASK if kind else SAY]
    kept = window(messages[first : len(messages) - lost], limit)
    assert len(kept) <= limit and (not kept or kept[0].role == "user")
    waiting = []
    for message in kept:
        if message.role == "tool":
            assert waiting.pop(0) == message.call_id
        else:
            assert not waiting
            waiting = [call.id for call in message.calls]
    assert not waiting
