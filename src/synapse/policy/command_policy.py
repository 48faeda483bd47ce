"""Decides which command lines may run, and what effect each has."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from synapse.core.tools import EFFECTS, Effect
from synapse.errors import BadArguments, Denied
from synapse.policy import command_effects
from synapse.policy.scope import ALLOW_HINT, Scope
from synapse.policy.secrets import has_secret_name
from synapse.policy.settings import CommandSettings
from synapse.policy.shell_lexer import ShellWord, split
from synapse.settings import Settings

#: What may run unasked in the sandbox. Most of it can run any code, so the sandbox is what confines it.
BUILTIN_COMMANDS = (
    *re.findall(
        r"\S+",
        "ls cat head tail wc grep egrep fgrep rg find tree pwd echo printf which diff cmp sort uniq cut nl stat "
        "file du df basename dirname realpath readlink date uname md5sum sha1sum sha256sum jq yq true false test "
        "sed awk gawk tr tac rev seq sleep paste comm join fold column expr od xxd hexdump strings base64 id "
        "whoami nproc ps printenv env time timeout nice nohup stdbuf "
        "mkdir touch cp mv ln patch tar gzip gunzip zcat zip unzip git "
        "python python3 python3.* pytest pip pip3 uv uvx poetry pipenv pdm hatch tox nox coverage ruff mypy "
        "black isort flake8 pylint pyright pre-commit "
        "node npm npx pnpm yarn bun deno tsc tsx eslint prettier jest vitest mocha "
        "make just cmake ctest ninja meson cc gcc g++ clang clang++ clang-format cargo rustc rustfmt go gofmt "
        "golangci-lint java javac kotlinc mvn mvnw gradle gradlew dotnet swift "
        "ruby bundle rake rspec rubocop perl php composer phpunit mix elixir shellcheck sqlite3",
    ),
    "chmod +x",
    "chmod u+x",
    "chmod 755",
    "chmod 644",
)

_NEVER = dict.fromkeys(("sudo", "su", "doas", "pkexec", "run0"), "Ask the user to run it.")
_ONLY_IN_SHELL = {
    **dict.fromkeys(("rm", "rmdir", "unlink", "shred"), "Use delete_file, which can be undone."),
    **dict.fromkeys(("eval", "source", "."), "Run the command itself."),
    "cd": "Give the folder as `cwd`, or name paths in full.",
}
SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish")
#: These only change how the command after their options runs, and so are allowed if that one is.
_PREFIXES = ("env", "time", "timeout", "nice", "nohup", "stdbuf")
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


class Unlisted(Denied):
    """A command is on no list of allowed commands. `pattern` would allow it."""

    def __init__(self, reason: str, pattern: str) -> None:
        super().__init__(reason)
        self.pattern = pattern


@dataclass(frozen=True)
class Command:
    """A command that may run. It is meant for `exec`, never for a shell; `str()` quotes it for one."""

    words: tuple[str, ...]
    effect: Effect
    #: It can do anything that its user can, whatever its arguments say.
    runs_code: bool
    #: `NAME=value` words that came before the program.
    variables: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def of(words: tuple[str, ...], effect: Effect, variables: Mapping[str, str] | None = None) -> Command:
        """Describe a command whose effect, going by its name and arguments, is `effect`."""
        # Anyone can name a script `./ls`, and a variable can change what a program does.
        if variables or os.path.dirname(words[0]) not in ("", "/bin", "/usr/bin"):
            return Command(words, max(effect, "write", key=EFFECTS.index), True, variables or {})
        return Command(words, effect, effect != "read" and command_effects.runs_code(words))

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

    A command must be allowed, must match `narrowing` if there is any, and must not match `deny`.
    """

    allow: Sequence[str] = ()
    deny: Sequence[str] = ()
    narrowing: Sequence[str] = ()
    #: Tells which of this machine's files are secret. Without it, as for another machine, names alone do.
    scope: Scope | None = None
    #: Whether the built-in list, requests to loopback and the project's own programs are allowed too.
    builtin: bool = False
    #: Patterns that the user has allowed at a terminal. They need not match `narrowing`.
    granted: Sequence[str] = ()
    is_project_program: Callable[[Sequence[str]], bool] | None = None

    @staticmethod
    def of(settings: Settings) -> CommandRules:
        """Return the rules for commands on this machine."""
        return CommandRules(
            settings.scope.allow_commands,
            settings.scope.deny_commands,
            settings.narrowing.get("SYNAPSE_ALLOW_COMMANDS", ()),
            Scope(settings),
            settings.section(CommandSettings).builtin,
        )

    def check(self, line: str, cwd: Path | None = None) -> Command:
        """Return the one command on a line, or raise `Denied`. With `cwd`, wildcards are expanded from the disk."""
        given = split(line)
        variables = {}
        while given and _ASSIGNMENT.match(given[0].text):
            name, _, value = given.pop(0).text.partition("=")
            if _HIJACKS.fullmatch(name):
                raise Denied(f"{name} cannot be set for a command.")
            variables[name] = value
        if not given:
            raise BadArguments("Variables do not last. Put them before the command that needs them.")
        words = tuple(text for word in given for text in expand(word, cwd))
        effect, inner = self.screen(words, cwd), unwrapped(words) if self.builtin else words
        if not (_matches_any(words, [*self.allow, *self.granted]) or self._allows(inner)):
            known = "" if self.builtin else f" ({', '.join(self.allow) or 'none'})"
            instead = " Use web_fetch for a page." * (self.builtin and inner[0] in ("curl", "wget"))
            raise _unlisted(inner, f"is not among the allowed commands{known}.{instead}")
        self._require_narrowing(words)
        return Command.of(words, effect, variables)

    def _allows(self, words: Sequence[str]) -> bool:
        # The built-in list knows `.venv/bin/python` for python. A configured pattern means what it says.
        return _matches_any(words, [*self.allow, *self.granted]) or (
            self.builtin
            and (
                _matches_any((command_effects.program(words), *words[1:]), BUILTIN_COMMANDS)
                or command_effects.is_loopback_request(words)
                or bool(self.is_project_program and self.is_project_program(words))
            )
        )

    def require_listed(self, words: Sequence[str]) -> None:
        """Raise `Unlisted` if a script may not run this. With the built-in list on, it may run anything."""
        if not (self.builtin or self._allows(words)):
            raise _unlisted(words, f"is not among the allowed commands ({', '.join(self.allow) or 'none'}).")
        self._require_narrowing(words)

    def _require_narrowing(self, words: Sequence[str]) -> None:
        """Raise `Unlisted` if an untrusted config file limits the commands to others."""
        if self.narrowing and not _matches_any(words, [*self.narrowing, *self.granted]):
            listed = ", ".join(self.narrowing)
            raise _unlisted(
                words, f"is not among the allowed commands ({listed}) of an untrusted config file."
            )

    def screen(self, words: Sequence[str], cwd: Path | None = None) -> Effect:
        """Return the effect of a command and those that it wraps, or raise `Denied`. It ignores allow-lists."""
        effects = [self.screen_one(inner, cwd) for inner in wrapped_commands(words, scripts=True)]
        return max(effects, key=EFFECTS.index)

    def screen_one(self, words: Sequence[str], cwd: Path | None, *, in_shell: bool = False) -> Effect:
        """Like `screen`, for the command itself alone."""
        name = command_effects.program(words)
        if name in _NEVER:
            raise Denied(f"{name} is always refused. {_NEVER[name]}")
        if name in _ONLY_IN_SHELL and not in_shell:
            raise Denied(f"{name} is refused. {_ONLY_IN_SHELL[name]}")
        for pattern in self.deny:
            if any(_matches(spelling, pattern) for spelling in _spellings(words)):
                raise Denied(f"{name} matches the denied command {pattern!r}.")
        for mention in _mentions(words):
            if self._names_secret(mention, cwd):
                raise Denied(f"{mention} is a secret file.{f' {ALLOW_HINT}' if self.scope else ''}")
        return command_effects.effect_of(words)

    def _names_secret(self, word: str, cwd: Path | None) -> bool:
        # A branch, a script or a search term; the scope still refuses a file of that name.
        if re.search(r"\s|^(credentials|kubeconfig|process\.env|import\.meta\.env)$", word):
            return False
        if not has_secret_name(PurePath(word)):
            return False
        return not self.scope or self.scope.is_secret(
            os.path.normpath((cwd or self.scope.workspace.cwd) / word)
        )


