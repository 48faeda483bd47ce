"""A cartridge's `wording.toml`: what its ready-made functions' arguments look like, and which words mean the same.

Templates know only the shape of a value, so "restart machine" fits "restart nginx". They also know only their own
words, so "show me the load" does not fit "load". The cartridge's author knows better on both counts.
"""

from __future__ import annotations

import functools
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from synapse.errors import ConfigError
from synapse.functions import repository
from synapse.functions.linker import Visibility
from synapse.functions.templates import MAX_TEMPLATE_WORDS, Slot, Template
from synapse.functions.tokenizer import Token, phrase_key, tokenize
from synapse.functions.types import SHIPPED
from synapse.reuse.matching.examples import Match, bind, settle_match
from synapse.settings.files import read_text
from synapse.store.tables.functions import examples, functions

_FILE = "wording.toml"
_ARTICLES = ("the", "my", "our")
_OWNED = (functions.c.id == examples.c.function_id) & (examples.c.owner == sa.bindparam("owner"))
_SHIPPED = sa.select(examples.c.phrase, examples.c.template).where(
    _OWNED, functions.c.cartridge == sa.bindparam("cartridge")
)
_BY_PHRASE = sa.select(examples, functions.c.name).where(_OWNED, examples.c.phrase == sa.bindparam("phrase"))

#: Examples' phrases by their length, the places of their slots, and their other words.
_Index = dict[int, dict[tuple[int, ...], dict[tuple[str, ...], list[int]]]]


@dataclass(frozen=True)
class _Rule:
    """A value of one of the parameters `of` must be `like` this and `never` that, `unless` the request says so."""

    of: list[str]
    like: str = ".*"
    never: str = ""
    unless: str = "(?!)"

    def __post_init__(self) -> None:
        self.allows("", "")  # A bad pattern is then reported with its file.

    def allows(self, request: str, value: str) -> bool:
        return bool(re.search(self.unless, request, re.IGNORECASE)) or (
            value.casefold() not in self.never.split()
            and bool(re.fullmatch(self.like, value, re.IGNORECASE | re.VERBOSE))
        )


@dataclass(frozen=True)
class _Word:
    """A word in its usual form, with the request's `token` or the example's `slot` that it stands for."""

    text: str
    token: Token | None = None
    slot: Slot | None = None
    after_article: bool = False


@dataclass
class Wording:
    """One file. docs/cartridges.md describes its keys."""

    openers: list[str] = field(default_factory=list)
    closers: list[str] = field(default_factory=list)
    filler: list[str] = field(default_factory=list)
    synonyms: list[list[str]] = field(default_factory=list)
    arguments: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._rules = [_Rule(**rule) for rule in self.arguments]
        self._usual = {tuple(each.split()): group[0] for group in self.synonyms for each in group}
        self._longest = max(map(len, self._usual), default=1)
        self._openers, self._closers = (
            sorted(
                ([word.text for word in self._same([_Word(w) for w in each.split()])] for each in phrases),
                key=len,
                reverse=True,
            )
            for phrases in (self.openers, self.closers)
        )
        self._indexes: WeakKeyDictionary[sa.Engine, _Index] = WeakKeyDictionary()

    def accepts(self, request: str, function: str, arguments: Mapping[str, Any]) -> bool:
        """Whether the request's words can be these arguments. What it puts in quotes always can."""
        quoted = [token.word for token in tokenize(request) if token.quoted]
        return all(
            rule.allows(request, str(value))
            for name, value in arguments.items()
            if value not in quoted and str(value).casefold() in request.casefold()
            for rule in self._rules
            if f"{function}.{name}" in rule.of
        )

    def _same(self, words: Sequence[_Word]) -> list[_Word]:
        texts, found, at = [word.text for word in words], [], 0
        while at < len(words):
            sizes = range(min(self._longest, len(words) - at), 0, -1)
            size = next((size for size in sizes if tuple(texts[at : at + size]) in self._usual), 1)
            text = self._usual.get(tuple(texts[at : at + size]), texts[at])
            found.append(replace(words[at], text=text) if size == 1 else _Word(text))
            at += size
        return found

    def _forms(self, words: Sequence[_Word]) -> Iterator[list[_Word]]:
        """The words less their closers, filler and articles, and then less each opener in turn."""
        words = [word for word in self._same(words) if word.text not in self.filler]
        while end := next((c for c in self._closers if [w.text for w in words[1:][-len(c) :]] == c), None):
            words = words[: -len(end)]
        while True:
            yield [
                replace(word, after_article=True) if before.text in _ARTICLES else word
                for before, word in zip([_Word(""), *words], words, strict=False)
                if word.text not in _ARTICLES
            ]
            if not (
                start := next((o for o in self._openers if [w.text for w in words[: len(o)]] == o), None)
            ):
                return
            words = words[len(start) :]

    def _example(self, template: Template) -> list[list[_Word]]:
        parts = [_Word("", slot=part) if isinstance(part, Slot) else _Word(part) for part in template.parts]
        forms = list(self._forms(parts))
        # "Check the nginx service" says more than "nginx service" does, and "check the server" than "server".
        return [form for form in (forms[:1] if template.open_slots else forms) if len(form) > 1]

    def fits(
        self, connection: sa.Connection, cartridge: str, request: str
    ) -> Iterator[tuple[Any, dict[str, Any], int]]:
        """Each example that the request rewords, with its arguments and how many slots it has."""
        tokens = tokenize(request)
        if len(tokens) > MAX_TEMPLATE_WORDS:
            return
        forms = list(self._forms([_Word("" if token.quoted else token.word, token) for token in tokens]))
        index = self._index(connection, cartridge)
        phrases = {
            phrase
            for form in forms
            for slots, known in index.get(len(form), {}).items()
            for phrase in known.get(tuple(w.text for at, w in enumerate(form) if at not in slots), ())
        }
        # The index only finds candidates: an example may since have been taken back, or lost its slots.
        for phrase in sorted(phrases):
            for row in connection.execute(_BY_PHRASE, {"owner": SHIPPED + cartridge, "phrase": phrase}).all():
                worded = self._example(Template.from_json(row.template))
                ways = (_values(example, form, request) for example in worded for form in forms)
                values = next((way for way in ways if way is not None), None)
                if values is not None and self.accepts(request, row.name, values):
                    yield row, {**row.arguments, **values}, len(values)

    def _index(self, connection: sa.Connection, cartridge: str) -> _Index:
        if (index := self._indexes.get(connection.engine)) is None:
            index = {}
            for row in connection.execute(_SHIPPED, {"owner": SHIPPED + cartridge, "cartridge": cartridge}):
                for form in self._example(Template.from_json(row.template)):
                    slots = tuple(at for at, word in enumerate(form) if word.slot)
                    words = tuple(word.text for word in form if not word.slot)
                    index.setdefault(len(form), {}).setdefault(slots, {}).setdefault(words, []).append(
                        row.phrase
                    )
            self._indexes[connection.engine] = index
        return index


