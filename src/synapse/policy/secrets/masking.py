"""Mask secrets in what a model, a log or the store is given."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from synapse.errors import BadArguments
from synapse.policy.secrets import values
from synapse.policy.secrets.values import MASK, Rule, Span

#: Shorter values, such as "true" and "postgres", would mask ordinary words.
_MIN_KNOWN_CHARS = 9
#: A text at least this long may have been cut to a limit, in the middle of a secret.
_MIN_CUT_CHARS = 100
_MIN_FRAGMENT_CHARS = 8
_MAX_KEY_SOURCE_BYTES = 2_000_000
_MAX_REMEMBERED = 100_000
#: Stands in for the spaces inside one argument of a command.
_JOINER = "\ue000"
_REFERENCE = r"\[secret:[0-9a-f]{6}\]"


def child_environment() -> dict[str, str]:
    """Return this process's environment without its secrets."""
    return {name: value for name, value in os.environ.items() if not values.is_secret(name, value)}


class Secrets:
    """Masks the values that Synapse knows from its settings, and those that `values` recognises."""

    def __init__(self, variables: Iterable[tuple[str, str]] = ()) -> None:
        self._known: tuple[str, ...] = ()
        #: Hashes of the masked lines and fields that were handed out, to notice one that is written back.
        self._issued: set[int] = set()
        for name, value in variables:
            if "@" in value and (match := values.compiled(values.URL_PASSWORD).search(value)):
                self.add(match["value"])
            elif values.is_secret(name, "") and not name.endswith(("_FILE", "_PATH", "_CREDENTIALS")):
                self.add(value)

    def add(self, value: str) -> None:
        """Mask one more value from now on. A value of several lines is masked line by line."""
        for line in map(str.strip, value.splitlines()):
            if len(line) >= _MIN_KNOWN_CHARS and line not in self._known and not line.startswith("-----"):
                self._known = (*self._known, line)

    def learn_keys(self, file: Path | str) -> None:
        """Mask any private key in a file from now on, even where a line of it is shown alone. This blocks."""
        with contextlib.suppress(OSError), open(file, "rb") as stream:
            if b"PRIVATE KEY" in (data := stream.read(_MAX_KEY_SOURCE_BYTES)):
                text = data.decode(errors="replace")
                for start, end in values.find_secrets(text, [values.PRIVATE_KEYS]):
                    self.add(text[start:end])

    def has_known(self, text: str) -> bool:
        """Return whether a text holds a secret from the settings."""
        return any(value in text for value in self._known)

    def mask(self, data: Any) -> Any:
        """Return text or JSON data with each secret replaced by `[secret]`. Text keeps its line numbers."""
        if isinstance(data, str):
            return self._mask_text(data, values.RULES)
        return self._mask_data(data, values.rules_for("\n".join(_strings(data))))

    def clip_lines(self, lines: list[str], most: int) -> list[str]:
        """Mask lines and then cut each to `most` characters, so that no cut leaves part of a secret."""
        return [line if len(line) <= most else f"{line[:most]}…" for line in self.mask(lines)]

    def mask_command(self, words: Sequence[str]) -> list[str]:
        """Mask the passwords in a command's arguments. One that has spaces in it is masked whole."""
        line = " ".join(re.sub(r"\s", _JOINER, word) for word in words)
        joined = self.mask(line).split(" ") if words else []
        if len(joined) != len(words):  # A quoted value ran over several arguments.
            return [self.mask(" ".join(joined).replace(_JOINER, " "))]
        masked: list[str] = []
        for before, word, shown in zip(["", *words], words, joined, strict=False):
            # Unlike in prose, whatever follows `--password` here is the password.
            if (
                re.fullmatch(r"--[\w.-]+", before)
                and values.is_secret_field(before, "value-0123")
                and word[:1] != "-"
            ):
                masked.append(MASK)
            else:
                masked.append(self.mask(shown.replace(_JOINER, " ") if MASK in shown else word))
        return masked

    def spans(self, text: str, rules: Sequence[Rule] = values.RULES) -> list[Span]:
        """Return where the secrets in a text are, in order and without overlaps."""
        found = values.find_secrets(text, rules) if rules else []
        for value in self._known:
            found += _occurrences(text, value)
        merged: list[Span] = []
        for start, end in sorted(found):
            if merged and start <= merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged

    def _mask_text(self, text: str, rules: Sequence[Rule]) -> str:
        if not (spans := self.spans(text, rules)):
            return text
        masked = _replaced(text, spans, [MASK] * len(spans))
        for before, after in zip(text.split("\n"), masked.split("\n"), strict=True):
            if before != after:
                self._remember(after.strip())
        return masked

    def _mask_data(self, data: Any, rules: Sequence[Rule]) -> Any:
        if isinstance(data, str):
            return self._mask_text(data, rules)
        if isinstance(data, dict):
            # APIs also give settings as `{"name": "apiKey", "value": "…"}`.
            label = data.get("name") or data.get("key")
            return {
                self._mask_data(key, ()): self._mask_field(key, label if key == "value" else key, item, rules)
                for key, item in data.items()
            }
        if not isinstance(data, list | tuple):
            return data
        if rules and data and all(isinstance(item, str) and "\n" not in item for item in data):
            return self._mask_text("\n".join(data), rules).split("\n")  # A key may span the lines of a log.
        return [self._mask_data(item, rules) for item in data]

    def _mask_field(self, key: Any, name: Any, value: Any, rules: Sequence[Rule]) -> Any:
        if not (rules and isinstance(name, str) and isinstance(value, str)):
            return self._mask_data(value, rules)
        if name.lower().endswith(("authorization", "cookie")):
            masked = self._mask_text(f"{name}: {value}", rules).removeprefix(f"{name}: ")
        else:
            masked = MASK if values.is_secret_field(name, value) else self._mask_text(value, rules)
        if masked != value:
            self._remember(f"{key}\0{masked}")
        return masked

    def _remember(self, masked: str) -> None:
        if len(self._issued) >= _MAX_REMEMBERED:
            self._issued.clear()
        self._issued.add(hash(masked))

    def restore(self, text: str, original: str) -> str:
        """Put a file's secrets back where its new text has `[secret]`, or raise `BadArguments`."""
        if MASK not in text:
            return text
        from synapse.policy.secrets.restoring import restore

        return restore(text, original, self.spans(original), lambda line: hash(line) in self._issued)

    def refuse_masks(self, data: Any, key: Any = None) -> None:
        """Raise `BadArguments` if a write's arguments would put `[secret]` in the place of the real value."""
        if isinstance(data, dict | list):
            for name, item in data.items() if isinstance(data, dict) else enumerate(data):
                self.refuse_masks(item, name)
        elif isinstance(data, str) and MASK in data:
            lines = [line.strip() for line in data.split("\n") if MASK in line]
            if not self._issued.isdisjoint(map(hash, [f"{key}\0{data}", *lines])):
                raise BadArguments(
                    f"Not run: {MASK} stands for a hidden value, and would be written in its place. "
                    "Leave that part out, or write <hidden> if you are only quoting it."
                )

    def mask_request(self, request: str, run_id: str) -> str:
        """Replace each secret that a user typed with a reference, which `fill` resolves in tool calls."""
        spans = self.spans(request)
        return _replaced(request, spans, [_reference(run_id, number) for number in range(len(spans))])

    def fill(self, data: Any, request: str, run_id: str) -> Any:
        """Resolve the references of `mask_request` in a tool's arguments, or raise `BadArguments`."""
        if isinstance(data, dict):
            return {key: self.fill(item, request, run_id) for key, item in data.items()}
        if isinstance(data, list):
            return [self.fill(item, request, run_id) for item in data]
        if not isinstance(data, str) or "[secret:" not in data:
            return data
        typed = {
            _reference(run_id, n): request[start:end] for n, (start, end) in enumerate(self.spans(request))
        }

        def resolve(match: re.Match[str]) -> str:
            if match[0] not in typed:
                raise BadArguments(
                    f"{match[0]} is from an earlier request, and was not kept. Ask for it again."
                )
            return typed[match[0]]

        return re.sub(_REFERENCE, resolve, data)


