"""One conversation through the whole application, against each provider's strict stand-in."""

import asyncio
import itertools
import json
import subprocess
import threading

import pytest

from synapse import Cartridge, Synapse
from synapse.models.providers import PROVIDERS
from synapse.settings import Settings
from tests.fakes.model import call
from tests.fakes.vendors import VENDORS, Anthropic

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=VENDORS, ids=lambda kind: kind.__name__)
def vendor(request, monkeypatch):
    with request.param() as server:
        if "LLM_API_BASE_URL" not in server.env:
            monkeypatch.setattr(PROVIDERS[server.provider], "default_url", f"{server.url}/v1")
        yield server


class Library:
    """More tools than are shown at once, one of which waits until its run is cancelled."""

    def __init__(self):
        self.cartridge, self.called, self.waiting = Cartridge("library"), [], asyncio.Event()
        for number in range(60):
            self._add(f"shelf_{number}", f"Count the books on shelf {number}.")
        self._add("zebra_census", "Count zebras.")

        @self.cartridge.tool(effect="read")
        async def read_page(page: int, words: int = 5) -> str:
            """Read a page of the manual."""
            if page == 0:
                self.waiting.set()
                await asyncio.Event().wait()
            if page < 0:
                raise ValueError("There is no such page.")
            return f"page{page} " + "word " * words

    def _add(self, name, description):
        def count() -> int:
            self.called.append(name)
            return 7

        count.__name__, count.__doc__ = name, description
        self.cartridge.tool(effect="read")(count)


async def cancelled(asking, started):
    task = asyncio.create_task(asking)
    waiting = asyncio.create_task(started.wait())
    await asyncio.wait([task, waiting], return_when=asyncio.FIRST_COMPLETED)
    assert not task.done(), task.result()
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


async def test_a_long_conversation_is_never_refused_and_keeps_its_prefix(vendor):
    library, script = Library(), []
    loop, asked, release = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    def respond(request):
        if not request.tools:
            return "SUMMARY of the pages read."
        if script[0] is None:
            script.pop(0)
            loop.call_soon_threadsafe(asked.set)
            release.wait(60)
            return "Too late."
        return script.pop(0)

    def open_app():
        settings = Settings({**vendor.env, "SYNAPSE_COMPACT_TOKENS": 12_000, "SYNAPSE_MAX_ITERATIONS": 40})
        return Synapse([library.cartridge], builtins=False, settings=settings)

    async def ask(app, request, *replies):
        script.extend(replies)
        result = await app.ask(request, session=session)
        assert (result.status, result.error, script) == ("done", None, [])
        return result

    vendor.respond, session = respond, None
    async with open_app() as app:
        parallel = [call("read_page", page=page) for page in (1, 2, -1)]
        session = (await ask(app, "read the first pages of the manual", parallel, "Read.")).session_id
        found = [call("find_tools", query="zebras")], [call("call_tool", name="zebra_census", arguments={})]
        await ask(app, "and how many striped animals does it mention?", *found, "Seven.")

        script.append([call("read_page", page=3), call("read_page", page=0)])
        await cancelled(app.ask("now read its cover", session=session), library.waiting)
        script.append(None)
        await cancelled(app.ask("never mind that, what next?", session=session), asked)
        release.set()
        await ask(app, "go on with it", "Going on.")

    # A new process, as with --continue.
    async with open_app() as app:
        long = [[call("read_page", page=page, words=2000)] for page in range(10, 18)]
        await ask(app, "read all the rest of it", *long, "All read.")
    async with open_app() as app:
        await ask(app, "and the last page of it again", [call("read_page", page=17)], "Again.")

    assert vendor.refused == []
    assert library.called == ["zebra_census"]
    turns = [request for request in vendor.accepted if request.tools]
    changed = [after for before, after in itertools.pairwise(turns) if not after.continues(before)]
    assert len(changed) == len(vendor.accepted) - len(turns) > 0, "only a compaction may change the prefix"
    assert all("SUMMARY" in json.dumps(request.messages) for request in changed)


async def test_the_prefix_survives_edits_commits_and_learning_with_the_built_in_tools(workspace):
    subprocess.run(["git", "init", "-q"], check=True)
    (workspace / "AGENTS.md").write_text("Keep lines short.")
    code = 'def lines(path: str) -> str:\n    """Count lines."""\n    return str(read_file(path=path).count("\\n"))\n'
    turns = {
        "write a.txt": [[call("write_file", path="a.txt", content="one\n")], "Written."],
        "count the lines of a.txt": [
            [call("define_function", code=code, arguments={"path": "a.txt"}, final=True)]
        ],
        "is the disk filling up with it?": [[call("find_tools", query="disk space")], "It is not."],
        "thanks, and what did you write in it?": ["A word."],
    }

    def is_short_call(request):
        """It asks only whether a stored function fits, and is no part of the conversation."""
        return list(request.tools) == ["run_function"]

    with Anthropic() as vendor:
        script, session = [reply for replies in turns.values() for reply in replies], None
        vendor.respond = lambda request: "none" if is_short_call(request) else script.pop(0)
        for request in turns:
            async with Synapse(settings=Settings(vendor.env)) as app:
                result = await app.ask(request, session=session)
            assert result.status == "done", result.error
            session = result.session_id
    assert (vendor.refused, script) == ([], [])
    conversation = [request for request in vendor.accepted if not is_short_call(request)]
    assert all(after.continues(before) for before, after in itertools.pairwise(conversation))
    assert json.dumps(vendor.sent).count('"signature"') == len(conversation) - 1
    assert "cache_control" in json.dumps(vendor.sent)