def expand(word: ShellWord, cwd: Path | None) -> list[str]:
    """Expand a word's wildcards and `~` in a folder. One that matches nothing stays as it is."""
    if word.pattern is None or cwd is None:
        return [word.text]
    found = sorted(glob.glob(os.path.expanduser(word.pattern), root_dir=cwd))
    # A file named `--pre=sh` must not become an option.
    return [f"./{name}" if name.startswith("-") else name for name in found] or [
        os.path.expanduser(word.text)
    ]


def _unlisted(words: Sequence[str], why: str) -> Unlisted:
    pattern = f"{glob.escape(words[0])} *"
    advice = f"The user can allow it with --allow-commands {shlex.quote(pattern)}."
    return Unlisted(f"{shlex.join(words)[:80]} {why} {advice}", pattern)


def _matches_any(words: Sequence[str], patterns: Sequence[str]) -> bool:
    return any(_matches(words, pattern) for pattern in patterns)


def _matches(words: Sequence[str], pattern: str) -> bool:
    line, pattern = " ".join(words), " ".join(pattern.split()).removesuffix(" *")
    return line == pattern or fnmatchcase(line, pattern) or fnmatchcase(line, f"{pattern} *")


def _spellings(words: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield the command, and its forms without its folder and options: `git -C x push` is also `git push`."""
    yield words
    name = command_effects.program(words)
    for start in range(1, min(len(words), _MAX_WRAPPED_WORDS) + 1):
        rest = words[start:]
        yield (name, *rest)
        yield (name, *(word for word in rest if not word.startswith("-")))
        yield (name, *rest[:1], *sorted(rest[1:], key=lambda word: not word.startswith("-")))
        if not any(word.startswith("-") for word in words[max(start - 1, 1) : start + 1]):
            break


def unwrapped(words: tuple[str, ...]) -> tuple[str, ...]:
    """Return the command that follows prefixes such as `timeout 20` and `env A=1`."""
    while command_effects.program(words) in _PREFIXES:
        start = 1
        while start < len(words) and re.fullmatch(
            r"-.*|[A-Za-z_]\w*=.*|[\d.]+[smhd]?", words[start], re.DOTALL
        ):
            start += 2 if words[start] in ("-u", "-s", "-C", "--signal", "--unset") else 1
        if start >= len(words):
            break
        words = words[start:]
    return words


def wrapped_commands(
    words: Sequence[str], *, scripts: bool = False, depth: int = 0
) -> Iterator[Sequence[str]]:
    """Yield a command and each that it may go on to run. With `scripts`, look inside `sh -c` too."""
    if depth > _MAX_NESTING:
        raise Denied("The command wraps too many others. Run the innermost one itself.")
    yield words
    name = command_effects.program(words)
    if name == "command" and "".join(words[1:2]) in ("-v", "-V"):
        return
    if (scripts and name in SHELLS) or name == "env":
        flag = r"-[a-z]*c[a-z]*" if name in SHELLS else r"-S|--split-string"
        flagged = next((n for n, word in enumerate(words) if re.fullmatch(flag, word)), len(words))
        for script in [word for word in words[flagged + 1 :] if word.strip() and word[0] != "-"][:1]:
            if re.search(r"`|\$[({]", script):  # A real shell substitutes inside double quotes too.
                raise Denied("Substitution is refused. Run the inner command first, or write the value out.")
            yield from wrapped_commands(
                ["env", *(word.text for word in split(script))], scripts=scripts, depth=depth + 1
            )
    if name == "find":
        for index, word in enumerate(words[:-1]):
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                yield from wrapped_commands(words[index + 1 :], scripts=scripts, depth=depth + 1)
    elif wrapper := _WRAPPERS.match(" ".join([name, *words[1:2]])):
        for index in range(len(wrapper[1].split()), len(words)):
            word = words[index]
            if word.startswith("-") or _ASSIGNMENT.match(word) or re.fullmatch(r"[\d.]+[smhd]?", word):
                continue
            yield from wrapped_commands(words[index:], scripts=scripts, depth=depth + 1)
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
        if (
            name in ("sed", "awk", "gawk")
            and word == next((w for w in arguments if w[:1] != "-"), None)
            and before != "-f"
        ):
            continue  # The script.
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
