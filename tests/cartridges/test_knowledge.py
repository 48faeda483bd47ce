import json

from synapse.core import Caller
from tests.fakes.model import call

RUNBOOK = "# Disks\n\n## Meaning\n\nThe volume is full.\n\n## Mitigation\n\nRun lvextend.\n"


async def ingest(synapse, workspace, text=RUNBOOK):
    (file := workspace / "disks.md").write_text(text)
    await synapse.knowledge.ingest(file)
    return file


async def test_a_model_gets_cited_passages_and_can_read_the_page(synapse, model, workspace):
    file = await ingest(synapse, workspace)
    await synapse.knowledge.add_texts(["A synth's note on lvextend."])
    model.script(call("search_manuals", query="lvextend"), call("read_manual", source="disks.md"), "Done.")
    assert (await synapse.ask("how do we grow a volume here?")).status == "done"
    passages, page = (json.loads(request["messages"][-1]["content"]) for request in model.requests[1:])
    assert [passage["citation"] for passage in passages] == [f"{file}:7-9 (Disks > Mitigation)"]
    assert page == {"source": str(file), "text": RUNBOOK[9:-1], "next_line": None}


async def test_a_long_manual_is_read_in_parts_that_lose_nothing(synapse, workspace):
    text = "\n\n".join(f"Step {n} is {'long ' * 50}" for n in range(200))
    await ingest(synapse, workspace, text)
    read = synapse.registry.tools["read_manual"].function
    parts = [await read("disks.md")]
    while parts[-1]["next_line"]:
        parts.append(await read("disks.md", parts[-1]["next_line"]))
    assert len(parts) == 3 and "\n\n".join(part["text"] for part in parts) == text


async def test_the_manuals_are_searched_with_no_model(synapse, model, workspace):
    await ingest(synapse, workspace)
    result = await synapse.ask("search the runbooks for lvextend")
    assert (result.source, model.requests) == ("function", [])
    assert "disks.md:7-9 (Disks > Mitigation)" in result.answer and "> Run lvextend." in result.answer


async def test_a_requester_is_not_offered_the_manuals(synapse, model, workspace):
    await ingest(synapse, workspace)
    model.script("I cannot.")
    result = await synapse.ask("search the runbooks for lvextend", caller=Caller("guest"))
    assert result.answer == "I cannot." and "search_manuals" not in model.offered
