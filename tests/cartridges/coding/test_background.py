import uuid
from pathlib import Path

import psutil

from tests.coding import need_sandbox, python, tools_with, write
from tests.needs import need_program

SERVER = python(
    "import http.server as h, socketserver as s\n"
    "s.TCPServer(('127.0.0.1', 8123), h.SimpleHTTPRequestHandler).serve_forever()"
)
REQUEST = "curl -s --noproxy '*' http://127.0.0.1:8123/a.txt"


def alive(mark):
    return [
        p
        for p in psutil.Process().children(recursive=True)
        if p.status() != "zombie" and mark in str(p.cmdline())
    ]


async def start_server(tools):
    need_program("curl")
    write({"a.txt": "served"})
    return (await tools.bash(command=SERVER, background=True, timeout=120)).value


async def test_later_commands_reach_a_server_and_its_output_can_be_read(sandboxed):
    assert "Process 1 is running, listening on port 8123." in (await start_server(sandboxed))["note"]
    assert await sandboxed.run(REQUEST) == ("served", 0)
    assert "GET /a.txt" in (await sandboxed.process(action="output", id=1, wait=60)).value
    assert "GET" not in (await sandboxed.process(action="output", id=1)).value


async def test_a_stopped_server_no_longer_answers(sandboxed):
    await start_server(sandboxed)
    assert (await sandboxed.process(action="stop")).value == "[Process 1 was stopped.]"
    assert await sandboxed.run(REQUEST) == ("", 7)


async def test_another_conversation_neither_reaches_nor_sees_it(sandboxed):
    await start_server(sandboxed)
    sandboxed.new_run()
    assert await sandboxed.run(REQUEST) == ("", 7)
    assert (await sandboxed.process(action="stop", id=1)).status == "invalid"


async def test_one_that_fails_at_once_gives_its_output_and_exit_code(sandboxed):
    result = (
        await sandboxed.bash(command=python("print('no'); exit(3)"), background=True, timeout=120)
    ).value
    assert (result["stdout"], result["exit_code"]) == ("no\n", 3)


async def test_none_outlives_synapse_and_its_changes_can_be_undone():
    await need_sandbox()
    mark = uuid.uuid4().hex
    code = (
        f"open('made', 'w'); import socket, time; s = socket.create_server(('', 0)); time.sleep(500) # {mark}"
    )
    async with tools_with() as tools:
        await tools.bash(command=python(code), background=True, timeout=120)
        started = alive(mark)
    assert started
    assert psutil.wait_procs(started, 30)[1] == [] or all(
        p.status() == "zombie" for p in started if p.is_running()
    )
    async with tools_with() as tools:
        await tools.undo()
    assert not Path("made").exists()


async def test_a_server_that_compiles_in_silence_is_waited_for(sandboxed):
    code = (
        "import socket, time\nprint('compiling'); end = time.time() + 4\nwhile time.time() < end: pass\n"
        "s = socket.create_server(('', 8124)); time.sleep(500)"
    )
    result = (await sandboxed.bash(command=python(code), background=True, timeout=120)).value
    assert "listening on port 8124" in result["note"]
