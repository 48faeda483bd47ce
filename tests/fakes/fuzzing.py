"""Runs schemathesis against a server. The benchmark uses it too."""

import subprocess
import sys
from pathlib import Path

from tests.fakes.servers import TOKEN

#: An admin's made-up input to these would have the server fetch, or post to, whatever address it names.
REACHING_OUT = (
    "POST /api/knowledge",
    "POST /api/schedules",
    "PUT /api/schedules/{schedule_id}/webhook",
    "PUT /api/webhook",
)


def fuzz(server, *options, moderator=None):
    """The finished command: for all other routes as the admin, or with a moderator's token for only those."""
    paths = server.http.get("/openapi.json").json()["paths"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", *options]
    command += ["--header", f"Authorization: Bearer {moderator or TOKEN}", "--checks", "not_a_server_error"]
    for name in REACHING_OUT:
        method, path = name.split()
        assert method.lower() in paths[path]
        command += ["--include-name" if moderator else "--exclude-name", name]
    return subprocess.run(command, capture_output=True, text=True, cwd=server.folder)
