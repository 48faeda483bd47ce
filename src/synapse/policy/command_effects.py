"""Classifies commands by effect. An unknown program is assumed to write and to run code."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from synapse.core.tools import Effect
from synapse.errors import Denied

#: Programs that only read, each with the arguments that make it do more. Long options may be abbreviated.
_READERS = {
    **dict.fromkeys(
        re.findall(
            r"\S+",
            "ls cat head tail wc grep egrep fgrep pwd echo printf which diff cmp cut tr nl stat du df basename "
            "dirname realpath readlink md5sum sha1sum sha256sum jq true false test uname whoami id uptime free "
            "ps lsblk lscpu nproc vmstat iostat netstat who w last seq sleep tac rev paste comm join fold od "
            "column expr",
        ),
        "",
    ),
    "find": r"-(delete|exec|execdir|ok|okdir|fls|fprint.*)",
    "rg": r"--(pre|hostname-bin)(=.*)?",
    "sort": r"-[^-]*o.*|--(o|co).*",
    "tree": r"-[^-]*[oR].*",
    "file": r"-[^-]*C.*|--co.*",
    "date": r"-[^-I]*s.*|--s.*|\d[\d.]*",
    "hostname": r"[^-].*|-[^-]*[bF].*|--(b|fi).*",
    "ss": r"-[^-]*[KD].*|--(k|di).*",
    "dmesg": r"-[^-]*[cCDEn].*|--(cl|rea|con).*",
    "journalctl": r"--(va|ro|fl|sy[n]|rel|sm|se|up|cursor-).*",
}
#: Programs with subcommands: those that only read, and those that cannot be taken back.
_SUBCOMMANDS = {
    "systemctl": (
        r"status|show|cat|is-.*|list-.*",
        r"stop|kill|disable|mask|reboot|poweroff|halt|kexec|isolate|rescue|emergency",
    ),
    "docker": (r"ps|logs|images|stats|top|version|info", r"rm|rmi|kill|prune|down|push"),
    "kubectl": (r"get|describe|logs|top|version", r"delete|drain"),
    **dict.fromkeys(
        ("npm", "pnpm", "yarn", "bun", "cargo", "uv", "poetry", "twine", "gem"),
        ("", r"pub(l|li|lis|lish)?|unpublish|deprecate|yank|upload"),
    ),
}
_DESTRUCTIVE = re.compile(r"dd|mkfs.*|wipefs|truncate|kill|pkill|killall|reboot|shutdown|poweroff|halt")
#: They change files, but run none of the project's code.
_PLAIN_WRITERS = ("mkdir", "touch", "cp", "mv", "uniq", "rm", "rmdir", "tee")
#: A sed command that only prints a range of lines.
_SED_PRINTS = re.compile(r"-n (\d+|\$)(,(\+?\d+|\$))?p( [^-\s]\S*)*")
#: An npm command that lists installed packages. Other options, such as `--logs-dir`, choose where npm writes.
_NPM_LISTS = re.compile(
    r"(ls|list|ll|la|explain|why)"
    r"( (-[aglp]|--(all|json|long|parseable|global|prod|production|dev|link|package-lock-only|workspaces)"
    r"|--(depth|omit|include)(=\w+)?|[^-\s]\S*))*"
)
_LOOPBACK_URL = re.compile(r"(https?://)?(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(:\d+)?([/?#].*)?")

_GIT_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source")
_GIT_PLAIN = re.compile(r"-C|-P|--no-pager|--no-optional-locks|--version|--help|--(\w+)-pathspecs")
_GIT_READS = re.compile(
    r"status|diff|log|show|blame|grep|shortlog|describe|rev-parse|rev-list|ls-files|ls-tree|cat-file|merge-base"
    r"|show-ref|for-each-ref|check-ignore|name-rev|count-objects|version|"
)
#: Subcommands that only list when their arguments are, as a whole, of this form.
_GIT_LISTINGS = {
    "branch": r"((-[arv]+|--all|--remotes|--show-current|--(no-)?merged|--sort=\S+) ?)*((-l|--list)( [^-]\S*)*)?",
    "tag": r"((-l|--list)( [^-]\S*)*)?",
    "remote": r"(-v|--verbose|get-url \S+)?",
    "stash": r"(list|show)( .*)?",
    "worktree": r"list( .*)?",
    "reflog": r"(show( .*)?|-.*)?",
    "config": r"(--(global|local|system|show-origin) )*((-l|--list|list)|(--get\S*|get) [^-]\S*|[\w-]+\.\S+)",
}
#: Subcommands that can lose work, given an argument of this form.
_GIT_LOSSES = {
    "reset": r"--(ha|me|k).*",
    "checkout": r"--|\.|.*[*/]|-[^-]*[fB].*|--(f|ou|th).*",
    "switch": r"-[^-]*[fC].*|--(f|di).*",
    "branch": r"-[^-]*[DMCf].*|--forc.*",
    "tag": r"-[^-]*[df].*|--(d|forc).*",
    "rm": r"-[^-]*f.*|--f.*",
    "stash": r"drop|clear",
    "reflog": r"expire|delete|drop",
    "worktree": r"remove|prune",
    "commit": r"--am.*",
    "gc": r"--pr.*",
    "submodule": r"foreach|deinit",
    "bisect": r"run",
}
_GIT_ALWAYS_LOSES = re.compile(
    r"clean|push|rebase|filter-branch|filter-repo|prune|update-ref|checkout-index|read-tree|difftool|mergetool"
)
_GIT_RUNS = re.compile(r"--(ext-diff|op|upload-pack|receive-pack|exec).*|-O.*")
_ONLINE = re.compile(
    r"(npm|pnpm|yarn|bun) (install|i|ci|add|update|upgrade|audit|outdated|view|publish)\b|yarn$"
    r"|(python[\d.]* -m |uv )?pip[\d.]* (install|download)\b|(uv|poetry) (sync|add|lock|install|update)\b"
    r"|git (clone|fetch|pull|push|ls-remote)\b|cargo (fetch|install|add|update)\b|go (get|install|mod)\b"
    r"|(curl|wget)\b"
)


def program(words: Sequence[str]) -> str:
    """Return the program's name without its folder, in lower case because some filesystems ignore case."""
    return os.path.basename(words[0]).lower()


