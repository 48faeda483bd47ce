"""A cartridge for servers in other processes, and a model that drives it.

Each call leaves a line in the folder that LEDGER names. A call whose item has a file `hold-ITEM` there waits
until that is removed. The model makes the calls that a request spells out: `look a, pay b`.
"""

import asyncio
import os
import re
from pathlib import Path

from synapse import Cartridge
from synapse.core import Assessment, Context

FILE = __file__

cartridge = Cartridge("ledger")


async def _enter(action, item):
    folder = Path(os.environ["LEDGER"])
    with (folder / "lines").open("a") as lines:
        lines.write(f"{action} {item}\n")
    while (folder / f"hold-{item}").exists():
        await asyncio.sleep(0.02)
    await asyncio.sleep(float(os.environ.get("LEDGER_SECONDS", 0)))


@cartridge.tool(effect="read", role="requester")
async def look(item: str) -> str:
    """Looks at an item."""
    await _enter("look", item)
    file = Path(os.environ["LEDGER"]) / item
    return file.read_text() if file.exists() else f"saw {item}"


@cartridge.tool(effect="write", role="requester", assess=lambda *_: Assessment("write", asks=False))
async def book(item: str) -> str:
    """Books an item, unasked."""
    await _enter("book", item)
    return f"booked {item}"


@cartridge.tool(effect="write", role="requester", assess=lambda *_: Assessment("write", approver="moderator"))
async def pay(item: str) -> str:
    """Pays for an item, once a moderator approves."""
    await _enter("pay", item)
    return f"paid {item}"


@cartridge.tool(effect="read", place="host")
async def machine(context: Context, item: str) -> str:
    """The name of the machine."""
    await _enter("machine", item)
    return context.scope.workspace.host


@cartridge.tool(effect="read", place="workspace")
async def folder(context: Context, item: str) -> str:
    """The name of the working directory."""
    return context.scope.workspace.cwd.name


def obey(body):
    """A model's reply: the request's next call, or else the results of them all."""
    from tests.fakes.model import call

    messages = body["messages"]
    start = max(index for index, message in enumerate(messages) if message["role"] == "user")
    request = messages[start]["content"].rpartition("</notes>")[2]
    wanted = re.findall(r"\b(look|book|pay|machine|folder) (\w+)", request)
    results = [message["content"] for message in messages[start:] if message["role"] == "tool"]
    if len(results) < len(wanted):
        return call(wanted[len(results)][0], item=wanted[len(results)][1])
    return "; ".join(results) or "Nothing to do."


class Ledger:
    """The test's view of the folder."""

    arguments = ("--cartridge", FILE)

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        (self.folder / "lines").touch()
        self.env = {"LEDGER": str(folder)}

    @property
    def lines(self):
        return (self.folder / "lines").read_text().splitlines()

    def hold(self, item):
        (self.folder / f"hold-{item}").touch()

    def release(self, item):
        (self.folder / f"hold-{item}").unlink()

    def put(self, item, text):
        """Sets what `look` sees."""
        (self.folder / "new").write_text(text)
        (self.folder / "new").replace(self.folder / item)
