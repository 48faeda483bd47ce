"""Put a file's secrets back into text that was written from its masked copy."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from synapse.errors import BadArguments
from synapse.policy.secrets.values import MASK, Span

_CONTEXT_LINES = 120
#: A value that means the same bare and in either kind of quotes, in shells and config files.
_PLAIN = r"(?![\d.]+$)\w[\w.+/=@-]*|\[secret\]"


def restore(text: str, original: str, spans: Sequence[Span], was_masked: Callable[[str], bool]) -> str:
    """Replace each `[secret]` in `text` with the value that it hid in `original`, or raise `BadArguments`.

    A line is paired with the original's line that reads the same, or else that names the same keys. Among several,
    the lines around it decide. Nothing is guessed: a wrong pairing would silently swap two passwords.
    `was_masked` tells whether a line is one that masking has produced or could produce, from any source.
    """
    old, hidden = _masked_lines(original, spans)
    new, raw_old = text.split("\n"), original.split("\n")
    stripped = [line.strip().removeprefix("\ufeff") for line in new]
    by_text, by_keys = defaultdict(list), defaultdict(list)
    for number in hidden:
        by_text[old[number]].append(number)
        by_keys[_keys(old[number])].append(number)

    old_section = functools.cache(lambda number: _section(old, raw_old, number))
    paired: dict[int, int] = {}
    unpaired: list[int] = []
    taken: set[int] = set()
    for number, line in enumerate(stripped):
        if MASK not in line:
            continue
        same_text, same_keys = by_text.get(line, []), by_keys.get(_keys(line), [])
        candidates, section = same_text or same_keys, _section(stripped, new, number)
        if not any(old_section(each) == section for each in same_text):
            # A line that was reformatted may now read like one of another section.
            candidates = [each for each in same_keys if old_section(each) == section] or candidates
        if not candidates:
            unpaired.append(number)
        elif len({hidden[each] for each in candidates}) == 1:
            paired[number] = candidates[0]
        else:
            scores = sorted(
                ((old_section(each) == section, _agreeing(stripped, number, old, each)), each)
                for each in candidates
            )
            if scores[-1][0] == scores[-2][0] or scores[-1][1] in taken:
                raise _refusal(number)
            paired[number] = scores[-1][1]
            taken.add(scores[-1][1])

    # A line that was added could mean any of the values that its key has in the file.
    added = Counter(hidden[each] for each in paired.values()) - Counter(hidden.values())
    for number, source in reversed(paired.items()):
        if hidden[source] in added and len({hidden[each] for each in by_keys[_keys(old[source])]}) > 1:
            rivals = [each for each in paired if hidden[paired[each]] == hidden[source]]
            raise _refusal(next((each for each in rivals if stripped[each] != old[paired[each]]), number))

    used = {hidden[each] for each in paired.values()}
    left = [each for each, found in hidden.items() if found not in used and set(found) != {MASK}]
    if len(unpaired) == len(left) == 1 and len(hidden[left[0]]) == stripped[unpaired[0]].count(MASK):
        paired[unpaired.pop()] = left[0]  # Its key was renamed.
    for number in unpaired:
        if spans or was_masked(stripped[number]):
            raise _refusal(number)
    for number, source in paired.items():
        for value, was, now in zip(
            hidden[source], _quotes(old[source]), _quotes(stripped[number]), strict=True
        ):
            if was != now and not re.fullmatch(_PLAIN, value):
                raise BadArguments(
                    f"Nothing was written: the hidden value on line {number + 1} would read differently "
                    f"with other quotes. Keep the quotes around {MASK} as they were."
                )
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


def _quotes(line: str) -> list[str]:
    """Return the quote that is open at each `[secret]` on a line, or an empty string where none is."""
    found, quote = [], ""
    for piece in line.split(MASK)[:-1]:
        for mark in re.findall("[\"']", piece):
            quote = "" if mark == quote else quote or mark
        found.append(quote)
    return found


def _agreeing(new: list[str], at: int, old: list[str], was: int) -> int:
    """Count the neighbouring lines that are the same around a new line and an old one."""
    agreeing = 0
    for step in (-1, 1):
        for distance in range(step, step * _CONTEXT_LINES, step):
            here, there = at + distance, was + distance
            if not (0 <= here < len(new) and 0 <= there < len(old)) or new[here] != old[there]:
                break
            agreeing += 1
    return agreeing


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
