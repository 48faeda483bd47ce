"""Mask secrets in what a model, a log or the store is given."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from synapse.errors import BadArguments
from synapse.policy.secrets import values
from synapse.policy.secrets.rules import (
    CONTEXT_RULES,
    PRIVATE_KEYS,
    RULES,
    MaskingRule,
    find_secrets,
    rules_for,
)
from synapse.policy.secrets.values import MASK, Span

#: Shorter values, such as "true" and "postgres", would mask ordinary words.
_MIN_KNOWN_CHARS = 9
_MIN_MIXED_CHARS = 6
#: A text at least this long may have been cut to a limit, in the middle of a secret.
_MIN_CUT_CHARS = 100
_MIN_FRAGMENT_CHARS = 8
_MAX_KEY_SOURCE_BYTES = 2_000_000
_MAX_REMEMBERED = 100_000
_MAX_KNOWN_LINES = 500
_MAX_NAMED_FILES = 200
_MAX_CONFIG_BYTES = 256_000
_CONFIG_SUFFIX = r"\.(?i:ya?ml|json|xml|config)\b"
#: Stands in for the spaces inside one argument of a command.
_JOINER = "\ue000"
#: A field that holds an address, whose password has to go back with it when its record is saved.
_ADDRESS_NAME = r"(?i)(url|uri|dsn|connection_?string)$"
#: Put in a mask's place, to see whether the rules would take a value there for a secret.
_PROBE = "q7Zr2mXv9k4Tb8Wn3Lp6Hs5D"
_REFERENCE = r"\[secret:[0-9a-f]{6}\]"


def child_environment() -> dict[str, str]:
    """Return this process's environment without its secrets, or the folder that its metrics are kept in."""
    kept = {name: value for name, value in os.environ.items() if not values.is_secret(name, value)}
    kept.pop("PROMETHEUS_MULTIPROC_DIR", None)
    return kept


class _Search(NamedTuple):
    """The values and rules to search for. They are narrowed once for a whole result, so each string is cheap."""

    rules: Sequence[MaskingRule]
    known: Sequence[str]
    lines: Sequence[tuple[str, Span]] = ()


