"""Fill a server's prompts from the words typed after a slash command."""

from __future__ import annotations

import re

from mcp import types

from synapse.cartridges.mcp.connection import Connection
from synapse.cartridges.mcp.results import block_text
from synapse.core.context import AskUser
from synapse.errors import RequestError

_WORD = re.compile(r"""(?:([\w-]+)=)?(?:"([^"]*)"|'([^']*)'|(\S+))""")


async def list_prompts(connection: Connection) -> list[types.Prompt]:
    return await connection.list_all("prompts", "prompts", lambda client: client.list_prompts)


def command(server: str, prompt: types.Prompt) -> str:
    """Return the prompt's slash command, such as `/git:review`."""
    return f"/{server}:{'-'.join(prompt.name.split())}"


def usage(server: str, prompt: types.Prompt) -> str:
    words = [
        each.name.upper() if each.required else f"[{each.name.upper()}]" for each in prompt.arguments or ()
    ]
    return " ".join([command(server, prompt), *words])


async def fill(connection: Connection, prompt: types.Prompt, typed: str, ask_user: AskUser | None) -> str:
    """Return the prompt's text. Arguments are typed in order or as `name=value`; the last takes the rest."""
    names = [each.name for each in prompt.arguments or ()]
    given: dict[str, str] = {}
    words = []
    for word in _WORD.finditer(typed):
        text = word[2] or word[3] or word[4] or ""
        if word[1] in names:
            given[word[1]] = text
        else:
            words.append(word[0] if word[1] else text)
    free = [name for name in names if name not in given]
    if free and len(words) > len(free):
        words[len(free) - 1 :] = [" ".join(words[len(free) - 1 :])]
    given |= dict(zip(free, words, strict=False))
    if len(words) > len(free) or any(e.required and e.name not in given for e in prompt.arguments or ()):
        raise RequestError(f"Usage: {usage(connection.config.prefix, prompt)}")
    result = await connection.request(
        lambda client: client.get_prompt(prompt.name, given),
        f"give the prompt {prompt.name}",
        ask_user=ask_user,
    )
    several_roles = any(message.role != "user" for message in result.messages)
    return "\n\n".join(
        f"{message.role.capitalize()}: " * several_roles + block_text(message.content)
        for message in result.messages
    )
