"""Finds the numbers in an answer, and names each so that it is found again in later answers."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

Unit = Literal["", "%", "bytes", "seconds"]

MAX_FIGURES = 24
_MAX_CHARS = 20_000
_MAX_LABEL_CHARS = 60
_BYTES = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40, "P": 2**50}
_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": 86400, "day": 86400, "week": 604800}
_SPAN = r"(?:ms|s|h|d|(?:sec|second|min|minute|hour|day|week)s?)\b"
_NUMBER = r"(?:\d{1,3}(?:,\d{3}){1,6}|\d{1,18})(?:\.\d{1,18})?"
_SPAN_PART = re.compile(rf"({_NUMBER}) ?({_SPAN})")
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|June?|July?|Aug|Sep|Oct|Nov|Dec)(?:[a-z]*(?:ary|ch|il|ust|ber))?"
_TOKEN = re.compile(
    # Code, links, dates and identifiers are matched first, so that their digits are passed over.
    rf"`[^`]*`|\w+://\S+|\b(?:\d\d? {_MONTH}|{_MONTH} \d\d?)\b(?:,? \d{{4}})?"
    r"|\b(?i:port|pid|id|version|line|http|status(?: code)?) \d+|\b(?i:top|first) \d+\b(?![.,%]\d|\s?%)"
    rf"|(?<![\w./:#@-])(?:(?P<span>{_NUMBER} ?{_SPAN}(?:,? {_NUMBER} ?{_SPAN})*)"
    rf"|(?P<number>-?{_NUMBER})(?: ?(?P<percent>%)| ?(?P<size>[kKMGTP]i?B|B|bytes?)\b|(?P<short>[KMGTP]i?)\b)?"
    r"(?!\w|[.,:/-]\d|/[a-z]{2}))"
)
_LEAD = re.compile(r"^\s*(?:(?:[-*+>]|#+|\d+[.)])\s+)*(?:\**(?i:yes|no)\**[.,:!]\**\s*)?")
_SENTENCE_END = re.compile(r"(?<=[.;!?])\s+")
_TABLE_RULE = re.compile(r"\s*\|?[\s:|-]*-[\s:|-]*\|\s*")
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_IDENTIFIER_COLUMN = re.compile(r"p?pid|id|port|#|no\.?|status|code|version|line", re.IGNORECASE)
#: The key of a table's number of rows, and how the keys of its cells start.
_ROWS, _CELL = "rows", "cell-"
_SINGULAR = {"are": "is", "were": "was", "have": "has"}


@dataclass(frozen=True)
class Figure:
    """A number in an answer. `key` comes from the words around it, so it stays the same while the number moves."""

    key: str
    label: str
    value: float
    unit: Unit = ""


def figures_in(answer: str) -> list[Figure]:
    """Return an answer's numbers, the bold ones first. One that cannot be told from another is left out."""
    found: list[tuple[bool, Figure]] = []
    header: list[str] = []
    rows = before_table = 0
    lines = re.sub(r"(?s)```.*?(?:```|\Z)", "", answer[:_MAX_CHARS]).splitlines()
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if "|" not in line:
            header = []
        if "|" in line and _TABLE_RULE.fullmatch(following[:500]):
            header, before_table = _cells(line), len(found)
        elif not header:
            for sentence in _SENTENCE_END.split(_LEAD.sub("", line)):
                found += _in_sentence(sentence)
        elif not _TABLE_RULE.fullmatch(line[:500]):
            rows += 1
            found += _in_row(header, _cells(line), is_only=rows == 1 and "|" not in following)
    if rows and len(answer) <= _MAX_CHARS:
        found.insert(min(before_table, MAX_FIGURES - 1), (False, Figure(_ROWS, "rows in the table", rows)))
    uses = Counter(figure.key for _, figure in found)
    ordered = sorted(found, key=lambda pair: not pair[0])
    return [figure for _, figure in ordered if uses[figure.key] == 1][:MAX_FIGURES]


