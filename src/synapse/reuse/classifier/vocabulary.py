"""Counts the words and values in a function's examples, and finds what they do not explain in a request.

A classifier goes by similarity, and "turn off dark mode" is very like "turn on dark mode". So the words that can
change a request's meaning follow a stricter rule: the examples must have used them too, for the same call.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from synapse.functions.lexicon import OPPOSITES
from synapse.functions.slot_transforms import CASES, is_measure
from synapse.functions.tokenizer import GRAMMAR_WORDS
from synapse.reuse.classifier.utterance import LabelledUtterance, SlotSpan, Utterance

_NEGATION = re.compile(r"not|no|never|without|except|excluding|ignoring|besides|nor|non-.*|dont|.*n't")
_CONDITION = re.compile(
    r"if|unless|until|only|when|whenever|while|once|provided|assuming|but|instead|every|before|after|since"
)
#: "When is" and "tell me if" ask something, and set no condition.
_QUESTION = re.compile(
    r"(\bwhen (am|is|are|was|were|do|does|did|will|would|shall|should|must|ought|can|could|'s)|"
    r"\b(see|know|check|wonder|wondering|find out|tell|tell me|confirm|verify|remember) (if|when) \S+|"
    r"\bhow (long|soon|many \S+|much \S+) (until|before) \S+|\bif (possible|any))$"
)
_SUBJECT = re.compile(r"i|i'm|i've|im|my|we|it|this|that")
_WISHES = {"want", "need", "like", "wanna", "also", "too"}
_UNDOING = re.compile(r"cancel|stop|undo|avoid|skip|remove|delete|forget|disable|kill")
_JOINER = re.compile(r"and|then|also|plus|or|&&?|;")
_BREAK = re.compile(rf"{_JOINER.pattern}|[,.?!]")
_PRONOUN = re.compile(r"it|its|them|they|him|her|he|she")
_POINTER = re.compile(r"this|that|those|these|there")
_COURTESY = """
    please thanks thank hey hi hello ok okay so can could would will do does did have has am 's i'm i'd i've
    want need like tell let know it that this there about help assist sorry um uh well yeah anyway synapse
"""
_FILLER = GRAMMAR_WORDS | set(_COURTESY.split())


class ExampleStats:
    """Counts of the words, values and phrasings in a function's examples."""

    def __init__(self, examples: Iterable[LabelledUtterance] = ()) -> None:
        self.examples = 0
        #: In how many examples each word stood outside the slots.
        self.wording: Counter[str] = Counter()
        #: How often each value was given for each parameter.
        self.values: dict[tuple[str, ...], Counter[str]] = {}
        self.filled: Counter[str] = Counter()
        #: How often each set of parameters was given together.
        self.patterns: Counter[tuple[str, ...]] = Counter()
        #: How each parameter's words were turned into its value.
        self.forms: dict[str, Counter[str]] = defaultdict(Counter)
        #: The words that stood before and after each parameter's value.
        self.edges: Counter[tuple[str, str]] = Counter()
        #: After each word, which parameters have had a value that was new at the time.
        self.openings: dict[str, Counter[str]] = defaultdict(Counter)
        #: How often each phrasing was used, whatever its values.
        self.frames: Counter[int] = Counter()
        self._kept_case: Counter[tuple[str, str]] = Counter()
        self._kinds: set[tuple[str, str]] = set()
        self._pivots: dict[str, set[str]] = defaultdict(set)
        for example in examples:
            self.add(example)

    def add(self, example: LabelledUtterance) -> None:
        """Count one more example."""
        phrasing, slots = example.phrasing, example.slots
        self.examples += 1
        self.wording.update({phrasing.folded[index] for index in phrasing.outside(slots)})
        self.patterns[tuple(sorted(slot.parameter for slot in slots))] += 1
        self._pivots[example.choices].update(_pivots(phrasing, slots))
        self.frames[frame(example)] += 1
        for slot in slots:
            if phrasing.value(slot) not in self.values:
                self.openings[edges(phrasing, slot)[0][1]][slot.parameter] += 1
            self.values.setdefault(phrasing.value(slot), Counter())[slot.parameter] += 1
            self.filled[slot.parameter] += 1
            self.forms[slot.parameter][slot.form] += 1
            for form, change in CASES.items():
                text = phrasing.quote(slot)
                self._kept_case[slot.parameter, form] += not slot.form and change(text) != text
            self.edges.update(edges(phrasing, slot))
            self._kinds.update((slot.parameter, kind) for kind in _kinds(phrasing.value(slot)))

    def forms_of(self, parameter: str) -> list[str]:
        """Return the transforms to try on a parameter's words, the commonest first."""
        forms = [form for form, _ in self.forms[parameter].most_common()]
        # Words that were in lower case already do not show whether the model would have lowered them.
        changed = [form for form in forms if form in CASES and not self._kept_case[parameter, form]]
        return [form for form in forms if is_measure(form)] + (changed or [""] * ("" in forms))

    def objection(self, request: LabelledUtterance) -> str | None:
        """Return what these examples do not account for in the request, if anything."""
        phrasing, slots = request.phrasing, request.slots
        if len({slot.parameter for slot in slots}) < len(slots):
            return "two values for one parameter"
        for slot in slots:
            if fault := self._value_fault(phrasing, slot):
                return f"{fault} for {slot.parameter}"
        clauses = [
            (sum(word not in self.wording for word in words), len(words), asks)
            for words, asks in _clauses(phrasing, slots)
        ]
        several = sum(size > 0 for _, size, _ in clauses) > 1
        if several and any(asks and 2 * strange > size for strange, size, asks in clauses):
            return "another clause"
        seen, pivots = self._pivots.get(request.choices, set()), list(_pivots(phrasing, slots))
        for pivot in pivots:
            if pivot in seen:
                continue
            if _JOINER.fullmatch(pivot.split()[0]):
                harmless = not any(strange for strange, _, asks in clauses if asks) and "…" not in pivot
            elif pivot.startswith("the pronoun"):  # A pronoun may refer to nothing, as in "is it time to".
                harmless = not self.filled and sum(size for _, size, _ in clauses) > 2
            else:  # "On" is harmless beside examples that never say "off".
                harmless = pivot in OPPOSITES and not (OPPOSITES[pivot] & seen) - set(pivots)
            if not harmless:
                return pivot
        return None

    def _value_fault(self, phrasing: Utterance, slot: SlotSpan) -> str | None:
        value = phrasing.value(slot)
        known = slot.parameter in self.values.get(value, ())
        if len(value) == 1 and is_pronoun(phrasing.folded, slot.start, known):
            return "a pronoun"
        if known:
            return None
        # Capitals mark a title, as in "Beauty and the Beast", but a title does not continue in lower case.
        for at in range(slot.start, slot.end):
            if any(rule.fullmatch(phrasing.folded[at]) for rule in (_NEGATION, _CONDITION, _JOINER)):
                rest = [word for word in phrasing.words[at + 1 : slot.end] if word not in _FILLER]
                if not _quoted(phrasing, slot) and not (rest and not any(word[0].islower() for word in rest)):
                    return "a clause"
        return next((kind for kind in _kinds(value) if (slot.parameter, kind) not in self._kinds), None)