def effect_of(words: Sequence[str]) -> Effect:
    """Return the strongest effect that a command is known to have."""
    name, arguments = program(words), words[1:]
    if name == "git":
        return _git_effect(words)
    if name == "sed" and _SED_PRINTS.fullmatch(" ".join(arguments)):
        return "read"
    if name == "npm" and _NPM_LISTS.fullmatch(" ".join(arguments)):
        return "read"
    if name in _READERS:
        if not _any(_READERS[name], arguments):
            return "read"
        return "write" if name in ("sort", "tree", "file") else "destructive"
    if name in _SUBCOMMANDS:
        reads, losses = _SUBCOMMANDS[name]
        operands = [word for word in arguments if not word.startswith("-")]
        # An option's value could pass for the subcommand, so only `--name=value` and known flags may precede.
        first = [word for word in arguments if not re.fullmatch(r"--(\S+=.*|no-pager|user|failed)", word)][:1]
        if _any(reads, first):
            return "read"
        return "destructive" if _any(losses, operands[:3]) else "write"
    return "destructive" if _DESTRUCTIVE.fullmatch(name) else "write"


def runs_code(words: Sequence[str]) -> bool:
    """Return whether the command can run arbitrary code, as an interpreter or a build tool can."""
    return effect_of(words) != "read" and program(words) not in _PLAIN_WRITERS


def needs_network(words: Sequence[str]) -> bool:
    """Return whether the command is of no use offline."""
    return bool(_ONLINE.match(" ".join([program(words), *words[1:4]]))) and not is_loopback_request(words)


def is_loopback_request(words: Sequence[str]) -> bool:
    """Return whether this is curl or wget, and every URL that it names is on loopback."""
    urls = [word for word in words[1:] if re.match(r"\w+://", word) or _LOOPBACK_URL.fullmatch(word)]
    return program(words) in ("curl", "wget") and bool(urls) and all(map(_LOOPBACK_URL.fullmatch, urls))


def git_parts(words: Sequence[str]) -> tuple[list[str], str, list[str]]:
    """Split a git command into its global options (without values), its subcommand and the arguments."""
    options, index = [], 1
    while index < len(words) and words[index].startswith("-"):
        options.append(words[index])
        index += 2 if words[index] in _GIT_VALUED else 1
    return options, "".join(words[index : index + 1]), list(words[index + 1 :])


def _git_effect(words: Sequence[str]) -> Effect:
    options, action, arguments = git_parts(words)
    lists = action in _GIT_LISTINGS and re.fullmatch(_GIT_LISTINGS[action], " ".join(arguments))
    if action.startswith("credential"):
        raise Denied("git's credentials are secret.")
    if not lists and (action in ("config", "hook") or (action == "remote" and arguments[:1] != ["show"])):
        raise Denied("git's config and hooks cannot be changed. Ask the user to do it.")
    if not all(map(_GIT_PLAIN.fullmatch, options)) or any(map(_GIT_RUNS.fullmatch, arguments)):
        return "destructive"  # Such options name a program for git to run.
    if lists or _GIT_READS.fullmatch(action):
        return "write" if _any(r"--ou.*", arguments) else "read"
    if action == "restore":
        return (
            "write" if "--staged" in arguments and not _any(r"-[^-]*W.*|--w.*", arguments) else "destructive"
        )
    if action == "checkout" and not _any(r"-b|-t|--track|--orphan", arguments):
        operands = [word for word in arguments if not word.startswith("-")]
        if len(operands) > 1 or any(map(os.path.lexists, operands)) or _any(r".*\.[A-Za-z]\w*", operands):
            return "destructive"  # It names files, whose changes it would throw away.
    loses = _GIT_ALWAYS_LOSES.fullmatch(action) or _any(_GIT_LOSSES.get(action, ""), arguments)
    return "destructive" if loses else "write"


def _any(pattern: str, words: Sequence[str]) -> bool:
    return bool(pattern) and any(re.fullmatch(pattern, word, re.DOTALL) for word in words)
