"""Turns an example into a template: its words, with a slot wherever the request gave an argument."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from synapse.functions.quantities import number
from synapse.functions.shapes import NAME, expected_shapes, is_descriptive, shapes_of, suits_parameter
from synapse.functions.slot_transforms import MOST_NUMBER_WORDS, is_measure, read, trace
from synapse.functions.tokenizer import (
    CLAUSE_WORDS,
    GRAMMAR_WORDS,
    POSSESSIVE,
    PRONOUNS,
    Token,
    is_path,
    key,
    tokenize,
)
from synapse.functions.types import Parameter

#: Longer requests are replayed only word for word.
MAX_TEMPLATE_WORDS = 48

_MOST_TITLE_WORDS = 12
_DETERMINERS = ("this", "that", "these", "those")


class NotReplayable(Exception):
    """A request and its arguments cannot be stored as an example. The message says why."""


@dataclass(frozen=True)
class Slot:
    """A parameter's place in a template. Its kind is number, measure, path, url, quoted, name, words or title."""

    name: str
    type: str
    kind: str
    width: int
    #: The example's own words here.
    seen: str
    #: The transform that turns the words into the argument, if any.
    form: str = ""


@dataclass(frozen=True)
class RequestTemplate:
    """Literal words and slots, in order."""

    parts: tuple[str | Slot, ...]

    def to_json(self) -> list[Any]:
        return [part if isinstance(part, str) else vars(part) for part in self.parts]

    @staticmethod
    def from_json(parts: Sequence[Any]) -> RequestTemplate:
        return RequestTemplate(tuple(part if isinstance(part, str) else Slot(**part) for part in parts))

    @property
    def words(self) -> list[str]:
        """The literal words."""
        return [part for part in self.parts if isinstance(part, str)]

    @property
    def slots(self) -> list[Slot]:
        return [part for part in self.parts if isinstance(part, Slot)]

    @property
    def open_slots(self) -> list[Slot]:
        """The slots that take any name, and so could take words that mean something else."""
        return [slot for slot in self.slots if slot.kind in ("name", "words")]

    @property
    def ends(self) -> tuple[int, int]:
        """Digests of the words before the first slot and after the last, which index the template."""
        slots = [index for index, part in enumerate(self.parts) if isinstance(part, Slot)]
        if not slots:
            return key(self.words), key(())
        after = len(self.parts) - slots[-1] - 1
        return key(self.words[: slots[0]]), key(self.words[len(self.words) - after :])

    def bind(
        self, request: str, tokens: Sequence[Token], arguments: Mapping[str, Any]
    ) -> dict[str, Any] | None:
        """Return the example's `arguments` with its slots filled from the request, if there is exactly one way."""
        ways = _bindings(self.parts, request, tokens, arguments)
        first = next(ways, None)
        return first if first is not None and next(ways, None) is None else None


def possible_ends(tokens: Sequence[Token]) -> tuple[list[int], list[int]]:
    """Return every head and tail that a template for this request could have."""
    words = [token.word for token in tokens]
    if len(words) > MAX_TEMPLATE_WORDS:
        return [key(words)], [key(())]
    sizes = range(len(words) + 1)
    return [key(words[:size]) for size in sizes], [key(words[size:]) for size in sizes]


def make_template(
    request: str,
    parameters: Sequence[Parameter],
    arguments: Mapping[str, Any],
    *,
    vouched: bool = False,
    shipped: bool = False,
) -> RequestTemplate:
    """Build an example's template, or raise `NotReplayable`. If a person `vouched`, any argument may be fixed.

    Only a `shipped` example gets a title slot. Its value may be two things, so the function has to check it.
    """
    tokens = tokenize(request)
    bounds = [(token.start, token.end) for token in tokens]
    slots: dict[tuple[int, int], list[Slot]] = {}
    for parameter in parameters:
        value = arguments.get(parameter.name, parameter.default)
        if value is None or parameter.type == "bool" or parameter.choices is not None:
            continue
        if _is_pronoun(value, tokens) and value != parameter.default and not vouched:
            raise NotReplayable(f"{parameter.name} is a pronoun")
        found = [
            trace(request, bounds, parameter, item)
            for item in (value if isinstance(value, list) else [value])
        ]
        if not all(found) and value != parameter.default and not vouched:
            raise NotReplayable(f"{parameter.name}={value!r} is not in the request's words")
        # A value that occurs twice could change in one place only, so it stays fixed.
        if not isinstance(value, list) and len(found[0]) == 1:
            start, end, form = found[0][0]
            if slot := _slot(parameter, form, request, tokens[start:end], shipped):
                slots.setdefault((start, end), []).append(slot)

    parts: list[str | Slot] = [token.word for token in tokens]
    clear = [span for span, claims in slots.items() if len(claims) == 1 and not _overlaps(span, list(slots))]
    for start, end in sorted(clear, reverse=True):
        parts[start:end] = slots[start, end]
    template = RequestTemplate(tuple(parts))
    if not template.words or len(tokens) > MAX_TEMPLATE_WORDS:
        return RequestTemplate(tuple(token.word for token in tokens))
    return template