def is_pronoun(words: list[str], at: int, known: bool) -> bool:
    """Return whether a word refers to something said earlier. "This" in a `known` value, "this book", does not."""
    if _POINTER.fullmatch(words[at]):
        following = words[at + 1] if at + 1 < len(words) else "."
        return not known or not following.isalpha() or following in _FILLER or following == "one"
    return bool(_PRONOUN.fullmatch(words[at]))


def edges(phrasing: Utterance, slot: SlotSpan) -> list[tuple[str, str]]:
    """Return the slot's parameter paired with the word before it, and with the word after."""
    words = ["", *phrasing.folded, "."]
    return [(slot.parameter, f"{words[slot.start]} …"), (slot.parameter, f"… {words[slot.end + 1]}")]


def frame(request: LabelledUtterance) -> int:
    """Hash a request's wording without its values and punctuation. The hash is valid only in this process."""
    words = (word for word, _ in groupby(_masked(request.phrasing, request.slots)))
    return hash(tuple(word for word in words if word == "…" or word[0].isalnum()))


def _quoted(phrasing: Utterance, slot: SlotSpan) -> bool:
    marks = "".join(phrasing.words[at] for at in (slot.start - 1, slot.end) if 0 <= at < len(phrasing.words))
    return marks in ('""', "“”", "''", "‘’", "``")


def _masked(phrasing: Utterance, slots: tuple[SlotSpan, ...]) -> list[str]:
    outside = set(phrasing.outside(slots))
    words = [word if at in outside else "…" for at, word in enumerate(phrasing.folded)]
    for at in range(len(words)):
        if words[at : at + 3] == ["go", "ahead", "and"]:
            words[at : at + 3] = ["please"] * 3
    return words


def _clauses(phrasing: Utterance, slots: tuple[SlotSpan, ...]) -> Iterator[tuple[list[str], bool]]:
    """Yield each clause's content words, and whether the clause could ask for something."""
    for is_break, part in groupby(_masked(phrasing, slots), lambda word: bool(_BREAK.fullmatch(word))):
        if not is_break:
            words = list(part)
            states = _SUBJECT.fullmatch(words[0]) and _WISHES.isdisjoint(words)
            yield [word for word in words if word[0].isalpha() and word not in _FILLER], not states


def _pivots(phrasing: Utterance, slots: tuple[SlotSpan, ...]) -> Iterator[str]:
    """Yield the words outside the slots that could change the meaning, such as negations, with their neighbours."""
    words = ["^", *_masked(phrasing, slots), "$"]
    for at, (last, word, following) in enumerate(zip(words, words[1:], words[2:], strict=False), 1):
        if _NEGATION.fullmatch(word) or _JOINER.fullmatch(word):
            yield f"{word} {following}"
        elif _CONDITION.fullmatch(word) and not _QUESTION.search(" ".join(words[: at + 2])):
            yield f"{last} {word} {following}" if last in "^…," else f"{last} {word}"
        elif _PRONOUN.fullmatch(word):
            yield f"the pronoun {word}"
        elif (kind := _kind(word)) != "a word":
            yield kind
        if _UNDOING.fullmatch(word):
            yield f"the verb {word}"
        if word in OPPOSITES:
            yield word


def _kinds(value: tuple[str, ...]) -> Iterator[str]:
    if len(value) > 1:
        yield "several words"
    if all(word in GRAMMAR_WORDS for word in value):
        yield "a part of the phrasing"
    yield "a path" if any(_kind(word) == "a path" for word in value) else "no path"


def _kind(word: str) -> str:
    if word.startswith(("/", "~/", "./", "../")) or "://" in word:
        return "a path"
    return "a number" if any(character.isdigit() for character in word) else "a word"
