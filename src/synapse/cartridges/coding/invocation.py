"""Checks a command line against the rules and the scope, and works out how to run it. Everything here blocks."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from synapse.cartridges.coding import toolchains
from synapse.cartridges.coding.file_walker import host_program
from synapse.cartridges.coding.mounts import Access
from synapse.core import Effect
from synapse.errors import BadArguments, Denied
from synapse.policy import command_effects
from synapse.policy.command_policy import SHELLS, Command, CommandRules, unwrapped
from synapse.policy.scope import Scope, inside
from synapse.policy.script_policy import Script, check_script

_PRINTERS = ("cat", "head", "tail", "sed", "nl")


@dataclass(frozen=True)
class Invocation:
    """A command line that may run."""

    line: str
    folder: Path
    script: Script
    #: Bash runs the line. Otherwise it is one command, which is executed directly.
    in_shell: bool

    @property
    def effect(self) -> Effect:
        return self.script.effect

    @property
    def commands(self) -> list[Command]:
        return [command for command, _ in self.script.commands]

    @property
    def git_commands(self) -> list[Command]:
        return [command for command in self.commands if command.program == "git"]

    @property
    def runs_code(self) -> bool:
        return any(command.runs_code for command in self.commands)

    @property
    def access(self) -> Access:
        git = self.git_commands
        only_reads = all(command.effect == "read" for command in git)
        return Access(self.effect != "read", bool(git), self.runs_code or bool(git), only_reads)

    @property
    def named_paths(self) -> set[str]:
        """Return the paths that its arguments and redirections name."""
        paths = [folder / name for command, folder in self.script.commands for name in command.mentions]
        return {os.path.normpath(path) for path in (*paths, *(path for _, path in self.script.redirections))}

    def printed_files(self) -> list[Path]:
        """Return the files that it shows to the model."""
        found = [
            f / name
            for c, f in self.script.commands
            if c.program in _PRINTERS and c.effect == "read"
            for name in c.mentions
        ]
        return [path.resolve() for path in found if os.path.isfile(path)]

    def replaced_files(self) -> list[Path]:
        """Return the files whose whole content it is known to discard."""
        found = [path for operator, path in self.script.redirections if operator in (">", ">|", "&>")]
        for command, folder in self.script.commands:
            named = [folder / name for name in command.mentions]
            if command.program in ("cp", "mv") and named:
                found += [named[-1], *(named[-1] / source.name for source in named[:-1])]
            elif command.program == "rm" or (command.program == "tee" and "-a" not in command.words):
                found += named
        return [path.resolve() for path in found if os.path.isfile(path)]

    def program(self, scope: Scope) -> tuple[list[str], Mapping[str, str]]:
        """Return the words to execute, with the program's full path, and their variables."""
        if self.in_shell:
            bash = host_program(scope, "bash") or "/bin/bash"
            env = toolchains.project_variables(scope, self.folder) if self.runs_code else {}
            return [bash, "--noprofile", "--norc", "-c", self.line], env
        command = self.commands[0]
        name, *arguments = command.words
        env = toolchains.project_variables(scope, self.folder) if command.runs_code else {}
        if "/" in name:
            found = os.path.join(self.folder, name) if (self.folder / name).is_file() else None
            if found and not os.access(found, os.X_OK):
                raise BadArguments(
                    f"{name} is not executable. Run it with its interpreter, or `chmod +x` it."
                )
        elif command.runs_code and command.program != "git":
            found = shutil.which(name, path=env["PATH"])
            venv = env.get("VIRTUAL_ENV")
            if name in ("pip", "pip3") and venv and not (found or "").startswith(f"{venv}/"):
                # Another environment's pip would install there.
                raise BadArguments(
                    f"{scope.shown(venv)} has no pip. Use `uv pip`, or `python -m ensurepip` first."
                )
        else:  # It is trusted for its name, so it must be the real one.
            found = host_program(scope, name)
        if found is None:
            raise BadArguments(
                f"{name} does not exist." if "/" in name else f"{name} is not installed, or not on PATH."
            )
        return [found, *arguments], {**env, **command.variables}


