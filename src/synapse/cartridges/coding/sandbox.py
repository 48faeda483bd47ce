"""Runs commands under bubblewrap, or unconfined where bubblewrap cannot run."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from synapse.cartridges.coding import editable_installs, mounts, seccomp
from synapse.cartridges.coding.file_walker import host_program
from synapse.cartridges.coding.hidden_paths import Survey, git_folders, survey
from synapse.cartridges.coding.mounts import Access
from synapse.cartridges.coding.settings import CodingSettings
from synapse.cartridges.coding.write_monitor import CONFIG_NAMES, WriteMonitor
from synapse.core.threads import in_thread
from synapse.errors import ToolError
from synapse.policy.processes import ProcessResult, run_program
from synapse.policy.scope import Scope, inside

_LAUNCHER = Path(__file__).with_name("launcher.py")
#: Commands run unattended, so none may start a pager or an editor, or ask for a password.
_UNATTENDED = {
    "NO_COLOR": "1",
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    # An edit within the same second, of the same size, would otherwise be hidden by stale bytecode.
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
}
#: With no network, a package manager would otherwise retry for a minute before it fails.
_NO_RETRIES = dict.fromkeys(
    ("npm_config_fetch_retries", "PIP_RETRIES", "UV_HTTP_RETRIES", "CARGO_NET_RETRY"), "0"
)


@dataclass(frozen=True)
class SandboxSession:
    """The sandbox's mounts and environment at one moment, for one kind of access."""

    #: Bubblewrap and its arguments; empty where there is no sandbox.
    prefix: Sequence[str]
    env: Mapping[str, str]
    cwd: Path
    #: What commands are not to read.
    hidden: Sequence[str] = ()
    #: Those of them that git tracks, and that differ from its copy.
    changed_secrets: Sequence[str] = field(default_factory=tuple)

    async def run(
        self,
        words: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        network: bool = False,
        namespace: Sequence[int] = (),
        monitor: WriteMonitor | None = None,
        **options: Any,
    ) -> ProcessResult:
        """Run a program. `options` are those of `run_program`.

        Without `network`, it joins the `namespace` from `Sandbox.new_network`, or gets a loopback of its own.
        """
        folder, namespace = cwd or self.cwd, () if network else namespace
        if self.prefix:
            # The command's variables are set inside, where they cannot act on bubblewrap itself.
            variables = {**({} if network else _NO_RETRIES), **(env or {})}
            given = [word for item in variables.items() for word in ("--setenv", *item)]
            words = [
                *self.prefix,
                *["--share-net"] * bool(network or namespace),
                *given,
                "--chdir",
                str(folder),
                "--",
                *words,
            ]
            env = {}
        if monitor or namespace:
            channel = [monitor.channel.fileno()] if monitor else []
            setup = [" ".join(map(str, namespace)), "".join(map(str, channel)), str(seccomp.SECCOMP_SYSCALL)]
            words = [sys.executable, "-IS", str(_LAUNCHER), *setup, seccomp.filter_program().hex(), *words]
            env, options["pass_fds"] = (
                {**(env or {}), **(monitor.marker if monitor else {})},
                [*namespace, *channel],
            )
        return await run_program(words, cwd=folder, env={**self.env, **(env or {})}, **options)