class Secrets:
    """Masks the values that Synapse knows from its settings, and those that `rules` finds."""

    def __init__(self, variables: Iterable[tuple[str, str]] = ()) -> None:
        self._known: tuple[str, ...] = ()
        #: Lines of config files that only their neighbours mark as secret, each with the span of its value.
        self._lines: tuple[tuple[str, Span], ...] = ()
        #: Hashes of the masked lines and fields that were handed out, to notice one that is written back.
        self._issued: set[int] = set()
        #: The values behind references, by their source (a run, or a caller's cartridge) and the reference.
        self._referred: dict[tuple[str, str], str] = {}
        self._salt = os.urandom(16).hex()
        for name, value in variables:
            if "@" in value and (match := values.compiled(values.URL_PASSWORD).search(value)):
                self.add(match["value"], surely=True)
            elif values.is_secret(name, "") and not name.endswith(("_FILE", "_PATH", "_CREDENTIALS")):
                self.add(value, surely=values.is_secret_field(name, value))

    def add(self, value: str, *, surely: bool = False) -> None:
        """Mask one more value from now on, line by line, and its usual encodings.

        A short value is masked only if it is `surely` a secret and mixes letters with digits.
        """
        for line in map(str.strip, value.splitlines()):
            mixed = surely and len(line) >= _MIN_MIXED_CHARS and re.search(r"\d\D|\D\d", line)
            if (mixed or len(line) >= _MIN_KNOWN_CHARS) and not line.startswith("-----"):
                self._known = tuple(dict.fromkeys((*self._known, line, *_encodings(line))))

    def learn_keys(self, file: Path | str, original: Path | None = None) -> None:
        """Mask a file's secrets of several lines from now on, even where one line is shown alone. This blocks.

        For a copy, the name of its `original` tells whether it is a config file.
        """
        with contextlib.suppress(OSError), open(file, "rb") as stream:
            if b"PRIVATE KEY" in (data := stream.read(_MAX_KEY_SOURCE_BYTES)):
                text = data.decode(errors="replace")
                for start, end in find_secrets(text, [PRIVATE_KEYS]):
                    if end - start >= _MIN_KNOWN_CHARS and text[start:end] not in self._known:
                        self._known = (*self._known, text[start:end])
            if len(data) <= _MAX_CONFIG_BYTES and re.search(f"{_CONFIG_SUFFIX}$", str(original or file)):
                self._learn_lines(data.decode(errors="replace"))

    def learn_named_files(self, text: str, folder: Path) -> None:
        """Call `learn_keys` for the small config files that a command or its output names. This blocks."""
        if not re.search(_CONFIG_SUFFIX, text):
            return
        names = dict.fromkeys(re.findall(rf"(?<![\w./@-])[\w./@-]{{1,300}}?{_CONFIG_SUFFIX}", text))
        for name in list(names)[:_MAX_NAMED_FILES]:
            for file in {folder / name, folder / name.removeprefix("b/")}:  # As a diff names it.
                with contextlib.suppress(OSError):
                    if file.is_file() and file.stat().st_size <= _MAX_CONFIG_BYTES:
                        self.learn_keys(file)

    def _learn_lines(self, text: str) -> None:
        lines = {}
        for start, end in find_secrets(text, CONTEXT_RULES):
            floor = max(start - _MIN_CUT_CHARS, 0)
            lead = text[floor:start].rpartition("\n")[2].lstrip()
            if end - start >= (_MIN_MIXED_CHARS if lead else _MIN_KNOWN_CHARS):
                lines[lead + text[start:end]] = (len(lead), len(lead) + end - start)
        if lines:
            self._lines = tuple((dict(self._lines) | lines).items())[-_MAX_KNOWN_LINES:]

    def has_known(self, text: str) -> bool:
        """Return whether a text holds a secret from the settings."""
        return any(value in text for value in self._known)

    def mask(self, data: Any, source: str = "") -> Any:
        """Return text or JSON data with each secret replaced by `[secret]`. Text keeps its line numbers.

        With a `source`, a secret field such as a login's `token` becomes a reference that `fill` can resolve.
        """
        if isinstance(data, str):
            return self._mask_text(data, _Search(RULES, self._known, self._lines))
        whole = "\n".join(_strings(data))
        known = [
            v for v in self._known if v[:_MIN_FRAGMENT_CHARS] in whole or v[-_MIN_FRAGMENT_CHARS:] in whole
        ]
        lines = [each for each in self._lines if each[0] in whole]
        return self._mask_data(data, _Search(rules_for(whole), known, lines), source)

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

    def spans(self, text: str, search: _Search | None = None) -> list[Span]:
        """Return where the secrets in a text are, in order and without overlaps."""
        rules, known, lines = search or (RULES, self._known, self._lines)
        found = find_secrets(text, rules) if rules else []
        for value in known:
            found += _occurrences(text, value)
        for line, (start, end) in lines:
            if line in text:
                places = re.finditer(rf"{re.escape(line)}(?![\w.-])", text)
                found += [(place.start() + start, place.start() + end) for place in places]
        merged: list[Span] = []
        for start, end in sorted(found):
            if merged and start <= merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged

    def _mask_text(self, text: str, search: _Search) -> str:
        if not (spans := self.spans(text, search)):
            return text
        masked = _replaced(text, spans, [MASK] * len(spans))
        for before, after in zip(text.split("\n"), masked.split("\n"), strict=True):
            if before != after:
                self._remember(after.strip())
        return masked

    def _mask_data(self, data: Any, search: _Search, source: str) -> Any:
        if isinstance(data, str):
            return self._mask_text(data, search)
        if isinstance(data, dict):
            # APIs also give settings as `{"name": "apiKey", "value": "…"}`.
            names = {"value": data.get("name") or data.get("key")}
            masked = {}
            for key, item in data.items():
                if search.rules and isinstance(item, str) and isinstance(name := names.get(key, key), str):
                    if (shown := self._mask_field(name, item, search, source)) != item:
                        self._remember(f"{key}\0{shown}")
                else:
                    shown = self._mask_data(item, search, source)
                masked[self._mask_data(key, _Search((), search.known), "")] = shown
            return masked
        if not isinstance(data, list | tuple):
            return data
        if data and all(isinstance(item, str) and "\n" not in item for item in data):
            return self._mask_text("\n".join(data), search).split("\n")  # A key may span the lines of a log.
        return [self._mask_data(item, search, source) for item in data]

    def _mask_field(self, name: str, value: str, search: _Search, source: str) -> str:
        if name.lower() in ("authorization", "proxy-authorization", "cookie", "set-cookie"):
            return self._mask_text(f"{name}: {value}", search).removeprefix(f"{name}: ")
        if not values.is_secret_field(name, value):
            if source and values.compiled(_ADDRESS_NAME).search(name) and not self.has_known(value):
                spans = self.spans(value, search)
                return _replaced(
                    value, spans, [self._refer(source, value[start:end]) for start, end in spans]
                )
            return self._mask_text(value, search)
        if not source or self.has_known(value):
            return MASK
        return self._refer(source, value)

    def _remember(self, masked: str) -> None:
        if len(self._issued) >= _MAX_REMEMBERED:
            self._issued.clear()
        self._issued.add(hash(masked))

    def restore(self, text: str, original: str) -> str:
        """Put a file's secrets back where its new text has `[secret]`, or raise `BadArguments`."""
        if MASK not in text:
            return text
        from synapse.policy.secrets.restoring import restore

        spans = self.spans(original)
        restored = restore(
            text, original, spans, lambda line: hash(line) in self._issued or _hides_value(line)
        )
        # Under a new name or in a new place, a value may no longer look like a secret.
        before, after = (
            _replaced(t, s, [MASK] * len(s)) for t, s in ((original, spans), (restored, self.spans(restored)))
        )
        for value in {original[start:end] for start, end in spans}:
            if value in after and value not in before:
                self.add(value, surely=True)
        return restored

    def refuse_masks(self, data: Any, key: Any = None) -> None:
        """Raise `BadArguments` if a write's arguments would put `[secret]` in the place of the real value."""
        if isinstance(data, dict | list):
            for name, item in data.items() if isinstance(data, dict) else enumerate(data):
                self.refuse_masks(item, name)
        elif isinstance(data, str) and MASK in data:
            lines = [line.strip() for line in data.split("\n") if MASK in line]
            # A message may quote a masked line among its own words. A command or a setting would use the mask.
            is_used = key == "command" or len(data.split()) == 1
            if not self._issued.isdisjoint(map(hash, [f"{key}\0{data}", *lines])) or (
                is_used and _hides_value(f"{key}={data}" if key != "command" else data)
            ):
                raise BadArguments(
                    f"Not run: {MASK} stands for a hidden value, and would be written in its place. "
                    "Leave that part out if the call then keeps it as it is, "
                    "or write <hidden> if you are only quoting it."
                )

    def mask_request(self, request: str, run_id: str) -> str:
        """Replace each secret that a user typed with a reference, which `fill` resolves in this run's tool calls.

        The values are kept in this process's memory only.
        """
        spans = self.spans(request)
        return _replaced(request, spans, [self._refer(run_id, request[start:end]) for start, end in spans])

    def _refer(self, source: str, value: str) -> str:
        digest = hashlib.sha256(f"{self._salt}/{value}".encode(errors="replace")).hexdigest()
        reference = f"[secret:{digest[:6]}]"
        if len(self._referred) >= _MAX_REMEMBERED:
            del self._referred[next(iter(self._referred))]
        # Two values that share a reference must not be mistaken for each other.
        return reference if self._referred.setdefault((source, reference), value) == value else MASK

    def mask_known(self, text: str) -> str:
        """Mask only the secrets from the settings, in data that a program will use as it is."""
        return self._mask_text(text, _Search((), self._known))

    def fill(self, data: Any, run_id: str, source: str = "") -> Any:
        """Resolve the references to a request's secrets and to a source's fields, or raise `BadArguments`."""
        if isinstance(data, dict):
            return {key: self.fill(item, run_id, source) for key, item in data.items()}
        if isinstance(data, list):
            return [self.fill(item, run_id, source) for item in data]
        if not isinstance(data, str) or "[secret:" not in data:
            return data

        def resolve(match: re.Match[str]) -> str:
            if value := self._referred.get((run_id, match[0])) or self._referred.get((source, match[0])):
                return value
            raise BadArguments(
                f"{match[0]} stands for a secret from another request, service or process. "
                "Ask for it again, or write <hidden> if you are only quoting it."
            )

        return re.sub(_REFERENCE, resolve, data)


