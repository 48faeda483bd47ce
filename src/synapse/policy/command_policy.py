"""The command gate: which command lines may run, and what each would do."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from synapse.core.tools import EFFECTS, Effect
from synapse.errors import BadArguments, Denied
from synapse.policy import command_effects
from synapse.policy.scope import ALLOW_HINT, Scope
from synapse.policy.secrets import has_secret_name
from synapse.policy.shell_lexer import Word, split
from synapse.settings import Settings

#: What may run where no list is configured.
DEFAULT_COMMANDS = (
    *re.findall(
        r"\S+",
        "ls cat head tail wc grep egrep fgrep rg find tree pwd echo printf which diff cmp sort uniq cut nl stat "
        "file du df basename dirname realpath date uname sha256sum jq true false mkdir touch cp mv git "
        "python python3 python3.* pytest pip pip3 uv poetry tox ruff mypy black flake8 pyright "
        "node npm npx pnpm yarn bun tsc eslint prettier jest vitest "
        "make cmake ctest gcc g++ clang cargo rustc go gofmt java javac mvn mvnw gradle gradlew dotnet",
    ),
    "chmod +x",
)

_NEVER = {
    **dict.fromkeys(("rm", "rmdir", "unlink", "shred"), "Use delete_file, which can be undone."),
    **dict.fromkeys(("sudo", "su", "doas", "pkexec", "run0"), "Ask the user to run it."),
    **dict.fromkeys(("eval", "source", "."), "Run the command itself."),
    "cd": "Give the folder as `cwd`, or name paths in full.",
}
#: What does the job of a command that is not allowed.
_INSTEAD = {
    **dict.fromkeys(("sed", "awk", "perl"), "Use read_file with a range of lines, or edit_file. "),
    **dict.fromkeys(("curl", "wget"), "Use web_fetch. "),
}
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish")
#: These run another command, which starts at one of their arguments.
_WRAPPERS = re.compile(
    r"(env|xargs|nice|ionice|nohup|timeout|time|stdbuf|setsid|command|exec|builtin|busybox|watch|flock|npx|uvx"
    r"|(uv|poetry|pipenv) run|(npm|pnpm|yarn|bundle) (exec|x)|python[\d.]* -m)( |$)"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
#: Setting one of these swaps the program that was allowed for another.
_HIJACKS = re.compile(
    r"(LD_|DYLD_|GIT_|XDG_|RIPGREP_)\w*|PATH|HOME|ENV|BASH_ENV|SHELL|\w*PAGER|EDITOR|VISUAL"
)
_MAX_NESTING = 4
_MAX_WRAPPED_WORDS = 12


@dataclass(frozen=True)
class Command:
    """A command that may run. It is meant for `exec`, never for a shell; `str()` quotes it for one."""

    words: tuple[str, ...]
    effect: Effect
    #: It can do anything that its user can, whatever its arguments say.
    runs_code: bool
    #: `NAME=value` words that came before the program.
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def program(self) -> str:
        return command_effects.program(self.words)

    @property
    def mentions(self) -> list[str]:
        """The arguments, and parts of them, that could be paths."""
        return _mentions(self.words)

    def __str__(self) -> str:
        return shlex.join(
            [*(["env"] if self.variables else []), *map("=".join, self.variables.items()), *self.words]
        )


@dataclass(frozen=True)
class CommandRules:
    """Patterns are globs over the command's words; `git` and `git *` both cover git with any arguments.

    A command must match `allow`, and `narrowing` if there is any, and must not match `deny`.
    """

    allow: Sequence[str] = DEFAULT_COMMANDS
    deny: Sequence[str] = ()
    narrowing: Sequence[str] = ()
    #: Tells which of this machine's files are secret. Without it, as for another machine, names alone do.
    scope: Scope | None = None

    @staticmethod
    def of(settings: Settings) -> CommandRules:
        """The rules for commands on this machine."""
        return CommandRules(
            settings.scope.allow_commands or DEFAULT_COMMANDS,
            settings.scope.deny_commands,
            settings.narrowing.get("SYNAPSE_ALLOW_COMMANDS", ()),
            Scope(settings),
        )

    def check(self, line: str, cwd: Path | None = None) -> Command:
        """The command, or `Denied` with a hint. With `cwd`, wildcards are expanded first, which reads the disk."""
        given = split(line)
        variables = {}
        while given and _ASSIGNMENT.match(given[0].text):
            name, _, value = given.pop(0).text.partition("=")
            if _HIJACKS.fullmatch(name):
                raise Denied(f"{name} cannot be set for a command.")
            variables[name] = value
        if not given:
            raise BadArguments("Variables do not last. Put them before the command that needs them.")
        words = tuple(text for word in given for text in _expanded(word, cwd))
        effect = self.screen(words, cwd)
        for patterns in (self.allow, *([self.narrowing] if self.narrowing else [])):
            # The built-in list knows `.venv/bin/python` for python. A configured one means what it says.
            shown = (command_effects.program(words), *words[1:]) if patterns is DEFAULT_COMMANDS else words
            if not any(_matches(shown, pattern) for pattern in patterns):
                known = "the built-in list" if patterns is DEFAULT_COMMANDS else ", ".join(patterns)
                raise Denied(
                    f"{shlex.join(words)[:80]} is not among the allowed commands ({known}). "
                    f"{_INSTEAD.get(command_effects.program(words), '')}"
                    f"The user can allow it with --allow-commands {shlex.quote(f'{words[0]} *')}."
                )
        # Anyone can name a script `./ls`, and a variable can change what a program does.
        if variables or os.path.dirname(words[0]) not in ("", "/bin", "/usr/bin"):
            return Command(words, max(effect, "write", key=EFFECTS.index), True, variables)
        return Command(words, effect, command_effects.runs_code(words))

    def screen(self, words: Sequence[str], cwd: Path | None = None) -> Effect:
        """The effect of a command and of those that it wraps, or `Denied`. It leaves the allowed list aside."""
        effects = []
        for inner in _commands(words, 0):
            name = command_effects.program(inner)
            if name in _NEVER:
                raise Denied(f"{name} is always refused. {_NEVER[name]}")
            for pattern in self.deny:
                if any(_matches(spelling, pattern) for spelling in _spellings(inner)):
                    raise Denied(f"{name} matches the denied command {pattern!r}.")
            effects.append(command_effects.effect_of(inner))
        for mention in _mentions(words):
            if self._names_secret(mention, cwd):
                raise Denied(f"{mention} is a secret file.{f' {ALLOW_HINT}' if self.scope else ''}")
        return max(effects, key=EFFECTS.index)

    def _names_secret(self, word: str, cwd: Path | None) -> bool:
        # A branch, a script or a search term; the scope still refuses a file of that name.
        if re.search(r"\s|^(credentials|kubeconfig|process\.env|import\.meta\.env)$", word):
            return False
        if not has_secret_name(PurePath(word)):
            return False
        return not self.scope or self.scope.is_secret(
            os.path.normpath((cwd or self.scope.workspace.cwd) / word)
        )


def _expanded(word: Word, cwd: Path | None) -> list[str]:
    if word.pattern is None or cwd is None:
        return [word.text]
    found = sorted(glob.glob(os.path.expanduser(word.pattern), root_dir=cwd))
    # A file named `--pre=sh` must not become an option.
    return [f"./{name}" if name.startswith("-") else name for name in found] or [
        os.path.expanduser(word.text)
    ]


def _matches(words: Sequence[str], pattern: str) -> bool:
    line, pattern = " ".join(words), " ".join(pattern.split()).removesuffix(" *")
    return line == pattern or fnmatchcase(line, pattern) or fnmatchcase(line, f"{pattern} *")


def _spellings(words: Sequence[str]) -> Iterator[Sequence[str]]:
    """The command, and what it may come to without its folder and its options: `git -C x push` is `git push`."""
    yield words
    name = command_effects.program(words)
    for start in range(1, min(len(words), _MAX_WRAPPED_WORDS) + 1):
        rest = words[start:]
        yield (name, *rest)
        yield (name, *(word for word in rest if not word.startswith("-")))
        yield (name, *rest[:1], *sorted(rest[1:], key=lambda word: not word.startswith("-")))
        if not any(word.startswith("-") for word in words[max(start - 1, 1) : start + 1]):
            break


def _commands(words: Sequence[str], depth: int) -> Iterator[Sequence[str]]:
    """The command, and each that it may go on to run."""
    if depth > _MAX_NESTING:
        raise Denied("The command wraps too many others. Run the innermost one itself.")
    yield words
    name = command_effects.program(words)
    if name in _SHELLS or name == "env":
        flag = r"-[a-z]*c[a-z]*" if name in _SHELLS else r"-S|--split-string"
        flagged = next((n for n, word in enumerate(words) if re.fullmatch(flag, word)), len(words))
        for script in [word for word in words[flagged + 1 :] if word.strip() and word[0] != "-"][:1]:
            if re.search(r"`|\$[({]", script):  # A real shell substitutes inside double quotes too.
                raise Denied("Substitution is refused. Run the inner command first, or write the value out.")
            yield from _commands(["env", *(word.text for word in split(script))], depth + 1)
    if name == "find":
        for index, word in enumerate(words[:-1]):
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                yield from _commands(words[index + 1 :], depth + 1)
    elif wrapper := _WRAPPERS.match(" ".join([name, *words[1:2]])):
        for index in range(len(wrapper[1].split()), len(words)):
            word = words[index]
            if word.startswith("-") or _ASSIGNMENT.match(word) or re.fullmatch(r"[\d.]+[smhd]?", word):
                continue
            yield from _commands(words[index:], depth + 1)
            # After an option, the word may have been that option's value.
            if (name != "flock" and not words[index - 1].startswith("-")) or name.startswith("python"):
                break


def _mentions(words: Sequence[str]) -> list[str]:
    name, arguments = command_effects.program(words), list(words[1:])
    if name in ("echo", "printf", "basename", "dirname"):
        return []
    if name in ("grep", "egrep", "fgrep", "rg", "jq") and not any(
        re.match(r"-[^-]*[ef]|--(reg|f)", word) for word in arguments
    ):
        pattern = next((word for word in arguments if not word.startswith("-")), None)
        if pattern is not None:
            arguments.remove(pattern)
    found = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        if name == "git" and re.fullmatch(r"-a?m|--message", before):
            continue
        if re.match(r"python|node|pytest", name) and before in ("-c", "-e", "-p", "-m", "-k"):
            continue
        if re.match(r"--(exclude|ignore)", word) or before in ("-name", "-iname", "-path", "--exclude"):
            continue
        if not word.startswith("-"):
            found.append(word)
        elif "=" in word:
            found.append(word.partition("=")[2])
        elif attached := re.fullmatch(r"-[A-Za-z]*?f(.+)", word):
            found.append(attached[1])  # -f.env
        if name == "git" and ":" in word and not word.startswith((":!", ":(exclude")):
            found.append(word.rpartition(":")[2])  # HEAD:.env
    return [mention for mention in found if mention]