def _overlaps(span: tuple[int, int], spans: list[tuple[int, int]]) -> bool:
    return any(other != span and other[0] < span[1] and span[0] < other[1] for other in spans)


def _text(request: str, tokens: Sequence[Token]) -> str:
    return request[tokens[0].start : tokens[-1].end]


def _is_pronoun(value: Any, tokens: Sequence[Token]) -> bool:
    """Whether a value stands for something said earlier. The "this" of "this book" does not."""
    if not isinstance(value, str) or value.casefold() not in PRONOUNS:
        return False
    nouns = (after.word for before, after in pairwise(tokens) if before.word == value.casefold())
    return value.casefold() not in _DETERMINERS or not any(
        noun.isalpha() and noun not in GRAMMAR_WORDS | CLAUSE_WORDS | {"one"} for noun in nouns
    )


def _kind(text: str, tokens: Sequence[Token]) -> str | None:
    """Return the kind of value that some words are, or None for a clause, a pronoun or part of the phrasing."""
    if any(token.quoted for token in tokens):
        return "quoted" if len(tokens) == 1 else None
    if number(text) is not None:
        return "number"
    words = {token.word for token in tokens}
    if words & CLAUSE_WORDS or any(word.endswith("n't") for word in words):
        return None
    if words <= PRONOUNS | GRAMMAR_WORDS or tokens[0].word in PRONOUNS:
        return None
    if re.search(r"\s", text):
        return "words"
    return "url" if "://" in text else "path" if is_path(text) else "name"


def _is_title(text: str, tokens: Sequence[Token]) -> bool:
    """Whether words that no other slot takes are capitalised as a title, such as "Pride and Prejudice"."""
    words = text.split()
    if len(words) < 2 or any(token.quoted for token in tokens) or _kind(text, tokens):
        return False
    return all(word[0].isupper() or word[0].isdigit() for word in (words[0], words[-1]))


def _slot(
    parameter: Parameter, form: str, request: str, tokens: Sequence[Token], shipped: bool
) -> Slot | None:
    text = _text(request, tokens)
    kind = "measure" if is_measure(form) else _kind(text, tokens)
    if shipped and not kind and _is_title(text, tokens):
        kind = "title"
    return Slot(parameter.name, parameter.type, kind, len(tokens), text, form) if kind else None


def _value(slot: Slot, request: str, tokens: Sequence[Token]) -> Any:
    text = _text(request, tokens)
    if slot.kind == "measure":
        return read(text, slot.type, slot.form)
    if slot.kind == "title":
        return text if _is_title(text, tokens) else None
    if tokens[-1].word == POSSESSIVE and not slot.seen.endswith(("'s", "’s")):
        return None
    kind = _kind(text, tokens)
    if kind is None or not _has_shape(slot, kind, text):
        return None
    # A longer value than the slot has seen, with a word such as "in" or "by", may really be two values.
    if kind == "words" and len(tokens) > slot.width and any(token.word in GRAMMAR_WORDS for token in tokens):
        return None
    return read(text, slot.type, slot.form)


def _has_shape(slot: Slot, kind: str, text: str) -> bool:
    """Return whether the text is of the kind and shape that the slot has seen."""
    if slot.kind == "quoted":
        return kind in ("quoted", "path")
    if slot.kind == "number":
        return kind == "number"
    shapes, expected = shapes_of(text), expected_shapes(slot.name, slot.seen)
    if kind == "quoted":
        return slot.type == "str" and (shapes == NAME or bool(shapes & expected))
    if kind == "words" and slot.kind != "words":
        return False
    return (
        bool(shapes & expected) and not is_descriptive(text, slot.seen) and suits_parameter(slot.name, text)
    )


def _bindings(
    parts: Sequence[str | Slot], request: str, tokens: Sequence[Token], bound: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    if not parts or not tokens:
        if not parts and not tokens:
            yield dict(bound)
        return
    part, rest = parts[0], parts[1:]
    if isinstance(part, str):
        if tokens[0].word == part:
            yield from _bindings(rest, request, tokens[1:], bound)
        return
    # A number can take several words, and a name in an unspaced script several characters.
    widest = MOST_NUMBER_WORDS if part.kind in ("number", "measure", "name") else 0
    widest = _MOST_TITLE_WORDS if part.kind == "title" else widest
    for width in range(1, min(max(widest, part.width + 1), len(tokens) - len(rest)) + 1):
        if part.kind != "title" and _text(request, tokens[:width]) == part.seen:
            yield from _bindings(rest, request, tokens[width:], bound)
        elif (value := _value(part, request, tokens[:width])) is not None:
            yield from _bindings(rest, request, tokens[width:], {**bound, part.name: value})
