"""Checks a bash script for denied and destructive commands. The sandbox confines everything else."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from synapse.core.tools import EFFECTS, Effect
from synapse.errors import Denied
from synapse.policy import command_effects
from synapse.policy.command_policy import SHELLS, Command, CommandRules, expand, wrapped_commands
from synapse.policy.shell_lexer import ShellWord
from synapse.policy.shell_parser import Redirection, SimpleCommand, parse

_MAX_NESTING = 4
#: Builtins that change no file and run no other code.
_HARMLESS = frozenset(
    {"cd", "pushd", "popd", ":", "[", "set", "shopt", "read", "exit", "return", "wait", "shift", "break"}
    | {"continue", "type", "command", "time", "timeout"}
)
#: In the sandbox these reach only the script's own processes, and files that undo can restore.
_CONFINED = frozenset(("kill", "pkill", "killall", "find", "truncate", "dd"))
#: An argument of these git subcommands decides whether work is lost.
_GIT_DEPENDS = re.compile(r"reset|checkout|switch|branch|tag|stash|restore|config|remote|reflog|worktree|rm")
#: Stands for text that is known only when the script runs.
_UNKNOWN = "\ufffd"


@dataclass
class Script:
    """What a checked command line will do."""

    #: Each command, wrapped ones included, with the folder that it runs in as far as that can be told.
    commands: list[tuple[Command, Path]] = field(default_factory=list)
    #: The files that it redirects from or to, each with the operator.
    redirections: list[tuple[str, Path]] = field(default_factory=list)
    #: Why it must ask although no command of it is known to be destructive.
    doubt: str = ""

    @property
    def effect(self) -> Effect:
        effects: list[Effect] = ["read", *(command.effect for command, _ in self.commands)]
        effects += ["write" for operator, _ in self.redirections if operator != "<"]
        return "destructive" if self.doubt else max(effects, key=EFFECTS.index)


def check_script(rules: CommandRules, text: str, cwd: Path) -> Script:
    """Return what a script will do, or raise `Denied`. It reads the disk to expand wildcards."""
    checker = _Checker(rules, cwd)
    checker.check(text, 0)
    return checker.script


class _Checker:
    def __init__(self, rules: CommandRules, cwd: Path) -> None:
        self._rules = rules
        self._folder = cwd
        self._functions: set[str] = set()
        self.script = Script()

    def check(self, text: str, depth: int) -> None:
        if depth > _MAX_NESTING:
            raise Denied("The command wraps too many others. Run the innermost one itself.")
        parsed = parse(text)
        self._functions |= parsed.functions
        for step in parsed.steps:
            if isinstance(step, SimpleCommand):
                self._command(step, depth)
            elif not step.target.text.startswith("/dev/"):
                self._redirection(step)

    def _redirection(self, step: Redirection) -> None:
        if not step.target.dynamic:
            self.script.redirections.append(
                (step.operator, self._folder / expand(step.target, self._folder)[0])
            )
        elif step.operator != "<":
            self.script.commands.append((Command(("tee",), "write", False), self._folder))

    def _command(self, step: SimpleCommand, depth: int) -> None:
        words = [text for word in step.words for text in self._texts(word)]
        for wrapped in wrapped_commands(words):
            inner = tuple(wrapped)
            if re.search(rf"/[\w.+-]+{_UNKNOWN}$", inner[0]):  # As in "$VIRTUAL_ENV/bin/python".
                inner = (inner[0].rstrip(_UNKNOWN), *inner[1:])
            name = command_effects.program(inner)
            effect = self._rules.screen_one(inner, self._folder, in_shell=True)
            self._doubt_unknown_words(inner)
            if name in (*SHELLS, "eval", "trap"):
                self._inner_script(inner, step.stdin, depth)
            if name in _HARMLESS or inner[0] in self._functions:
                effect = "read"
            else:
                self._rules.require_listed(inner)
            if effect == "destructive" and name in _CONFINED:
                effect = "write"
            command = Command.of(inner, effect)
            self.script.commands.append((command, self._folder))
            if name in ("cd", "pushd") and len(inner) == 2 and _UNKNOWN not in inner[1]:
                self._folder = Path(os.path.normpath(self._folder / inner[1]))

    def _texts(self, word: ShellWord) -> list[str]:
        return [word.text + _UNKNOWN] if word.dynamic else expand(word, self._folder)

    def _doubt_unknown_words(self, words: tuple[str, ...]) -> None:
        name = command_effects.program(words)
        if _UNKNOWN in name:
            self.script.doubt = (
                f"The program {words[0].rstrip(_UNKNOWN)} is known only when the command runs."
            )
        elif any(_UNKNOWN in word for word in words[1:]):
            action = command_effects.git_parts(words)[1] if name == "git" else ""
            restricted = any(pattern.split()[:1] == [name] for pattern in self._rules.deny)
            if restricted or _UNKNOWN in action or _GIT_DEPENDS.fullmatch(action):
                self.script.doubt = f"What {name} will do is known only when the command runs."

    def _inner_script(self, words: tuple[str, ...], stdin: str | None, depth: int) -> None:
        name, folder = command_effects.program(words), self._folder
        operands = [word for word in words[1:] if not re.fullmatch(r"[-+].*|pipefail", word)]
        if name == "eval":
            script = " ".join(words[1:])
        elif name == "trap" or any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in words[1:]):
            script = "".join(operands[:1])
        elif "--version" in words or (operands and "-s" not in words and not operands[0].startswith("<(")):
            return  # A script file is code like any other in the workspace.
        elif stdin is None:
            self.script.doubt = f"{name} runs a script that is known only when the command runs."
            return
        else:
            script = stdin
        self.check(script.replace(_UNKNOWN, ""), depth + 1)
        self._folder = self._folder if name == "eval" else folder