def _hides_value(text: str) -> bool:
    """Return whether a text has `[secret]` in a place where a secret belongs, as in `password: [secret]`."""
    probed = text.replace(MASK, _PROBE)
    return any(_PROBE in probed[start:end] for start, end in find_secrets(probed))


def _encodings(value: str) -> Iterator[str]:
    """Yield a value as it appears in a URL, in JSON, and inside base64 at each of its three alignments."""
    data = value.encode(errors="replace")
    yield from (quote(data, safe=""), json.dumps(value)[1:-1])
    for offset, skipped in enumerate((0, 2, 3)) if len(data) >= _MIN_KNOWN_CHARS else ():
        # The first and last characters also depend on the bytes around the value.
        yield base64.b64encode(bytes(offset) + data).decode()[skipped : (offset + len(data)) * 4 // 3]


def _replaced(text: str, spans: Sequence[Span], replacements: Sequence[str]) -> str:
    parts: list[str] = []
    position = 0
    for (start, end), replacement in zip(spans, replacements, strict=True):
        parts += (text[position:start], replacement)
        position = end
    return "".join(parts) + text[position:]


def _occurrences(text: str, value: str) -> Iterator[Span]:
    """Find a value, and the part of it that is left where another program cut the text."""
    head = value[:_MIN_FRAGMENT_CHARS]
    position = text.find(head)
    while position >= 0:
        end = position + len(head)
        while end < len(text) and text[end] == value[end - position : end - position + 1]:
            end += 1
        is_long = position - text.rfind("\n", max(position - _MIN_CUT_CHARS, 0), position) > _MIN_CUT_CHARS
        at_cut = is_long and (end == len(text) or text.startswith(("…", "...", "\n", " ["), end))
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
