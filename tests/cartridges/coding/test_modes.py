import json
from pathlib import Path

import pytest

from tests.coding import git, repository, site, tools_with
from tests.fakes.model import call

PAGES = {
    "/": (200, {"Content-Type": "text/html"}, b"<h1>Guide</h1>"),
    "/search": (
        200,
        {},
        json.dumps({"results": [{"title": "A hit", "url": "https://example.com"}]}).encode(),
    ),
}


@pytest.mark.parametrize("mode", ["native", "proxy"])
async def test_a_model_can_use_each_of_the_nineteen_tools(model, mode):
    repository({"old.txt": "x"})
    with site(PAGES) as server:
        steps = [
            (call("think", thought="Begin."), "Noted"),
            (call("todo", action="set", items=["Write"]), "pending"),
            (call("ask_user", question="Which?", options=["a", "b"]), "Nobody is here"),
            (call("mkdir", path="src"), "src is there"),
            (call("write_file", path="a.py", content='x = "1"\n'), "Wrote"),
            (call("edit_file", path="a.py", old_string="x", new_string="y"), "+y ="),
            (call("multi_edit", path="a.py", edits=[{"old_string": "1", "new_string": "2"}]), "-y ="),
            (call("move_file", source="a.py", destination="src/"), "Moved"),
            (call("delete_file", path="old.txt"), "Deleted"),
            (call("read_file", path="src/a.py", start_line=1, end_line=1), 'y = "2"'),
            (call("search", query="y ="), "src/a.py"),
            (call("glob", pattern="*.py"), "src/a.py"),
            (call("list_files"), "src/"),
            (call("bash", command="wc -c src/a.py"), "8 src/a.py"),
            (call("git", action="commit", message="Add a"), "2 files changed"),
            (call("web_fetch", url=server.url), "# Guide"),
            (call("web_search", query="guide"), "A hit"),
        ]
        model.script(*(made for made, _ in steps), call("spawn_agent", task="Look."), "The child's report.")
        model.script(call("done", message="Finished."))
        settings = {"SEARXNG_URL": server.url, "SYNAPSE_ALLOW_PRIVATE_HOSTS": server.host}
        async with tools_with(SYNAPSE_MODE=mode, **settings) as tools:
            result = await tools.synapse.ask("use everything")

    assert (result.answer, "tools" in model.requests[0]) == ("Finished.", mode == "native")
    for (made, expected), request in zip(steps, model.requests[1:], strict=False):
        assert expected in request["messages"][-1]["content"], made.name
    assert "The child's report." in model.last_message
    assert Path("src/a.py").read_text() == 'y = "2"\n' and git("status", "--short") == ""
