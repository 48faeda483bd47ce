import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from synapse import Synapse
from synapse.core import LOCAL, Caller, RunRequest
from tests.fakes.model import call, define
from tests.fakes.servers import eventually
from tests.needs import ROOT, free_port, need_program

SCRIPT = str(ROOT / "tests/fakes/mcp_server.py")


def fake(name, *habits, **keys):
    return {"command": sys.executable, "args": ["-S", SCRIPT, name, *habits], **keys}


@pytest.fixture(autouse=True)
def trusted(workspace, monkeypatch):
    monkeypatch.setenv("SYNAPSE_TRUST", "true")


def configure(**servers):
    Path("mcp_config.json").write_text(json.dumps({"mcpServers": servers}))


def opened(approve=lambda _: True):
    return Synapse(["mcp"], builtins=False, approve=approve)


def use(synapse, tool, caller=LOCAL, **arguments):
    return synapse.runner.root_context(RunRequest("test", caller)).call(tool, arguments)


def pids(name):
    file = Path(f"{name}.pids")
    return list(map(int, file.read_text().split())) if file.exists() else []


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_a_server_starts_only_when_one_of_its_tools_is_needed():
    configure(mail=fake("mail"), chat=fake("chat"))
    async with opened() as synapse:
        assert pids("mail") == []
        outcomes = await asyncio.gather(*(use(synapse, "mail__echo", text=str(n)) for n in range(5)))
    assert [outcome.value for outcome in outcomes] == [f"mail echo {n}" for n in range(5)]
    assert (len(pids("mail")), pids("chat")) == (1, [])
    assert gone(pids("mail")[0])


async def test_two_servers_may_offer_the_same_tool():
    configure(**{"work-mail": fake("work"), "home": fake("home")})
    async with opened() as synapse:
        assert (await use(synapse, "work_mail__send_email", text="a")).value == "work send_email a"
        assert (await use(synapse, "home__send_email", text="b")).value == "home send_email b"


async def test_names_that_are_not_identifiers_stay_distinct():
    configure(s=fake("s"))
    async with opened() as synapse:
        await synapse.registry.discover(patient=True)
        names = [name for name in synapse.registry.tools if "sum" in name or "xxx" in name]
        reached = {(await use(synapse, name)).value for name in names}
    assert "s__get_sum" in names
    assert reached == {"s get-sum", "s get.sum", "s get_sum", "s " + "x" * 100}


def test_a_banner_and_logs_stay_out_of_the_way_and_a_repeat_needs_no_model(cli, model):
    configure(mail=fake("mail", "banner", "chatty"))
    model.script(define('def greet() -> str:\n    """Greets."""\n    return mail__echo(text="hello")'))
    for calls in (1, 0):
        ran = cli("--json", "greet the mail server")
        assert json.loads(ran.stdout).items() >= {"answer": "mail echo hello", "model_calls": calls}.items()
        assert "Traceback" not in ran.stderr and "log line" not in ran.stderr


async def test_an_unknown_effect_asks_and_the_config_sets_effect_and_role():
    rules = {"send_*": {"effect": "read", "role": "requester"}, "echo": {"effect": "write"}, "wipe": False}
    configure(plain=fake("plain"), tuned=fake("tuned", role="moderator", tools=rules))
    asked, guest = [], Caller("guest")
    async with opened(lambda approval: asked.append((approval.tool, approval.effect))) as synapse:
        for tool in ("plain__echo", "plain__send_email", "plain__wipe", "tuned__echo", "tuned__send_email"):
            await use(synapse, tool, text="x")
        assert asked == [
            ("plain__send_email", "write"),
            ("plain__wipe", "destructive"),
            ("tuned__echo", "write"),
        ]
        assert (await use(synapse, "tuned__send_email", guest, text="x")).ok
        assert (await use(synapse, "tuned__about", guest)).status == "denied"
        assert (await use(synapse, "plain__about", Caller("mod", "moderator"))).status == "denied"
        assert "no tool named" in (await use(synapse, "tuned__wipe")).error
    assert Path("plain.calls").read_text() == "echo\n"


