"""Calls that a model wrote as text."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synapse.models.streaming import TextStreamFilter
from synapse.models.tool_call_parser import find_calls
from tests.models.prompts import EDIT, READ

TOOLS = {"read_file": READ, "edit": EDIT}
BARE = '{"name": "read_file", "arguments": {"path": "a.txt"}}'
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def found(text, proxy=False):
    rest, calls = find_calls(text, TOOLS, proxy=proxy)
    return rest, [(call.name, None if call.error else call.arguments) for call in calls]


@pytest.mark.parametrize("proxy", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        BARE,
        f"```json\n{BARE}\n```",
        f"```\r\n{BARE}\r\n```\r\n",
        f"<tool_call>\n{BARE}\n</tool_call>",
        f"<tool_call>{BARE}",
        f"[TOOL_CALLS][{BARE}]",
        '<function=read_file>{"path": "a.txt"}</function>',
        "<function=read_file>\n<parameter=path>\na.txt\n</parameter>\n</function>",
        "<tool_call>\n<function=read_file>\n<parameter=path>a.txt</parameter>\n</function>\n</tool_call>",
        '<|python_tag|>{"type": "function", "name": "read_file", "parameters": {"path": "a.txt"}}',
        '{"type": "function", "function": {"name": "read_file", "arguments": "{\\"path\\": \\"a.txt\\"}"}}',
        '{"arguments": {"path": "a.txt"}, "name": "read_file"}',
        '{"tool": "read_file", "params": {"path": "a.txt"}}',
        '{"tools": [{"name": "read_file", "params": {"path": "a.txt"}}]}',
    ],
)
def test_each_form_of_a_call(text, proxy):
    assert found(text, proxy) == ("", [("read_file", {"path": "a.txt"})])


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Alice", "arguments": {"for": 1}}',
        '{"name": "read_file"}',
        '{"name": "read_file", "size": 12, "arguments": {}}',
        '{"name": "read_file", "description": "Reads.", "parameters": {"type": "object"}}',
        f'{{"example": {BARE}}}',
        f'{{"steps": [{BARE}, {BARE}]}}',
        f'{{"steps": [{BARE}',
        f"A call looks like {BARE}, in general.",
        f"Like this:\n```json\n{BARE}\n```\nThe server then runs it.",
        '{"tools": ["read_file", "edit"]}',
        '{"tools": [{"name": "read_file"}]}',
        "<function=format_disk>{}</function>",
        "Qwen writes <function=read_file> to call it.",
        '{"name": ' * 5000,
    ],
    ids=lambda text: text[:40],
)
def test_json_that_is_only_the_answer(text):
    assert found(text) == (text, [])


def test_several_calls_and_the_prose_around_them():
    text = f"First this.\n<tool_call>{BARE}</tool_call>\n<tool_call>{BARE}</tool_call> Wait."
    assert found(text) == ("First this.\n\n Wait.", [("read_file", {"path": "a.txt"})] * 2)


def test_broken_json_in_the_prose_does_not_hide_a_call():
    assert found(f'It should hold {{"a": ...}}.\n{BARE}')[1] == [("read_file", {"path": "a.txt"})]


def test_markup_is_typed_by_the_schema():
    text = "<function=read_file><parameter=path>5</parameter><parameter=limit>5</parameter></function>"
    assert found(text)[1] == [("read_file", {"path": "5", "limit": 5})]


def test_in_the_proxy_a_wrong_name_is_still_a_call():
    assert found('{"tool": "raed", "params": {}}', proxy=True)[1] == [("raed", {})]
    assert found('{"tool": "hammer", "price": 3}', proxy=True)[1] == []


@pytest.mark.parametrize(
    "text", [BARE, "<function=read_file>\n<parameter=path>\na.txt\n</parameter>\n</function>"]
)
def test_no_cut_off_call_can_be_run(text):
    for end in range(len(text)):
        assert found(text[:end])[1] in ([], [("read_file", None)])
    assert found(text[: text.index(".txt")])[1] == [("read_file", None)]


fragments = st.sampled_from(
    [BARE, "```", "json\n", "<tool_call>", "<function=edit>", '{"name":', "}", "[", " a "]
)


@seeded
@given(st.dictionaries(st.text(), st.lists(fragments | st.text()).map("".join), max_size=3), st.booleans())
def test_any_arguments_survive(arguments, proxy):
    text = json.dumps({"tool": "edit", "params": arguments}, ensure_ascii=False)
    assert found(f"```json\n{text}\n```", proxy) == ("", [("edit", arguments)])


@seeded
@given(st.lists(fragments | st.text(max_size=5), max_size=12))
def test_text_with_no_call_is_streamed_whole(pieces):
    heard = []
    speech = TextStreamFilter(heard.append, calls=True, wrapped=False, prefill="")
    for piece in pieces:
        speech.add(piece)
    rest, calls = found("".join(pieces))
    speech.finish(rest)
    assert calls or "".join(heard) == "".join(pieces)
