"""The rules for remote commands. They go by names alone, since Synapse cannot inspect remote files."""

import itertools
import posixpath
import re
from pathlib import Path

from synapse.cartridges.ssh.settings import SshSettings
from synapse.errors import Denied
from synapse.policy.command_policy import Command, CommandRules
from synapse.policy.scope import Scope

DEFAULT_COMMANDS = (
    *(
        "df",
        "du",
        "ls",
        "stat",
        "find",
        "lsblk",
        "free",
        "uptime",
        "vmstat",
        "iostat",
        "lscpu",
        "nproc",
        "ps",
    ),
    *("ss", "netstat", "uname", "hostname", "date", "who", "w", "last", "dmesg", "journalctl", "systemctl"),
    *("cat", "head", "tail", "grep", "wc", "kill"),
    *(f"docker {action}" for action in ("ps", "logs", "stats", "top", "images", "info", "restart", "start")),
)

#: They show a file's name and size, never what is in it.
_NAMES_ONLY = ("df", "du", "ls", "stat", "find", "lsblk", "realpath", "readlink")
#: Their operands are not files.
_NO_FILES = re.compile(r"free|uptime|vmstat|iostat|lscpu|nproc|ps|ss|netstat|uname|hostname|date|who|w|last"
                       r"|dmesg|journalctl|systemctl|docker|id|whoami")  # fmt: skip
_KERNEL_FIGURES = re.compile(
    r"/proc/((mem|cpu)info|loadavg|mdstat|mounts|diskstats|vmstat|uptime|pressure/\w+|net/\w+|sys/(fs|vm|net)/.*)"
    r"|/etc/os-release"
)
#: Arguments with which a program that reads may show secrets, or reach beyond what it was given.
_REVEALING = {
    "ps": r"[acfhjlmnrsuvwxSTH]*e[acefhjlmnrsuvwxSTHo]*",
    "systemctl": r"show|cat|-[^-]*[HM].*|--(ho|ma).*",
    "docker": r"--(host|context|config).*",
    "grep": r"-[^-]*[rRfd].*|--(rec|der|dir|file).*",
    "date": r"-[^-I]*f.*",
    "dmesg": r"-[^-]*[FK].*",
    "ss": r"-[^-]*F.*",
    "last": r"-[^-]*f.*",
}


def check(scope: Scope, line: str) -> Command:
    """Parse a command, or raise if it may not run on another machine."""
    settings = scope.settings
    allowed = settings.section(SshSettings).allow_commands or DEFAULT_COMMANDS
    narrowing = settings.narrowing.get("SYNAPSE_ALLOW_COMMANDS", ())
    try:
        command = CommandRules(allowed, settings.scope.deny_commands, narrowing).check(line)
    except Denied as refusal:
        raise Denied(refusal.reason.replace("--allow-commands ", "SYNAPSE_SSH_ALLOW_COMMANDS=")) from None
    for mention in command.mentions:
        if mention.startswith("/") and (reason := scope.refusal(Path(_normal(mention)), also=[Path("/")])):
            raise Denied(f"{mention} {reason}.")
    return command


def approval_reason(scope: Scope, command: Command) -> str:
    """Return why a read-only command still needs approval, if it does."""
    program, arguments = command.program, command.words[1:]
    for word in arguments:
        if re.fullmatch(rf"--?files0-from.*|--fi(le?)?(=.*)?|{_REVEALING.get(program, '(?!)')}", word):
            return f"With {word}, {program} may show secrets."
    if program in _NAMES_ONLY or _NO_FILES.fullmatch(program):
        return ""
    roots = scope.settings.section(SshSettings).log_roots
    for path in map(_normal, _files(command)):
        if not any(Path(path).is_relative_to(root) for root in roots) and not _KERNEL_FIGURES.fullmatch(path):
            return f"It reads {path}, which is outside the log folders."
    return ""


def _files(command: Command) -> list[str]:
    """Return the operands that may be files: all but counts and grep's patterns."""
    grep = command.program == "grep"
    counted = r"-[a-zA-Z]*[mABC]" if grep else r"-[a-z]*[nc]"
    pattern_first = grep and not any(re.match(r"-[^-]*e|--reg|--$", word) for word in command.words)
    files = []
    for before, word in itertools.pairwise(command.words):
        is_count = re.fullmatch(r"\+?\d+[kKMG]?", word) and re.fullmatch(counted, before)
        if word.startswith("-") or is_count or (grep and before == "-e"):
            continue
        if pattern_first:
            pattern_first = False
        else:
            files.append(word)
    return files


def _normal(path: str) -> str:
    return posixpath.normpath(re.sub(r"^/+", "/", path))