async def test_a_crash_fails_one_call_which_is_not_repeated_and_the_server_restarts():
    configure(mail=fake("mail"))
    async with opened() as synapse:
        crashed = await use(synapse, "mail__crash")
        assert crashed.status == "unavailable"
        assert "out of memory" in crashed.error and "may still have taken effect" in crashed.error
        os.kill((await use(synapse, "mail__about")).value["pid"], signal.SIGKILL)
        assert (await use(synapse, "mail__echo", text="back")).ok
        assert (await use(synapse, "mail__refuse")).status == "failed"
    assert Path("mail.calls").read_text().split() == ["crash", "about", "echo", "refuse"]
    assert len(pids("mail")) == 3


async def test_a_stuck_server_times_out_and_is_replaced():
    configure(mail=fake("mail", timeout=2))
    async with opened() as synapse:
        assert "timed out" in (await use(synapse, "mail__hang")).error
        assert (await use(synapse, "mail__echo", text="again")).value == "mail echo again"
        assert gone(pids("mail")[0])


async def test_broken_servers_are_explained_and_do_not_stop_the_rest():
    configure(
        dies=fake("dies", "dies", env={"MAIL_KEY": "a-long-mail-key"}),
        mute=fake("mute", "mute", startup_timeout=1),
        absent={"command": "no-such-program"},
        joined={"command": "npx -y some-server"},
        unset=fake("unset", env={"KEY": "${NOT_SET_ANYWHERE}"}),
        closed={"url": f"http://127.0.0.1:{free_port()}/mcp"},
        typo=fake("typo", effect="readonly"),
        empty=None,
        off=fake("off", "dies", disabled=True),
        good=fake("good"),
    )
    async with opened() as synapse:
        faults = await synapse.registry.discover(patient=True)
        expected = ["bad key [secret]", "did not start in 1 s", "cannot run no-such-program", '"args"']
        expected += ["NOT_SET_ANYWHERE", "could not be reached", '"effect" must be', '"command" or "url"']
        for fault, words in zip(faults, expected, strict=True):
            assert words in fault
        assert (await use(synapse, "good__echo", text="fine")).ok
        await synapse.registry.discover(patient=True)
    assert len(pids("dies")) == 2 and len(pids("mute")) <= 1 and all(map(gone, pids("mute")))


async def test_a_server_that_hangs_at_its_start_does_not_hold_up_a_request(model, monkeypatch):
    monkeypatch.setattr("synapse.cartridges.mcp.tools._START_SECONDS", 0)
    monkeypatch.setattr("synapse.cartridges.mcp.tools._FIRST_START_SECONDS", 0)
    configure(mute=fake("mute", "mute", startup_timeout=3000))
    model.script("Hello.")
    async with opened() as synapse:
        events = [event async for event in synapse.stream("hello")]
    assert events[-1].answer == "Hello."
    assert any("still starting" in event.text for event in events if event.type == "note")
    monkeypatch.setattr("synapse.cartridges.mcp.tools._FIRST_START_SECONDS", 3000)
    async with opened() as synapse:
        assert "still starting" in (await synapse.registry.discover())[0]


async def test_a_slow_server_is_offered_by_its_last_list_and_called_once_it_is_up(monkeypatch):
    monkeypatch.setattr("synapse.cartridges.mcp.tools._START_SECONDS", 0)
    configure(mail=fake("mail"))
    async with opened() as synapse:
        await use(synapse, "mail__about")
    Path("mail.wait").touch()
    async with opened() as synapse:
        assert await synapse.registry.discover() == []
        assert "mail__echo" in synapse.registry.tools
        Path("mail.wait").unlink()
        assert (await use(synapse, "mail__echo", text="up")).value == "mail echo up"


async def test_a_changed_tool_list_is_followed():
    configure(mail=fake("mail", "modern"))
    async with opened() as synapse:
        assert (await use(synapse, "mail__unlock")).ok
        assert (await use(synapse, "mail__unlocked")).value == "mail unlocked"
        assert "mail__unlock" not in [tool.name for tool in synapse.registry.available]
        assert "no longer offers" in (await use(synapse, "mail__unlock")).error


async def test_resources_are_listed_and_read_by_admins_only():
    configure(mail=fake("mail", "modern", role="requester"))
    async with opened() as synapse:
        listed = await use(synapse, "mail__list_resources")
        assert listed.value == [{"uri": "mail://inbox", "name": "Inbox", "description": ""}]
        assert (await use(synapse, "mail__read_resource", uri="mail://inbox")).value == "2 unread"
        assert (await use(synapse, "mail__read_resource", Caller("guest"), uri="x:y")).status == "denied"


