import os
import threading
from pathlib import Path

from synapse import Synapse
from synapse.core import Caller, RunRequest
from synapse.settings import Settings
from tests.coding import repository, tools_with, write
from tests.fakes.model import call

TOOLS = (
    "read_file write_file edit_file multi_edit delete_file move_file mkdir search glob list_files bash git think "
    "todo ask_user done web_fetch web_search spawn_agent"
)


def system(model):
    return model.requests[-1]["messages"][0]["content"]


async def test_the_nineteen_tools_are_offered_to_admins_only(synapse, model):
    model.script("Hello.", "Hello.")
    await synapse.ask("hello")
    assert set(TOOLS.split()) <= {tool.name for tool in synapse.registry.offered(RunRequest("hello"))}
    assert "multi_edit" in str(model.requests[-1])
    await synapse.ask("hello", caller=Caller("guest", "moderator"))
    assert not set(TOOLS.split()) & set(model.offered)
    assert "multi_edit" not in str(model.requests[-1])


async def test_the_todo_list_is_kept_and_shown(tools):
    await tools.todo(action="add", items=["Read", "Fix it", "Test"])
    await tools.todo(action="done", items=[1])
    await tools.todo(action="start", items=["fix"])
    await tools.todo(action="remove", items=["Test"])
    wanted = [{"text": "Read", "status": "done"}, {"text": "Fix it", "status": "active"}]
    assert (await tools.todo(action="list")).value == wanted
    assert [event.steps for event in tools.events if event.type == "plan"][-1] == wanted
    assert "no item '9'" in (await tools.todo(action="done", items=[9])).error


async def test_ask_user_gives_the_answer_or_says_that_nobody_is_there(tools):
    assert "Nobody is here" in (await tools.ask_user(question="Which?")).value

    async def choose(question, options):
        return options[1]

    async with tools_with(ask_user=choose) as attended:
        assert (await attended.ask_user(question="Which?", options=["a", "b"])).value == "b"


async def test_children_run_side_by_side_on_the_runs_budget(synapse, model):
    both = threading.Barrier(2)

    def child(body):
        both.wait(60)
        return f"Report on {body['messages'][-1]['content'][-1]} by {body['model']}."

    model.script(
        [call("spawn_agent", task="Study a"), call("spawn_agent", task="Study b", model="gpt-4o")],
        child,
        child,
        "Both done.",
    )
    events = [event async for event in synapse.stream("study both")]
    assert [m["content"] for m in model.requests[-1]["messages"][-2:]] == [
        "Report on a by gpt-4o-mini.",
        "Report on b by gpt-4o.",
    ]
    assert (events[-1].answer, events[-1].model_calls) == ("Both done.", 4)
    assert "".join(event.text for event in events if event.type == "text") == "Both done."


async def test_a_child_has_no_more_rights_than_its_parent(synapse, model):
    model.script(
        call("spawn_agent", task="Write"), call("write_file", path="a", content=""), "Refused.", "Done."
    )
    await synapse.execute(RunRequest("delegate", tools=("spawn_agent", "read_file")))
    assert model.requests[2]["messages"][-1]["content"].startswith("SCOPE_DENIED:")
    assert not Path("a").exists()


async def test_children_cannot_multiply_for_ever(model):
    model.otherwise = lambda body: call("spawn_agent", task=f"Task {len(model.requests)}")
    async with Synapse(settings=Settings({"SYNAPSE_MAX_ITERATIONS": 5})) as synapse:
        result = await synapse.ask("delegate")
    assert (result.status, len(model.requests)) == ("incomplete", 5)
    assert "spawn_agent" not in model.offered


async def test_guides_from_the_root_down_join_the_prompt_but_no_linked_secret(model, monkeypatch):
    repository(
        {"AGENTS.md": "\ufeffUse tabs.\r\n", "a/b/AGENTS.md": "Here, use spaces.", ".env": "hidden-value"}
    )
    os.symlink("../.env", "a/AGENTS.md")
    monkeypatch.chdir("a/b")
    model.script("Hello.")
    async with Synapse() as synapse:
        await synapse.ask("hello")
    assert system(model).index("\nUse tabs.") < system(model).index("Here, use spaces.")
    assert "hidden-value" not in system(model)


async def test_a_skill_is_listed_and_loaded_only_on_demand(synapse, model, tmp_path):
    write(
        {
            ".agents/skills/release/SKILL.md": "---\r\nname: release\r\ndescription: Use when: shipping\r\n"
            "---\r\nTag it first.",
            ".agents/skills/broken/SKILL.md": "---\nname: [\n---\n",
            f"{tmp_path}/home/skills/style/SKILL.md": "# House style\nBe brief.",
            f"{tmp_path}/home/skills/style/words.md": "Plain words.",
        }
    )
    loads = [
        {"name": "release"},
        {"name": "style", "file": "words.md"},
        {"name": "style", "file": "../../synapse.db"},
    ]
    model.script([call("load_skill", **arguments) for arguments in loads], "Shipped.")
    events = [event async for event in synapse.stream("ship it")]
    assert "- release: Use when: shipping\n- style: House style" in system(model) and "Tag it" not in system(
        model
    )
    first, second, third = (message["content"] for message in model.requests[-1]["messages"][-3:])
    assert (first, second) == ("Tag it first.", "Plain words.") and third.startswith("SCOPE_DENIED:")
    assert any(event.type == "note" and "broken/SKILL.md" in event.text for event in events)
