"""Replacing, diffing and merging text. Nothing here touches a file."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from synapse.errors import BadArguments

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_BOM = "\ufeff"
#: Past this many changed lines, matching them up takes seconds, and the change is shown as one block.
_MAX_COMPARED_LINES = 4000
_MAX_DIFF_CHARS = 20_000
_CONTEXT = 3


def lines_of(text: str) -> list[str]:
    """Split text into lines with their ends. Unlike in `splitlines`, only a newline ends one."""
    return _LINE.findall(text)


def replace(text: str, old: str, new: str, *, everywhere: bool = False) -> str:
    """Replace the one occurrence of `old`. LF matches CRLF, and new lines end as their neighbours do."""
    if not old:
        if text:
            raise BadArguments("old_string is empty. Give the text to replace, or use write_file.")
        return new
    if old == new:
        raise BadArguments("old_string and new_string are the same.")
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    # The look-behind keeps a match from starting between the two halves of a CRLF.
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, old.split("\n"))))
    found = list(pattern.finditer(text))
    if not found:
        if all(re.match(r"\d+\t", line) for line in lines_of(old)):
            raise BadArguments("old_string was not found. Leave out the line numbers that read_file shows.")
        raise BadArguments(f"old_string was not found.{_nearest(text, old)}")
    if len(found) == 1 and (overlapping := pattern.search(text, found[0].start() + 1)) and not everywhere:
        found.append(overlapping)
    if len(found) > 1 and not everywhere:
        places = ", ".join(str(text.count("\n", 0, match.start()) + 1) for match in found[:10])
        raise BadArguments(
            f"old_string occurs {len(found)} times (lines {places}). Include more of the text around the one "
            "you mean, or set replace_all."
        )
    return pattern.sub(lambda match: _with_ends(new, match[0], _end_near(text, match.start())), text)


def rewrite(text: str, new: str) -> str:
    """Give a file's new content the byte order mark and CRLF line ends that its old text had."""
    if "\r\n" in text and "\r" not in new:
        new = _with_ends(new, text, "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n")
    return _BOM + new if text.startswith(_BOM) and not new.startswith(_BOM) else new


def _end_near(text: str, position: int) -> str:
    end = text.find("\n", position)
    end = text.rfind("\n") if end < 0 else end
    return "\r\n" if end > 0 and text[end - 1] == "\r" else "\n"


def _with_ends(new: str, replaced: str, end: str) -> str:
    """Convert the LF ends of `new`: unchanged lines keep the ends that they had, and the others get `end`."""
    if "\r" not in replaced and end == "\n":
        return new
    was, now = lines_of(replaced), lines_of(new)
    ended = [line.replace("\n", end) for line in now]
    for tag, low, high, start, stop in _opcodes([line.replace("\r\n", "\n") for line in was], now):
        if tag == "equal":
            ended[start:stop] = was[low:high]
    return "".join(ended)


def _nearest(text: str, old: str) -> str:
    lines, wanted = lines_of(text), [line.strip() for line in lines_of(old)]
    stripped = [line.strip() for line in lines]
    offsets = {line: index for index, line in enumerate(wanted) if line}
    votes = Counter(n - offsets[line] for n, line in enumerate(stripped) if line in offsets)
    if not votes and offsets:
        longest = max(offsets, key=len)
        words = set(re.findall(r"\w+", longest))
        likely = sorted(set(stripped), key=lambda line: -len(words.intersection(re.findall(r"\w+", line))))
        similar = {line[:300]: line for line in likely[:500]}
        for line in difflib.get_close_matches(longest[:300], similar, 1, 0.4):
            votes[stripped.index(similar[line]) - offsets[longest]] = 1
    if not votes:
        return " Nothing in the file is close to it. Read the file again."
    start = max(votes.most_common(1)[0][0], 0)
    stop = start + len(wanted)
    spacing = " It differs only in white space." if stripped[start:stop] == wanted else ""
    shown = "".join(lines[start:stop]).replace("\r\n", "\n").rstrip("\n")[:3000]
    return f"{spacing} The nearest match is at line {start + 1}:\n{shown}"


def _opcodes(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[str, int, int, int, int]]:
    """Yield `SequenceMatcher` opcodes, skipping the common start and end so that long files are quick."""
    most = min(len(old), len(new))
    head = next((n for n in range(most) if old[n] != new[n]), most)
    tail = next((n for n in range(most - head) if old[-1 - n] != new[-1 - n]), most - head)
    old_stop, new_stop = len(old) - tail, len(new) - tail
    if head:
        yield "equal", 0, head, 0, head
    if min(old_stop, new_stop) - head > _MAX_COMPARED_LINES:
        yield "replace", head, old_stop, head, new_stop
    else:
        matcher = difflib.SequenceMatcher(None, old[head:old_stop], new[head:new_stop])
        for tag, low, high, start, stop in matcher.get_opcodes():
            yield tag, low + head, high + head, start + head, stop + head
    if tail:
        yield "equal", old_stop, len(old), new_stop, len(new)


def diff(name: str, before: bytes | None, after: bytes | None) -> str:
    """Return a unified diff. None is a file that does not exist."""
    if b"\0" in (before or b"") or b"\0" in (after or b""):
        return f"Binary file {name} changed.\n"
    old, new = (lines_of((side or b"").decode(errors="replace")) for side in (before, after))
    hunks: list[list[tuple[int, int, int, int]]] = []
    for tag, low, high, start, stop in _opcodes(old, new):
        if tag != "equal":
            if not hunks or low - hunks[-1][-1][1] > 2 * _CONTEXT:
                hunks.append([])
            hunks[-1].append((low, high, start, stop))
    out = [f"--- {'/dev/null' if before is None else f'a/{name}'}\n"]
    out += [f"+++ {'/dev/null' if after is None else f'b/{name}'}\n"]
    for hunk in hunks:
        lead, trail = min(hunk[0][0], _CONTEXT), min(len(old) - hunk[-1][1], _CONTEXT)
        at = hunk[0][0] - lead
        out.append(
            f"@@ -{_span(at, hunk[-1][1] + trail)} +{_span(hunk[0][2] - lead, hunk[-1][3] + trail)} @@\n"
        )
        for low, high, start, stop in hunk:
            out += [f" {line}" for line in old[at:low]] + [f"-{line}" for line in old[low:high]]
            out += [f"+{line}" for line in new[start:stop]]
            at = high
        out += [f" {line}" for line in old[at : at + trail]]
    text = "".join(line if line[-1] == "\n" else f"{line}\n\\ No newline at end of file\n" for line in out)
    return text if len(text) <= _MAX_DIFF_CHARS else f"{text[:_MAX_DIFF_CHARS]}\n[The diff goes on.]\n"


def _span(start: int, stop: int) -> str:
    return f"{start + (stop > start)},{stop - start}"


def merge(original: bytes, one: bytes, other: bytes) -> bytes | None:
    """Merge two edited versions of a text, or return None if they change the same or adjacent lines."""
    if b"\0" in original + one + other:
        return None
    base, *sides = (lines_of(side.decode("latin-1")) for side in (original, one, other))
    ours, theirs = (
        [
            (low, high, side[start:stop])
            for tag, low, high, start, stop in _opcodes(base, side)
            if tag != "equal"
        ]
        for side in sides
    )
    merged, at = [], -1
    for low, high, lines in sorted(ours + [change for change in theirs if change not in ours]):
        if low <= at:
            return None
        merged += base[max(at, 0) : low] + lines
        at = high
    return "".join(merged + base[max(at, 0) :]).encode("latin-1")
