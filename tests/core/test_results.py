"""What the gate does to every tool's result: it has the promised keys, and says when it is cut."""

from typing import NotRequired

import pytest
from typing_extensions import TypedDict

from synapse import Cartridge, Synapse
from synapse.core.truncation import find_truncation
from tests.fakes.model import call


class Part(TypedDict):
    name: str
    size: NotRequired[int]


class Report(TypedDict, total=False):
    parts: list[Part]
    note: str
    tags: list[str]


async def test_a_result_has_every_key_that_its_annotation_promises(model):
    tools = Cartridge("tools")

    @tools.tool(effect="read")
    def report() -> Report | None:
        """A report."""
        return {"parts": [{"name": "a"}]}

    async with Synapse([tools], builtins=False) as app:
        model.script(call("report"), "ok")
        await app.ask("report")
    assert model.last_message == '{"parts": [{"name": "a", "size": null}], "note": "", "tags": []}'


@pytest.mark.parametrize(
    ("arguments", "value", "kept"),
    [
        ({"limit": 2}, [1, 2], 2),
        ({"lines": 2}, {"lines": [1, 2], "truncated": True}, 2),
        ({"perPage": 2}, {"items": [1, 2], "total_count": 9}, 2),
        ({"tail": 2}, {"stdout": "a\nb\n", "stderr": ""}, 2),
        ({"limit": 9}, {"lines": [1], "truncated": True}, None),
        ({"limit": 1}, {"files": [1], "complete": False}, None),
        ({}, {"text": "a", "next_line": 40}, None),
        ({}, {"stdout": "a" * 200_000 + "\n[5,000 bytes left out]\nz"}, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_cut_result_is_recognised(arguments, value, kept):
    assert find_truncation(arguments, value)["kept"] == kept


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ({"limit": 3}, [1, 2]),
        ({"limit": 2}, {"lines": [1, 2], "truncated": False}),
        ({"limit": 2}, {"rows": [1, 2], "total": 2}),
        ({"limit": "5 MB/s"}, {"paused": False}),
        ({"year": 2}, [1, 2]),
    ],
)
def test_a_whole_result_is_not_taken_for_a_cut_one(arguments, value):
    assert find_truncation(arguments, value) is None


async def test_the_model_is_told_of_a_cut(synapse, model, workspace):
    (workspace / "a.log").write_text("error\n" * 3)
    for limit, is_cut in ((2, True), (3, False)):
        model.script(call("search_log", pattern="error", path="a.log", limit=limit), "ok")
        await synapse.ask("look", fresh=True)
        assert ("These are only 2 of" in model.last_message) == is_cut
