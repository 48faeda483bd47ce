"""Takes secrets out of what Kubernetes and Docker say about an object."""

import re
from collections.abc import Iterator
from typing import Any

from synapse.policy.secrets import MASK, is_secret

#: Bookkeeping, and copies of the whole manifest.
_DROPPED = re.compile(r"managedFields|.*/(last-applied[\w-]*|original|applied)")
_ASSIGNMENT = re.compile(r"-{0,2}([A-Za-z_][\w.-]*)=(.+)", re.DOTALL)


def masked(data: Any) -> Any:
    """The data with a Secret's values, and variables and options that look secret, masked."""
    if isinstance(data, list):
        return [
            MASK
            if _is_option(before) and not _is_option(item) and _looks_secret(before, item)
            else masked(item)
            for before, item in zip(["", *data], data, strict=False)
        ]
    if isinstance(data, str):
        found = _ASSIGNMENT.fullmatch(data)
        return f"{data[: found.start(2)]}{MASK}" if found and _looks_secret(found[1], found[2]) else data
    if not isinstance(data, dict):
        return data
    shown = {key: masked(item) for key, item in data.items() if not _DROPPED.fullmatch(key)}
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


def _is_option(word: Any) -> bool:
    return isinstance(word, str) and bool(re.fullmatch(r"--[\w.-]+", word))


def _looks_secret(name: Any, value: Any) -> bool:
    return isinstance(name, str) and isinstance(value, str) and is_secret(re.sub(r"[.-]", "_", name), value)


def masked_text(text: str, data: Any) -> str:
    """A description of `data`, less each value that `masked` would hide."""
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
        yield data[len(shown) - len(MASK) :]
