"""Masks secrets in Kubernetes and Docker objects."""

import re
from collections.abc import Iterator
from typing import Any

from synapse.policy.secrets import MASK, Secrets, is_secret

#: Keys to drop: they hold bookkeeping, or a copy of the whole manifest.
_DROPPED = re.compile(r"managedFields|.*/(last-applied[\w-]*|original|applied)")
_ASSIGNMENT = re.compile(r"-{0,2}([A-Za-z_][\w.-]*)=(.+)", re.DOTALL)


def masked(data: Any) -> Any:
    """Mask a Secret's values, and the variables and options that look secret."""
    if isinstance(data, list):
        return [masked(item) for item in _masked_arguments(data)]
    if isinstance(data, str):
        found = _ASSIGNMENT.fullmatch(data)
        return f"{data[: found.start(2)]}{MASK}" if found and _looks_secret(found[1], found[2]) else data
    if not isinstance(data, dict):
        return data
    shown = {key: masked(item) for key, item in data.items() if not _DROPPED.fullmatch(key)}
    # A command's program and its arguments are separate fields, and only together tell what `-a` means.
    for first, rest in (("command", "args"), ("Path", "Args"), ("Entrypoint", "Cmd")):
        if isinstance(arguments := shown.get(rest), list) and (program := shown.get(first)):
            head = program if isinstance(program, list) else [program]
            shown[rest] = _masked_arguments([*head, *arguments])[len(head) :]
    if _looks_secret(data.get("name"), data.get("value")):
        shown["value"] = MASK
    if data.get("kind") == "ConfigMap" and data.get("data"):
        shown["data"] = {k: MASK if _looks_secret(k, v) else v for k, v in data["data"].items()}
    if data.get("kind") == "Secret" and "metadata" in data:
        # Deployment tools copy a Secret into its annotations, each under a key of its own.
        for holder, part in ((shown, "data"), (shown, "stringData"), (shown["metadata"], "annotations")):
            if holder.get(part):
                holder[part] = dict.fromkeys(holder[part], MASK)
    return shown


def _masked_arguments(items: list[Any]) -> list[Any]:
    if not all(isinstance(item, str) for item in items):
        return items
    words = Secrets().mask_command(items)
    return words if len(words) == len(items) else [MASK] * len(items)


def _looks_secret(name: Any, value: Any) -> bool:
    return isinstance(name, str) and isinstance(value, str) and is_secret(re.sub(r"[.-]", "_", name), value)


def masked_text(text: str, data: Any) -> str:
    """Mask, in a text that describes `data`, each value that `masked` would hide."""
    hidden = {line.strip() for value in _hidden(data, masked(data)) for line in value.splitlines()}
    for line in sorted(filter(None, hidden), key=len, reverse=True):
        text = re.sub(rf"(?<![^\s=]){re.escape(line)}$", MASK, text, flags=re.MULTILINE)
    return text


def _hidden(data: Any, shown: Any) -> Iterator[str]:
    if isinstance(shown, dict):
        for key, item in shown.items():
            yield from _hidden(data[key], item)
    elif isinstance(shown, list):
        for before, after in zip(data, shown, strict=True):
            yield from _hidden(before, after)
    elif data != shown:
        before, _, after = shown.partition(MASK)
        yield data[len(before) :] if not after else data
