"""What a model is shown: few tools, nothing that is not set up, and the same prefix for a whole conversation."""

import json
import subprocess

import pytest

from synapse import Cartridge, Settings, Synapse
from tests.fakes.model import call


def tokens(body):
    return len(json.dumps([body["messages"], body["tools"]], ensure_ascii=False)) // 4


def system(model):
    return model.requests[-1]["messages"][0]["content"]


@pytest.mark.parametrize(
    ("request_", "needed"),
    [
        ("fix the failing test in tests/test_cart.py", {"read_file", "search", "edit_file", "bash"}),
        ("add a --json flag to the export command", {"read_file", "search", "edit_file", "bash"}),
        ("make the button blue", {"read_file", "search", "edit_file", "bash"}),
        ("which 5 packages did dpkg install last?", {"read_file", "bash"}),
        ("how much memory did the last gradle compilation need?", {"read_file", "bash"}),
        ("why is the TLS certificate of my site refused?", {"check_tls_certificate"}),
        ("why is memory so tight, and which processes are to blame?", {"get_memory_usage", "list_processes"}),
    ],
)
async def test_the_full_prompt_has_the_tools_that_fit_in_2500_tokens(
    synapse, model, workspace, request_, needed
):
    subprocess.run(["git", "init", "-q"], check=True)
    for number in range(40):  # Enough to fill the overview of the repository.
        (workspace / f"cart_module_{number}.py").write_text("total = 1\n")
    model.script("I looked.")
    await synapse.ask(request_)
    assert needed <= set(model.offered)
    assert tokens(model.requests[-1]) <= 2500


async def test_manuals_are_not_mentioned_until_something_is_ingested(synapse, model, workspace):
    model.otherwise = "I looked."
    await synapse.ask("why do the manuals say to fail over?")
    assert "search_manuals" not in json.dumps(model.requests[-1])
    (workspace / "a.md").write_text("# Failover\n\nPromote the replica.\n")
    await synapse.knowledge.ingest("a.md")
    await synapse.ask("why do the manuals say to fail over?")
    assert "search_manuals" in model.offered


@pytest.fixture
async def zoo(model):
    tools = Cartridge("zoo", "Feed gently.")
    for animal in ("cat", "dog", "owl", "yak", "emu"):

        def feed(grams: int, animal: str = animal) -> str:
            return f"{animal} fed"

        tools.tool(effect="read", name=f"feed_{animal}")(feed)
    async with Synapse([tools], builtins=False, settings=Settings({"SYNAPSE_MAX_TOOLS": "1"})) as app:
        yield app


async def test_tools_that_are_not_shown_are_listed_by_name(zoo, model):
    model.script("Soon.")
    await zoo.ask("the yak is hungry")
    assert [name for name in model.offered if name.startswith("feed")] == ["feed_yak"]
    assert "feed_emu(grams)" in system(model)


async def test_a_found_tool_is_called_without_changing_the_tool_list(zoo, model):
    model.script(
        call("find_tools", query="emu"), call("call_tool", name="feed_emu", arguments={"grams": 5}), "Fed."
    )
    await zoo.ask("the yak is hungry")
    assert '"grams"' in model.requests[1]["messages"][-1]["content"]
    assert model.last_message == "emu fed"
    assert model.requests[0]["tools"] == model.requests[2]["tools"]


async def test_a_bad_call_of_an_unseen_tool_is_answered_with_its_parameters(zoo, model):
    model.script(call("call_tool", name="feed_emu"), "Oh.")
    await zoo.ask("the yak is hungry")
    assert "feed_emu(grams: integer, animal?: string)" in model.last_message


async def test_a_later_request_extends_the_prompt_of_the_first(zoo, model):
    model.otherwise = "Soon."
    await zoo.ask("the yak is hungry", session="s")
    await zoo.ask("the owl is hungry", session="s")
    first, second = model.requests
    assert second["tools"] == first["tools"]
    assert second["messages"][: len(first["messages"])] == first["messages"]
    assert "feed_owl(grams: integer" in model.last_message


async def test_a_built_in_cartridges_instructions_come_with_its_first_use(synapse, model):
    model.script(call("call_tool", name="get_load_average"), call("get_cpu_usage"), "Calm.")
    await synapse.ask("fix the failing test")
    assert "system tools" not in system(model)
    assert json.dumps(model.requests[-1]).count("system tools") == 1