def _reference(run_id: str, number: int) -> str:
    return f"[secret:{hashlib.sha256(f'{run_id}/{number}'.encode()).hexdigest()[:6]}]"


def _replaced(text: str, spans: Sequence[Span], replacements: Sequence[str]) -> str:
    parts, position = [], 0
    for (start, end), replacement in zip(spans, replacements, strict=True):
        parts += (text[position:start], replacement)
        position = end
    return "".join(parts) + text[position:]


def _occurrences(text: str, value: str) -> Iterator[Span]:
    """Find a value, and the part of it that is left where another program cut the text."""
    head = value[:_MIN_FRAGMENT_CHARS]
    position = text.find(head)
    while position >= 0:
        end = position + len(os.path.commonprefix([value, text[position : position + len(value)]]))
        at_cut = end >= _MIN_CUT_CHARS and (
            end == len(text) or text.startswith(("…", "...", "\n[", " ["), end)
        )
        if end - position == len(value) or at_cut:
            yield position, end
        position = text.find(head, position + 1)
    if len(text) >= _MIN_CUT_CHARS:
        last = text.find(value[-_MIN_FRAGMENT_CHARS:], 0, len(value))
        if last >= 0 and value.endswith(text[: last + _MIN_FRAGMENT_CHARS]):
            yield 0, last + _MIN_FRAGMENT_CHARS


def _strings(data: Any) -> Iterator[str]:
    """Yield every key and string in JSON data."""
    pending = [data]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            pending += item
            pending += item.values()
        elif isinstance(item, list | tuple):
            pending += item
