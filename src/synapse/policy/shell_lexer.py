"""Splits a single command into words as a shell would, and refuses pipes, chains and substitution."""

from __future__ import annotations

import glob
import re
from dataclasses import dataclass

from synapse.errors import BadArguments, Denied

MAX_COMMAND_CHARS = 100_000

_TOKEN = re.compile(
    r"""(?P<space>[ \t]+|\\\r?\n)
    |'(?P<single>[^']*)'
    |"(?P<double>(?:[^"\\]|\\.)*+)"
    |\\(?P<escaped>.)
    |(?P<substitution>`|\$[({'A-Za-z_0-9?@*#!$]|[<>]\()
    |(?P<redirection>[<>]|&>)
    |(?P<chain>&&|\|\||[;&()\n\r])
    |(?P<pipe>\|)
    |(?P<plain>[^ \t\n\r'"\\`$<>&|;()]+|\$)""",
    re.VERBOSE | re.DOTALL,
)
#: Where a word would start, these change nothing: both outputs are returned anyway.
_IDLE = re.compile(r"(?:2>&1|2> ?/dev/null)(?![^ \t])|#[^\n]*")
_OPENING_COMMENTS = re.compile(r"\A(?:#[^\n]*\n\s*)+")
_REFUSALS = {
    "chain": "Chains ({}) are refused. Run one command a call. Quote the character if it is only text.",
    "pipe": "Pipes ({}) are refused. Run the first command alone; `tail` and `match` filter its output.",
    "substitution": "Substitution ({}) is refused. Run the inner command first, or write the value out.",
    "redirection": "Redirection ({}) is refused. The output is returned to you; write files with write_file.",
}


class NeedsShell(Denied):
    """The command uses syntax that only a real shell has."""


@dataclass(frozen=True)
class ShellWord:
    """One argument. `pattern` is its glob, if it has a wildcard or a leading `~` outside quotes."""

    text: str
    pattern: str | None = None
    #: It holds a variable or a substitution, whose value is known only when it runs.
    dynamic: bool = False


def check_size(command: str) -> None:
    """Raise `BadArguments` if a command is empty, too long or holds a NUL."""
    if not command.strip():
        raise BadArguments("The command is empty.")
    if len(command) > MAX_COMMAND_CHARS:
        raise BadArguments(f"The command is longer than the limit of {MAX_COMMAND_CHARS:,} characters.")
    if "\0" in command:
        raise BadArguments("The command holds a NUL character.")


def unescape_double(text: str) -> str:
    """Remove the backslashes that escape a character inside double quotes."""
    return re.sub(r'\\(?:\n|([$`"\\]))', r"\1", text)


def split(command: str) -> list[ShellWord]:
    """Split a command into words. Inside either kind of quotes, every character is only text."""
    check_size(command)
    command = _OPENING_COMMENTS.sub("", command.strip())
    words: list[list[tuple[str, bool]]] = [[]]
    position = 0
    while position < len(command):
        if not words[-1] and (idle := _IDLE.match(command, position)):
            position = idle.end()
            continue
        token = _TOKEN.match(command, position)
        if token is None:
            raise BadArguments("The command has a quote that is not closed, or ends in a backslash.")
        position, kind = token.end(), token.lastgroup or ""
        if kind in _REFUSALS:
            refusal = _REFUSALS[kind].format(token[0] if token[0].strip() else "a new line")
            raise NeedsShell(refusal + " Give the folder as `cwd`." * command.startswith("cd "))
        if kind == "double":
            words[-1].append((unescape_double(token[kind]), True))
        elif kind in ("single", "escaped", "plain"):
            words[-1].append((token[kind], kind != "plain"))
        elif not token[0].startswith("\\"):
            words.append([])
    if not any(words):
        raise BadArguments("The command is empty.")
    return [join_parts(parts) for parts in words if parts]


def join_parts(parts: list[tuple[str, bool]]) -> ShellWord:
    """Make one word of its pieces, each of which is paired with whether it was quoted."""
    text = "".join(part for part, _ in parts)
    expands = any(not quoted and re.search(r"[*?[]", part) for part, quoted in parts)
    if not expands and (parts[0][1] or not text.startswith("~")):
        return ShellWord(text)
    return ShellWord(text, "".join(glob.escape(part) if quoted else part for part, quoted in parts))