def main_figure(answer: str, figures: list[Figure]) -> Figure | None:
    """Choose which of an answer's figures to chart at first. A table of many, with none in bold, has no main one."""
    in_table = [figure for figure in figures if figure.key.startswith(_CELL)]
    if len(in_table) == 1 and _ROWS in (figure.key for figure in figures[:1]):
        return in_table[0]
    is_marked = any(is_bold for line in answer[:_MAX_CHARS].splitlines() for is_bold, _ in _in_sentence(line))
    return figures[0] if figures and (is_marked or not in_table) else None


def show_value(value: float, unit: Unit) -> str:
    """Write a value with its unit, such as `93%` or `1.5 GiB`."""
    scales: dict[str, float] = {unit: 1}
    if unit == "bytes":
        scales = {f" {prefix}{'i' * bool(prefix)}B": size for prefix, size in _BYTES.items()}
    elif unit == "seconds":
        scales = {" ms": 0.001, " s": 1, " min": 60, " h": 3600, " d": 86400}
    smallest, *larger = scales
    suffix = next((name for name in reversed(larger) if abs(value) >= scales[name]), smallest)
    return f"{round(value / scales[suffix], 3):,.15g}{suffix}"


def _in_sentence(sentence: str) -> Iterator[tuple[bool, Figure]]:
    before, end = "", 0
    for count, (match, figure) in enumerate(_numbers(sentence)):
        if count == MAX_FIGURES:
            return
        before += (since_last := sentence[end : match.start()])
        end = match.end()
        after = re.split(r"[\d,.;:()]", _plain(sentence[end : end + 80]), maxsplit=1)[0].split()[:2]
        clause = re.split(r"[,:;(] ?(?=\S)", _plain(since_last))[-1].strip(",:;(")
        label = _label(clause, " ".join(after))
        key = _key(before, figure.unit, *after[:1])
        yield sentence.count("**", 0, match.start()) % 2 == 1, replace(figure, key=key, label=label)
        before += "…"


def _in_row(header: list[str], cells: list[str], is_only: bool) -> Iterator[tuple[bool, Figure]]:
    worded = (cell for cell in cells if re.search(r"[^\W\d]|/", _TOKEN.sub(_unless_number, cell)))
    name = next(worded, "" if is_only else cells[0])
    for title, cell in zip(header, cells, strict=False):
        numbers = list(_numbers(cell))
        if cell is not name and len(numbers) == 1 and not _IDENTIFIER_COLUMN.fullmatch(_plain(title)):
            figure, label = numbers[0][1], f"{_plain(name)}: {_plain(title)}".removeprefix(": ")
            key = _CELL + _digest(f"{_plain(name)}|{title}|{figure.unit}")
            yield "**" in cell, replace(figure, key=key, label=label[-_MAX_LABEL_CHARS:])


def _unless_number(match: re.Match[str]) -> str:
    return "" if match["span"] or match["number"] else match[0]


def _numbers(text: str) -> Iterator[tuple[re.Match[str], Figure]]:
    for match in _TOKEN.finditer(text):
        if match["span"]:
            parts = _SPAN_PART.findall(match["span"])
            total = sum(_float(n) * (_SECONDS.get(unit) or _SECONDS[unit[:-1]]) for n, unit in parts)
            yield match, Figure("", "", total, "seconds")
        elif size := match["size"] or match["short"]:
            yield match, Figure("", "", _float(match["number"]) * _BYTES.get(size[0].upper(), 1), "bytes")
        elif match["number"]:
            yield match, Figure("", "", _float(match["number"]), "%" if match["percent"] else "")


def _float(number: str) -> float:
    return float(number.replace(",", ""))


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in _CELL_EDGE.split(line.strip().strip("|"))]


def _plain(text: str) -> str:
    return re.sub(r"\*+|`", "", text).strip()


def _label(before: str, after: str) -> str:
    label = " ".join([*before.split()[-6:], "…", after]).strip()
    return "value" if label == "…" else label[-_MAX_LABEL_CHARS:]


def _key(*parts: str) -> str:
    """Digest the words around a number, treating "1 error was" and "2 errors were" alike."""
    words = re.findall(r"[\w/%…]+", " ".join(parts).casefold())
    return _digest(" ".join(re.sub(r"(?:ie|e)?s$|[ey]$", "", _SINGULAR.get(word, word)) for word in words))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]
