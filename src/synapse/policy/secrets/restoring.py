"""Put a file's secrets back into text that was written from its masked copy."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from synapse.errors import BadArguments
from synapse.policy.secrets.values import MASK, Span

_CONTEXT_LINES = 120


def restore(text: str, original: str, spans: Sequence[Span], was_masked: Callable[[str], bool]) -> str:
    """Replace each `[secret]` in `text` with the value that it hid in `original`, or raise `BadArguments`.

    A line is paired with the original's line that reads the same, or else that names the same keys. Among several,
    the lines around it decide. Nothing is guessed: a wrong pairing would silently swap two passwords.
    `was_masked` tells whether a line is one that masking has produced, from any source.
    """
    old, hidden = _masked_lines(original, spans)
    new, raw_old = text.split("\n"), original.split("\n")
    stripped = [line.strip().removeprefix("\ufeff") for line in new]
    by_text, by_keys = defaultdict(list), defaultdict(list)
    for number in hidden:
        by_text[old[number]].append(number)
        by_keys[_keys(old[number])].append(number)

    paired: dict[int, int] = {}
    unpaired: list[int] = []
    taken: set[int] = set()
    for number, line in enumerate(stripped):
        if MASK not in line:
            continue
        candidates = by_text.get(line) or by_keys.get(_keys(line))
        if not candidates:
            unpaired.append(number)
        elif len({hidden[each] for each in candidates}) == 1:
            paired[number] = candidates[0]
        else:
            scores = sorted(
                (_likeness(stripped, new, number, old, raw_old, each), each) for each in candidates
            )
            if scores[-1][0] == scores[-2][0] or scores[-1][1] in taken:
                raise _refusal(number)
            paired[number] = scores[-1][1]
            taken.add(scores[-1][1])

    used = {hidden[each] for each in paired.values()}
    left = [each for each, found in hidden.items() if found not in used and set(found) != {MASK}]
    if len(unpaired) == len(left) == 1 and len(hidden[left[0]]) == stripped[unpaired[0]].count(MASK):
        paired[unpaired.pop()] = left[0]  # Its key was renamed.
    for number in unpaired:
        if spans or was_masked(stripped[number]):
            raise _refusal(number)
    for number, source in paired.items():
        pieces = new[number].split(MASK)
        new[number] = "".join(a + b for a, b in zip(pieces, [*hidden[source], ""], strict=True))
    return "\n".join(new)


def _masked_lines(original: str, spans: Sequence[Span]) -> tuple[list[str], dict[int, tuple[str, ...]]]:
    """Return the masked lines, stripped, and by line number what each `[secret]` on a line stands for."""
    parts: list[str] = []
    found: list[str] = []
    position = 0
    for start, end in [*spans, (len(original), len(original))]:
        plain = original[position:start]
        found += [MASK] * plain.count(MASK) + [original[start:end]] * (end > start)
        parts += (plain, MASK * (end > start))
        position = end
    lines = [line.strip().removeprefix("\ufeff") for line in "".join(parts).split("\n")]
    remaining = iter(found)
    hidden = {
        n: tuple(next(remaining) for _ in range(line.count(MASK)))
        for n, line in enumerate(lines)
        if MASK in line
    }
    return lines, hidden


def _keys(line: str) -> tuple[str, ...]:
    """Return the word in front of each `[secret]` on a line."""
    return tuple("".join(re.findall(r"\w+", piece[-200:])[-1:]) for piece in line.split(MASK)[:-1])


def _likeness(
    new: list[str], raw_new: list[str], at: int, old: list[str], raw_old: list[str], was: int
) -> tuple[bool, int]:
    """Score a pairing by whether both lines are in the same section, then by how many neighbours agree."""
    agreeing = 0
    for step in (-1, 1):
        for distance in range(step, step * _CONTEXT_LINES, step):
            here, there = at + distance, was + distance
            if not (0 <= here < len(new) and 0 <= there < len(old)) or new[here] != old[there]:
                break
            agreeing += 1
    return _section(new, raw_new, at) == _section(old, raw_old, was), agreeing


def _section(lines: list[str], raw: list[str], at: int) -> list[str]:
    """Return the less indented lines that a line is nested in, and the `[section]` heading above it."""
    parents: list[str] = []
    indent = len(raw[at]) - len(raw[at].lstrip())
    for number in range(at - 1, max(at - _CONTEXT_LINES, -1), -1):
        if re.fullmatch(r"\[.+\]", lines[number]) and lines[number] != MASK:
            return [*parents, lines[number]]
        if lines[number] and (depth := len(raw[number]) - len(raw[number].lstrip())) < indent:
            parents.append(lines[number])
            indent = depth
    return parents


def _refusal(number: int) -> BadArguments:
    return BadArguments(
        f"Nothing was written: {MASK} on line {number + 1} stands for a hidden value, and it is not clear which. "
        "Change only the text around such lines with edit_file, copy whole files with cp, "
        "or write <hidden> if you mean a placeholder."
    )
