"""A project on disk, and Synapse's tools as a model would call them."""

import asyncio
import contextlib
import os
import shlex
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from synapse import Synapse
from synapse.cartridges.coding.sandbox import Sandbox
from synapse.cartridges.coding.undo import redo, undo
from synapse.core import RunRequest
from synapse.policy.scope import Scope
from synapse.settings import Settings
from tests.needs import need_program, unavailable

BUGGY = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": (
        "import unittest\n\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n"
        "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n"
    ),
}


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def git(*words):
    return subprocess.run([need_program("git"), *words], check=True, capture_output=True, text=True).stdout


def repository(files):
    """Makes the working directory a repository, with the files as its first commit."""
    write(files)
    git("init", "--quiet", "--initial-branch=main")
    for name, value in {
        "user.name": "Test",
        "user.email": "test@example.com",
        "commit.gpgsign": "false",
    }.items():
        git("config", name, value)
    git("add", "--all")
    git("commit", "--quiet", "--allow-empty", "--message=First")


def tree():
    """Every entry under the working directory, with its mode and content."""
    return {
        str(path): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in Path().rglob("*")
        if ".git" not in path.parts
    }


def python(code):
    return shlex.join(["python3", "-c", code])


#: Python code that waits for `Tools.run_while` to do the user's part.
PAUSE = "\nimport os, time\nprint('paused')\nwhile not os.path.exists('.resume'): time.sleep(0.01)\n"


async def need_sandbox():
    if obstacle := await Sandbox(Scope(Settings())).obstacle():
        unavailable(obstacle)


class Tools:
    """`await tools.read_file(path=...)` is a call through the gate, and gives its outcome."""

    def __init__(self, synapse):
        self.synapse = synapse
        self.events = []
        self.new_run()

    def new_run(self, **fields):
        run = RunRequest("A request.", **fields)
        self.context = self.synapse.runner.root_context(run, emit=self.events.append)

    def __getattr__(self, tool):
        return lambda **arguments: self.context.call(tool, arguments)

    async def run(self, command, **options):
        """What a command printed, and its exit code."""
        outcome = await self.bash(command=command, **options)
        assert outcome.ok, outcome.error
        return outcome.value["stdout"] + outcome.value["stderr"], outcome.value["exit_code"]

    async def run_while(self, command, user, is_paused=None):
        """Runs a command that has `PAUSE` in it, and calls `user` during the pause. Gives the outcome."""
        self.events.clear()
        running = asyncio.create_task(self.bash(command=command))
        while not (is_paused() if is_paused else any(e.type == "command_output" for e in self.events)):
            assert not running.done(), running.result()
            await asyncio.sleep(0.01)
        user()
        Path(".resume").touch()
        try:
            return await running
        finally:
            os.remove(".resume")

    def undo(self, *arguments, **options):
        return undo(self.synapse.db, self.synapse.scope, *arguments, **options)

    def redo(self, *arguments, **options):
        return redo(self.synapse.db, self.synapse.scope, *arguments, **options)


@contextlib.asynccontextmanager
async def tools_with(approve=None, ask_user=None, **variables):
    async with Synapse(
        ["coding"], builtins=False, approve=approve, ask_user=ask_user, settings=Settings(variables)
    ) as synapse:
        yield Tools(synapse)


@contextlib.contextmanager
def site(pages):
    """Serves `{path: (status, headers, body)}` on loopback. The server's `seen` has each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append((self.path, self.headers))
            status, headers, body = pages.get(self.path.partition("?")[0], (404, {}, b""))
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.host = [], f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