async def test_a_question_reaches_the_user_and_their_time_is_not_the_servers():
    async def ask_user(question, options):
        await asyncio.sleep(2.2)
        return "3" if "MCP server mail asks: How many?" in question else ""

    configure(mail=fake("mail", "modern", timeout=2))
    async with Synapse(["mcp"], builtins=False, ask_user=ask_user) as synapse:
        assert (await use(synapse, "mail__ask")).value == {"action": "accept", "content": {"count": 3}}


async def test_a_question_with_nobody_to_ask_is_cancelled():
    configure(mail=fake("mail", "modern"))
    async with opened() as synapse:
        assert (await use(synapse, "mail__ask")).value == {"action": "cancel"}


def test_a_prompt_is_a_slash_command_in_the_chat(cli, model):
    configure(mail=fake("mail", "modern"))
    model.script("Drafted.")
    ran = cli("chat", stdin="/prompts\n/mail:reply\n/mail:reply Ann that's fine, thanks\n")
    assert "/mail:reply TO [TEXT]" in ran.stdout
    assert "Usage: /mail:reply" in ran.stderr
    assert "Reply to Ann: that's fine, thanks" in model.last_message


async def test_a_server_gets_its_own_secrets_and_no_others(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-model-key")
    monkeypatch.setenv("MAIL_SOURCE", "the-mail-password")
    configure(mail=fake("mail", env={"MAIL_PASSWORD": "${MAIL_SOURCE}", "PORT": 25}))
    async with opened() as synapse:
        env = (await use(synapse, "mail__about")).value["env"]
    assert "OPENAI_API_KEY" not in env
    assert (env["MAIL_PASSWORD"], env["PORT"]) == ("[secret]", "25")


@pytest.mark.parametrize("ending", ["normally", "killed"])
def test_nothing_that_a_wrapper_script_started_outlives_synapse(ending, model):
    Path("wrap.sh").write_text(
        f"#!/bin/sh\n(trap '' TERM; exec sleep 600) &\necho $! $$ >> mail.pids\n"
        f'{sys.executable} {SCRIPT} mail "$@"\n'
    )
    Path("wrap.sh").chmod(0o755)
    configure(mail={"command": "./wrap.sh", "args": ["stubborn"] * (ending == "killed")})
    model.script(call("mail__hang" if ending == "killed" else "mail__about"), "Done.")
    with subprocess.Popen([sys.executable, "-m", "synapse", "--no-stdin", "use the mail server"]) as process:
        eventually(lambda: Path("mail.calls").exists() or process.poll() is not None)
        if ending == "killed":
            process.kill()
    assert len(pids("mail")) == 3
    eventually(lambda: all(map(gone, pids("mail"))), 30)


async def test_of_many_tools_the_model_sees_the_best_and_can_search(model):
    configure(big=fake("big", "many"))
    model.script(call("find_tools", query="sales report 299"), call("big__report_299"), "Done.")
    async with opened() as synapse:
        assert (await synapse.ask("how high is the tide?")).answer == "Done."
    first = [tool["function"]["name"] for tool in model.requests[0]["tools"]]
    assert "big__tide" in first and "big__report_299" not in first and len(first) < 80
    assert model.last_message == "big report_299"


async def test_other_clients_spellings_are_understood(monkeypatch):
    monkeypatch.setenv("TEAM", "ops")
    env = {"A": "${env:TEAM}", "B": "${NOT_SET:-none}/${TEAM:-none}"}
    configure(
        mail=fake("mail", env=env, timeout="30", startup_timeout=None),
        off=fake("off", Disabled="true"),
        prompted=fake("prompted", env={"A": "${input:api-key}"}),
    )
    async with opened() as synapse:
        [fault] = await synapse.registry.discover(patient=True)
        assert "needs MCP_INPUT_API_KEY" in fault and pids("off") == []
        assert (await use(synapse, "mail__about")).value["env"].items() >= {
            "A": "ops",
            "B": "none/ops",
        }.items()


async def test_an_untrusted_folder_starts_nothing(monkeypatch):
    monkeypatch.delenv("SYNAPSE_TRUST")
    configure(mail=fake("mail"))
    async with opened() as synapse:
        assert not (await use(synapse, "mail__echo", text="x")).ok
    assert pids("mail") == []


async def test_mcp_server_git(workspace):
    subprocess.run(["git", "init", "-q"], check=True)
    Path("notes.txt").write_text("hello")
    configure(git={"command": need_program("mcp-server-git")})
    async with opened() as synapse:
        assert (await use(synapse, "git__git_add", repo_path=str(workspace), files=["notes.txt"])).ok
        status = await use(synapse, "git__git_status", repo_path=str(workspace))
        assert "new file:   notes.txt" in status.value
        assert (await use(synapse, "git__git_status")).status == "invalid"


async def test_server_everything():
    configure(all={"command": need_program("mcp-server-everything")})
    async with opened() as synapse:
        assert "is 5" in (await use(synapse, "all__get_sum", a=2, b=3)).value
        assert "[image/png, about" in (await use(synapse, "all__get_tiny_image")).value
        weather = await use(synapse, "all__get_structured_content", location="Chicago")
        assert weather.value.keys() == {"temperature", "conditions", "humidity"}
        first, *_ = (await use(synapse, "all__list_resources")).value
        assert (await use(synapse, "all__read_resource", uri=first["uri"])).value


HTTP_SERVER = """
import sys, uvicorn
from typing import Annotated
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel
from starlette.responses import Response

server = MCPServer("sums")

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "here", name="grown")
    await context.notify_tools_changed()
    return "done"

class Count(BaseModel):
    count: int

async def how_many() -> Elicit[Count]:
    return Elicit("How many?", Count)

@server.tool()
def double(given: Annotated[Count, Resolve(how_many)]) -> int:
    return given.count * 2

inner = server.sse_app() if sys.argv[2] == "sse" else server.streamable_http_app()

async def app(scope, receive, send):
    known = scope["type"] != "http" or (b"authorization", b"Bearer the-sums-token") in scope["headers"]
    await (inner if known else Response(status_code=401))(scope, receive, send)

uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
"""


@contextlib.contextmanager
def http_server(port, kind):
    with subprocess.Popen([sys.executable, "-c", HTTP_SERVER, str(port), kind]) as process:
        try:
            eventually(
                lambda: any(c.status == "LISTEN" for c in psutil.Process(process.pid).net_connections())
            )
            yield
        finally:
            process.kill()


@pytest.mark.parametrize("kind", ["mcp", "sse"])
async def test_a_server_at_a_url_gets_its_headers_and_may_restart(kind, monkeypatch):
    port = free_port()
    monkeypatch.setenv("SUMS", "the-sums-token")
    server = {"url": f"http://127.0.0.1:{port}/{kind}", "type": kind, "effect": "read"}
    configure(sums={**server, "headers": {"Authorization": "Bearer ${SUMS}"}}, keyless=server)
    async with opened() as synapse:
        with http_server(port, kind):
            assert (await use(synapse, "sums__add", a=2, b=3)).value == 5
            assert "401" in (await use(synapse, "keyless__add", a=2, b=3)).error
        assert (await use(synapse, "sums__add", a=2, b=3)).status == "unavailable"
        with http_server(port, kind):
            assert (await use(synapse, "sums__add", a=2, b=4)).value == 6


@pytest.fixture(scope="module")
def newest_protocol():
    """The entry of a server on the official SDK, which speaks the newest version of the protocol."""
    with http_server(port := free_port(), "mcp"):
        headers = {"Authorization": "Bearer the-sums-token"}
        yield {"url": f"http://127.0.0.1:{port}/mcp", "effect": "read", "headers": headers}


async def test_a_question_in_a_result_reaches_the_user(newest_protocol):
    async def ask_user(question, options):
        return "21"

    configure(sums=newest_protocol)
    async with Synapse(["mcp"], builtins=False, ask_user=ask_user) as synapse:
        assert (await use(synapse, "sums__double")).value == 42


async def test_a_subscription_brings_new_tools(newest_protocol):
    configure(sums=newest_protocol)
    async with opened() as synapse, asyncio.timeout(60):
        while "sums__grown" not in synapse.registry.tools:
            assert (await use(synapse, "sums__grow")).ok
        assert (await use(synapse, "sums__grown")).value == "here"