def check(
    scope: Scope, line: str, cwd: str, *, confined: bool, in_shell: bool, also_allowed: Sequence[str] = ()
) -> Invocation:
    """Return how to run a line, or raise `Denied`. `also_allowed` are patterns that the user has added."""
    folder = scope.absolute(cwd)
    folder = folder if folder == scope.workspace.cwd else scope.resolve(cwd)
    if not folder.is_dir():
        raise BadArguments(f"{cwd} is not a folder.")
    rules = CommandRules.of(scope.settings)
    rules = replace(
        rules, granted=also_allowed, is_project_program=lambda words: _is_own(scope, folder, words)
    )
    if in_shell:
        script = check_script(rules, line, folder)
    else:
        command = rules.check(line, folder)
        inner = unwrapped(command.words)
        wrapped = [Command.of(inner, rules.screen(inner, folder))] if inner != command.words else []
        script = Script([(each, folder) for each in (command, *wrapped)])
    for command, place in script.commands:
        _check_paths(scope, command, place, confined, in_shell)
    for operator, path in script.redirections:
        if not _is_scratch(scope, path):
            scope.resolve(path, write=operator != "<")
    return Invocation(line, folder, script, in_shell)


def _is_own(scope: Scope, folder: Path, words: Sequence[str]) -> bool:
    """Return whether a command runs one of the workspace's scripts, or a program installed in it."""
    name = words[0]
    if name in SHELLS:
        operands = [word for word in words[1:] if not re.fullmatch(r"-[euxvn]+", word)]
        name = os.path.join(".", operands[0]) if operands and not operands[0].startswith("-") else ""
    if "/" not in name:
        name = shutil.which(name, path=toolchains.project_variables(scope, folder)["PATH"]) or ""
    return bool(name) and inside(os.path.normpath(folder / name), [scope.workspace.root, *scope.roots])


def _check_paths(scope: Scope, command: Command, folder: Path, confined: bool, in_shell: bool) -> None:
    name, mentions = command.program, command.mentions
    written = (
        mentions[-1:] if name == "cp" else mentions if name in ("mv", "touch", "mkdir", "rm", "tee") else []
    )
    for mention in mentions:
        path = os.path.join(folder, mention)
        if mention == os.devnull or (confined and _is_scratch(scope, Path(path))):
            continue
        if mention in written:
            # Removing a link leaves its target alone.
            scope.resolve(
                os.path.dirname(path) if name == "rm" and os.path.islink(path) else path, write=True
            )
        elif os.path.exists(path):
            real = str(scope.absolute(path))
            # Code may name a toolchain's files, or the tests beside a narrow scope; the mounts decide.
            free = (command.runs_code and name != "git" and confined) or (
                in_shell and (name in ("cd", "pushd", "tr") or inside(real, (*toolchains.SYSTEM, "/dev")))
            )
            if reason := scope.concealment(real) if free else scope.refusal(real):
                raise Denied(f"{mention} {reason}.")
    if not confined and _reads_whole_folders(command, folder):
        raise Denied(f"With no sandbox to hide secret files, {name} may not read whole folders. Use search.")


def _is_scratch(scope: Scope, path: Path) -> bool:
    """Return whether a path is in the sandbox's own `/tmp`, and is no file of the machine's."""
    parts = Path(os.path.normpath(path)).parts
    return (
        parts[:2] == ("/", "tmp")
        and not (len(parts) > 2 and os.path.lexists(Path(*parts[:3])))
        and not inside("/tmp", scope.roots)
    )


def _reads_whole_folders(command: Command, folder: Path) -> bool:
    if command.program in ("grep", "egrep", "fgrep"):
        return any(re.fullmatch(r"-[^-]*[rRd].*|--(rec|der|di).*", word) for word in command.words)
    compares = command.program == "diff" or "--no-index" in command.words
    return command.program == "rg" or (
        compares and any((folder / each).is_dir() for each in command.mentions)
    )


def refuse_staging_secrets(scope: Scope, invocation: Invocation, changed_secrets: Sequence[str]) -> None:
    """Raise `Denied` if a git command would stage a tracked secret file, which it sees as emptied."""
    for command, folder in invocation.script.commands:
        _, action, arguments = command_effects.git_parts(command.words)
        if (
            command.program != "git"
            or command.effect == "read"
            or action not in ("add", "stage", "commit", "stash")
        ):
            continue
        sweeps = action == "stash" or any(
            re.fullmatch(r"-[^-]*[aAu].*|--(all|up).*|:.*", w) for w in arguments
        )
        named = [scope.absolute(folder / mention) for mention in command.mentions]
        for secret in changed_secrets:
            if sweeps or inside(secret, named):
                raise Denied(f"That would take in {scope.shown(secret)}, which is refused. Use the git tool.")