def _values(example: Sequence[_Word], asked: Sequence[_Word], request: str) -> dict[str, Any] | None:
    if len(example) != len(asked) or any(
        e.text != a.text for e, a in zip(example, asked, strict=True) if e.text
    ):
        return None
    values: dict[str, Any] = {}
    for index, (known, word) in enumerate(zip(example, asked, strict=True)):
        # An added article changes the sense: "free the memory", "is the database running".
        free = known.slot.kind != "name" if known.slot else index == 0
        if word.after_article and not (known.after_article or free):
            return None
        if known.slot:
            alone = Template((replace(known.slot, seen=""),))
            if word.token is None or (value := alone.bind(request, [word.token], {})) is None:
                return None
            values |= value
    return values


@functools.cache
def _read(folder: Path) -> Wording | None:
    if not (file := folder / _FILE).is_file():
        return None
    import tomllib

    try:
        return Wording(**tomllib.loads(read_text(file)))
    except (tomllib.TOMLDecodeError, TypeError, re.error) as error:
        raise ConfigError(f"{file}: {error}") from None


def _folders(audience: Visibility) -> dict[str, Path]:
    return {each.name: Path(each.functions) for each in audience.registry.cartridges if each.functions}


def accepted(match: Match | None, request: str, audience: Visibility) -> Match | None:
    """The match, unless its function's cartridge says that the words are no such arguments."""
    if match is None or match.how == "exact":
        return match
    name = match.version.name
    wordings = (_read(folder) for folder in _folders(audience).values() if (folder / f"{name}.py").exists())
    return match if all(each.accepts(request, name, match.arguments) for each in wordings if each) else None


def bind_worded(
    connection: sa.Connection, request: str, audience: Visibility, draws: random.Random
) -> Match | None:
    """As `bind`, or else the one ready-made call, of a function that only reads, that the request rewords."""
    if match := accepted(bind(connection, request, audience, draws), request, audience):
        return match
    fits = [
        fit
        for cartridge, folder in _folders(audience).items()
        if (wording := _read(folder))
        for fit in wording.fits(connection, cartridge, request)
    ]
    fewest = min((slots for *_, slots in fits), default=0)
    found = []
    for row, arguments, slots in fits:
        versions = repository.versions_of(connection, [row.function_id]) if slots == fewest else []
        if versions := [each for each in versions if each.effect == "read" and audience.may_use(each)]:
            whole = {p.name: arguments.get(p.name, p.default) for p in versions[0].parameters}
            found.append(((row.function_id, whole), (versions, arguments, "template", row.id)))
    if not found or any(call != found[0][0] for call, _ in found):
        return None
    return settle_match(connection, phrase_key(request), audience, draws, *found[0][1])
