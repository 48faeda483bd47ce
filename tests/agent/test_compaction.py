import json

import pytest

from synapse import Synapse
from synapse.settings import Settings
from tests.coding import write
from tests.fakes.model import call


@pytest.mark.parametrize("limit", [{"SYNAPSE_COMPACT_TOKENS": 9000}, {"LLM_CONTEXT_WINDOW": 12_000}])
async def test_a_long_run_is_summarised_and_a_later_one_starts_from_the_summary(model, limit):
    write({f"{n}.txt": f"file{n} " + "word " * 1500 for n in range(8)})
    steps = iter([*(call("read_file", path=f"{n}.txt") for n in range(8)), "All read.", "Eight."])
    model.otherwise = lambda body: next(steps) if "tools" in body else "Some files were read."

    async with Synapse(["coding"], builtins=False, settings=Settings(limit)) as synapse:
        events = [event async for event in synapse.stream("read every file")]
        last = json.dumps(model.requests[-1]["messages"][1:])
        await synapse.ask("how many were there?", session=events[-1].session_id)

    assert events[-1].answer == "All read."
    assert any(event.type == "note" and "Summarised" in event.text for event in events)
    assert "file0" in next(r for r in model.requests if "tools" not in r)["messages"][-1]["content"]
    for sent in (last, json.dumps(model.requests[-1]["messages"][1:])):
        assert "Some files were read." in sent and "read every file" in sent
        assert sent.count("file7") == 1 and "file0" not in sent


async def test_a_short_run_costs_no_summary(synapse, model):
    model.script(call("list_files"), "Empty.")
    assert (await synapse.ask("what is here?")).model_calls == 2