class Sandbox:
    """Builds sandbox sessions. They share one temporary folder, which lasts until `close`."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._obstacle: str | None = None
        self._can_monitor: bool | None = None
        self._git_settings: dict[str, str] | None = None

    async def obstacle(self) -> str:
        """Return why there is no sandbox, or nothing if there is one."""
        if self._obstacle is None:
            self._obstacle = await self._probe()
        return self._obstacle

    async def _probe(self) -> str:
        if self.scope.settings.section(CodingSettings).sandbox == "off":
            return "SYNAPSE_SANDBOX is off"
        if self._bwrap is None:
            return (
                "bubblewrap is not installed" if sys.platform == "linux" else "bubblewrap runs only on Linux"
            )
        trial = [self._bwrap, *mounts.ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
        tried = await run_program([*trial, "/bin/sh", "-c", ":"], timeout=30)
        return f"bubblewrap cannot run here ({tried.stderr.strip()[:200]})" if tried.code else ""

    async def can_monitor(self) -> bool:
        """Return whether a `WriteMonitor` works here."""
        if self._can_monitor is None and seccomp.SUPPORTED:
            session, monitor = await self.plain_session(), WriteMonitor(self.scope)
            try:
                tried = await session.run(["/bin/sh", "-c", ": > /dev/null"], monitor=monitor, timeout=60)
            finally:
                await in_thread(monitor.stop)
            self._can_monitor = monitor.has_seen_paths and not tried.code
        return bool(self._can_monitor)

    async def new_network(self) -> tuple[int, ...]:
        """Create a loopback-only network, and return descriptors of its user and network namespaces."""
        descriptors: list[int] = []

        def keep(output: bytes) -> bool:
            descriptors.extend(
                os.open(f"/proc/{int(output)}/ns/{name}", os.O_RDONLY) for name in ("user", "net")
            )
            return True

        holder = [
            str(self._bwrap),
            "--unshare-user",
            "--unshare-net",
            "--die-with-parent",
            "--ro-bind",
            "/",
            "/",
        ]
        done = await run_program(
            [*holder, "/bin/sh", "-c", "echo $$; exec sleep 60"], consume=keep, timeout=60
        )
        if not descriptors:
            raise ToolError(
                f"The sandbox could not make a network for background processes: {done.stderr[:200]}"
            )
        return tuple(descriptors)

    @cached_property
    def _editable(self) -> list[str]:
        return editable_installs.trusted_sources(self.scope)

    @cached_property
    def _bwrap(self) -> str | None:
        return host_program(self.scope, "bwrap")

    @cached_property
    def git(self) -> str:
        return host_program(self.scope, "git") or "/usr/bin/git"

    @cached_property
    def _scratch(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="synapse-")).resolve()
        for name in ("tmp", ".cache", ".npm", "prepared", "no-files"):
            (folder / name).mkdir()
        (folder / "no-text").touch()
        return folder

    async def close(self) -> None:
        if scratch := vars(self).pop("_scratch", None):
            await in_thread(shutil.rmtree, scratch, ignore_errors=True)

    async def session(self, access: Access) -> SandboxSession:
        """Build a session that hides secret and denied files, for a command whose output a model will read."""
        found = await in_thread(lambda: survey(self.scope, self._editable))
        root = self.scope.workspace.root
        secrets = [path for path in found.hidden if inside(path, [root])]
        if not (access.git and secrets and git_folders(root)):
            return await self._session(access, found)
        # Git sees a hidden tracked file as empty, and would commit it so. An unchanged one reveals nothing that
        # the history does not, so it stays visible and read-only.
        tracked, dirty = await self._compare_with_git(secrets)
        known = [path for path in secrets if any(inside(file, [path]) for file in tracked)]
        changed = [path for path in known if any(inside(file, [path]) for file in dirty)]
        session = await self._session(access, found, [path for path in known if path not in changed])
        return replace(session, changed_secrets=changed)

    async def _compare_with_git(self, paths: Sequence[str]) -> tuple[list[str], list[str]]:
        """Return the tracked files at or under these paths, and those that are untracked or modified."""
        plain, root = await self.plain_session(), self.scope.workspace.root

        async def ask(*words: str, end: str = "\0") -> list[str]:
            command = [self.git, "--literal-pathspecs", *words]
            return (await plain.run(command, cwd=root, errors="surrogateescape")).stdout.split(end)[:-1]

        staged = [item.split("\t", 1) for item in await ask("ls-files", "-z", "--stage", "--", *paths)]
        blobs = {str(root / name): about.split()[1] for about, name in staged}
        if not blobs:
            return [], []
        # By content: git's own test misses an edit of the same size in the same second, and assumed files.
        files = await in_thread(lambda: [file for file in blobs if os.path.isfile(file)])
        hashes = dict(zip(files, await ask("hash-object", "--", *files, end="\n"), strict=False))
        new = [str(root / name) for name in await ask("ls-files", "-z", "--others", "--", *paths)]
        return list(blobs), [*new, *(file for file in files if hashes.get(file) != blobs[file])]

    async def plain_session(self) -> SandboxSession:
        """Build a read-only session that hides nothing of the workspace, for Synapse's own git queries."""
        return await self._session(Access(), Survey())

    async def _session(self, access: Access, found: Survey, shown: Sequence[str] = ()) -> SandboxSession:
        confined = not await self.obstacle()
        scratch, root = self._scratch, self.scope.workspace.root
        # Hidden files are ignored, so that `git add -A` leaves them out.
        settings = {**await self._user_git_settings(), "safe.directory": str(root)}
        ignored = settings.pop("ignored") + "".join(
            "\n" + re.sub(r"[\\*?[ ]", r"\\\g<0>", path.removeprefix(str(root)))
            for path in found.hidden
            if inside(path, [root])
        )
        name = hashlib.sha256(os.fsencode(ignored)).hexdigest()[:16]
        settings["core.excludesFile"] = f"{mounts.PREPARED if confined else scratch / 'prepared'}/{name}"
        env = {**_UNATTENDED, "GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}

        def prefix() -> list[str]:
            mounts.prepare(scratch / "prepared" / name, ignored)
            if not confined:
                return []
            layout = mounts.arguments(self.scope, access, found, scratch, shown)
            return [str(self._bwrap), *mounts.ISOLATION, *layout, "--setenv", "TMPDIR", "/tmp"]

        return SandboxSession(await in_thread(prefix), env, self.scope.workspace.cwd, found.hidden)

    async def _user_git_settings(self) -> dict[str, str]:
        """Read the user's git name, address and ignored files, which may be set in files that the sandbox hides."""
        if self._git_settings is None:
            wanted = [self.git, "config", "-z", "--get-regexp", r"^(user\.(name|email)|core\.excludesfile)$"]
            listed = (
                (await run_program(wanted, cwd=self.scope.workspace.cwd)).stdout
                if await in_thread(os.path.exists, self.git)
                else ""
            )
            found = dict(item.partition("\n")[::2] for item in listed.split("\0") if item)
            found["ignored"] = await in_thread(_text, found.pop("core.excludesfile", "~/.config/git/ignore"))
            self._git_settings = found
        return dict(self._git_settings)

    def missing_config(self) -> list[Path]:
        """List the config files that do not exist yet, which no mount can protect. It blocks."""
        place = self.scope.workspace
        wanted = [folder / name for folder in {place.root, place.cwd} for name in (*CONFIG_NAMES, ".git")]
        wanted += [
            folder / name for folder in git_folders(place.root) for name in ("commondir", "config.worktree")
        ]
        return [path for path in (*wanted, *self.scope.git_config()) if not os.path.lexists(path)]

    def quarantine(self, missing_config: Sequence[Path]) -> list[str]:
        """Rename those of the config files that a command has created, and return a note for each. It blocks."""
        notes = []
        for path in missing_config:
            # `git init` and `python -m venv .env` are ordinary work.
            ordinary = path.name in (".git", ".env") and path.is_dir() and not path.is_symlink()
            if os.path.lexists(path) and not (ordinary and not (path / "commondir").exists()):
                aside = next(p for n in range(1, 10**6) if not os.path.lexists(p := f"{path}.refused{n}"))
                path.rename(aside)
                notes.append(
                    f"{self.scope.shown(path)} is config, which commands may not create. "
                    f"It is now {self.scope.shown(aside)}."
                )
        return notes


def _text(path: str) -> str:
    with contextlib.suppress(OSError):
        return Path(path).expanduser().read_text(encoding="utf-8", errors="replace")
    return ""
