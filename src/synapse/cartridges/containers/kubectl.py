"""Runs kubectl, and reads its tables and its errors."""

import contextlib
import json
import os
import re
from typing import Any

from synapse.cartridges.containers.settings import ContainerSettings
from synapse.cartridges.containers.validation import named
from synapse.errors import BadArguments, ToolError, Unavailable

MAX_OUTPUT_BYTES = 64_000_000

_DOWN = re.compile(
    r"Unable to connect|connection to the server|Unauthorized|must be logged in|Forbidden|not available"
    r"|ServiceUnavailable|context .*(not found|not exist)|context was not found|error loading config|deadline"
)
_WRONG = re.compile(
    r"NotFound|not found|BadRequest|have a resource type|not valid|not supported|[Uu]nable to parse"
)


class Kubectl:
    """Runs the user's kubectl with their config."""

    def __init__(self, settings: ContainerSettings) -> None:
        self._context = settings.context
        self._env = {"KUBECONFIG": os.path.expanduser(settings.kubeconfig)} if settings.kubeconfig else {}

    async def run(self, *arguments: str) -> str:
        """Run kubectl and return its output, or raise the error that matches its message."""
        from synapse.policy.processes import run_program

        command = ["kubectl", *([f"--context={self._context}"] if self._context else []), *arguments]
        done = await run_program(command, env=self._env, limit=MAX_OUTPUT_BYTES)
        if done.code == 0:
            return done.stdout
        # The client logs its retries before it says what is wrong.
        said = " ".join(line for line in done.stderr.splitlines() if not re.match(r"[EWI]\d{4} ", line))[
            :1000
        ]
        kind = Unavailable if _DOWN.search(said) else BadArguments if _WRONG.search(said) else ToolError
        raise kind(f"kubectl: {said.removeprefix('error: ')}")

    async def json(self, *arguments: str) -> Any:
        try:
            return json.loads(await self.run(*arguments, "--output=json"))
        except json.JSONDecodeError:
            limit = MAX_OUTPUT_BYTES // 10**6
            raise BadArguments(
                f"kubectl's reply is over the limit of {limit} MB. Name a namespace."
            ) from None

    async def check_namespace(self, namespace: str) -> None:
        """Raise if a namespace does not exist. kubectl lists nothing for one, which would look like no problems."""
        if namespace not in ("", "*"):
            with contextlib.suppress(Unavailable):  # A role within a namespace may not read the namespace.
                await self.run("get", f"namespace/{namespace}")

    async def cluster(self) -> str:
        """Return the name of the context in use, to show in approvals."""
        try:
            return self._context or (await self.run("config", "current-context")).strip()
        except ToolError:
            return "the cluster that Synapse runs in"


def within(namespace: str) -> list[str]:
    """Return kubectl's options for a namespace. Empty means the context's own, and `*` means all."""
    if namespace == "*":
        return ["--all-namespaces"]
    return [f"--namespace={named('namespace', namespace)}"] if namespace else []


def rows(table: str) -> list[dict[str, str]]:
    """Parse kubectl's tables into records, keyed by their headings in lower case."""
    found = []
    for block in table.strip("\n").split("\n\n") if table.strip() else ():
        heading, *lines = block.splitlines()
        columns = list(re.finditer(r"\S+(?: \S+)*", heading))
        keys = [
            re.sub(r"\W+", "_", c[0].lower().replace("%", " percent").replace("(s)", "s")) for c in columns
        ]
        starts = [column.start() for column in columns]
        for line in lines:
            cells = [line[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=True)]
            found.append({key.strip("_"): cell for key, cell in zip(keys, cells, strict=True)})
    return found
