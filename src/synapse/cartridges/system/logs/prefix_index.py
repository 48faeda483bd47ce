"""Classify millions of lines a second, by remembering which prefixes led the parser to which code.

Apart from their digits, a log's lines start in only a few ways. The parser sees each way once, and NumPy finds the
other lines that start with it. A line that starts in a new way goes to the parser, so the codes are the parser's.
"""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from synapse.cartridges.system.logs import http_requests, levels
from synapse.cartridges.system.logs.parser import UNPARSED, LineParser

_MAX_PREFIX = 256
_MAX_LENGTHS = 96
#: The bytes at a prefix's end whose digits are kept, because they may be a numeric level.
_TAIL = 4
_SLOT_BITS = 18
_LEARNED_AT_ONCE = 48
_MAX_ROUNDS = 6
#: Below this many lines, parsing them costs less than another pass of NumPy.
_FEW = 6
_UNKNOWN, _BY_STATUS = 255, 254
_MULTIPLIERS = np.random.default_rng(0).integers(0, 2**64, _MAX_PREFIX // 4 + 2, dtype=np.uint64) | np.uint64(
    1
)
_MAYBE_5XX = re.compile(http_requests.MAYBE_5XX.encode())
_STATUS_LEVELS = np.array(levels.BY_STATUS_CLASS, np.uint8)

Offsets = NDArray[np.intp]
Bytes = NDArray[np.uint8]


class PrefixIndex:
    """A hash table from a prefix, with its digits zeroed, to the code of the lines that start with it."""

    def __init__(self, parser: LineParser) -> None:
        self._parser = parser
        self._keys = np.zeros(2**_SLOT_BITS, np.uint64)
        self._codes = np.full(2**_SLOT_BITS, _UNKNOWN, np.uint8)
        #: The lengths of the known prefixes, with the lines that each has matched.
        self._hits: Counter[int] = Counter()

    def classify(self, data: bytes, end: int) -> tuple[memoryview, bytes]:
        """Return where each line of `data[:end]` starts, followed by `end`, and each line's code."""
        array = np.frombuffer(data, np.uint8)
        starts = np.concatenate(([0], _positions(array[:end], ord("\n")) + 1))
        codes = np.full(len(starts) - 1, _UNKNOWN, np.uint8)
        rows = self._look_up(data, starts, codes, np.arange(len(codes)))
        for _ in range(_MAX_ROUNDS):
            if not len(rows):
                break
            before = len(rows)
            self._learn(data, starts, rows[:: before // _LEARNED_AT_ONCE + 1])
            rows = self._look_up(data, starts, codes, rows)
            if before - len(rows) <= 2 * _LEARNED_AT_ONCE:
                break
        _read_statuses(array[:end], starts, codes)
        if self._parser.has_requests:
            # A status further on can change the level that a prefix gave.
            suspects = [found.start() for found in _MAYBE_5XX.finditer(data, 0, end)]
            codes[np.searchsorted(starts, suspects, "right") - 1] = _UNKNOWN
            codes[(codes == levels.NONE) | (codes == UNPARSED)] = _UNKNOWN
        offsets = starts.data
        for row in np.flatnonzero(codes >= _BY_STATUS).tolist():
            codes[row] = self._parser.parse(_line(data, offsets[row], offsets[row + 1])).code
        return offsets, codes.tobytes()

    def _look_up(self, data: bytes, starts: Offsets, codes: Bytes, rows: Offsets) -> Offsets:
        """Fill in the codes of the rows that start with a known prefix, and return the other rows."""
        # The last few lines may end before a long prefix would.
        fitting = np.searchsorted(
            rows, np.searchsorted(starts, len(data) - max(self._hits, default=0), "right")
        )
        rows, offsets = rows[:fitting], starts[rows[:fitting]]
        for length, _ in self._hits.most_common():
            if len(rows) < _FEW:
                break
            keys = _hash(data, offsets, length)
            slots = (keys >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
            missed = (self._keys.take(slots) != keys).nonzero()[0]
            codes[rows] = self._codes.take(slots)
            self._hits[length] += len(rows) - len(missed)
            rows, offsets = rows.take(missed), offsets.take(missed)
        codes[rows] = _UNKNOWN
        return rows

    def _learn(self, data: bytes, starts: Offsets, rows: Offsets) -> None:
        for start, end in zip(starts[rows].tolist(), starts[rows + 1].tolist(), strict=True):
            line = _line(data, start, end)
            header = self._parser.parse_header(line)
            prefix = line[: header.decided_at].encode(errors="surrogateescape")
            length = max(len(prefix) if header.decided_at <= len(line) else end - start, _TAIL)
            is_access = header.format == "access"
            if not header.decided_at or length > min(_MAX_PREFIX, len(data) - start):
                continue
            if (is_access and prefix.count(b'"') != 1) or (
                length not in self._hits and len(self._hits) >= _MAX_LENGTHS
            ):
                continue
            key = _hash(data, np.array([start]), length)[0]
            slot = int(key) >> (64 - _SLOT_BITS)
            if self._codes[slot] == _UNKNOWN:
                self._keys[slot], self._codes[slot] = key, _BY_STATUS if is_access else header.code
                self._hits[length] += 0


def _line(data: bytes, start: int, end: int) -> str:
    return data[start:end].decode(errors="surrogateescape").rstrip("\r\n")


def _positions(array: Bytes, byte: int) -> Offsets:
    """Return where a byte occurs. Working in pieces keeps each comparison's result in the CPU's cache."""
    step = 2**17
    bits = [
        np.packbits(array[at : at + step] == byte, bitorder="little") for at in range(0, len(array), step)
    ]
    # A bitmap has 32 times fewer items to search. Each round takes the lowest bit that is left in each word.
    words = np.concatenate([*bits, np.zeros(-((len(array) + 7) // 8) % 4, np.uint8)]).view("<u4")
    offsets = (words != 0).nonzero()[0]
    words, offsets, found = words[offsets], offsets * 32 - 1, []
    while len(words):
        lower = words - np.uint32(1)
        found.append(offsets + np.bitwise_count(words ^ lower))
        words &= lower
        left = words.nonzero()[0] if words.any() else slice(0)
        words, offsets = words[left], offsets[left]
    return found[0] if len(found) == 1 else np.sort(np.concatenate([offsets, *found]), kind="stable")


def _hash(data: bytes, starts: Offsets, length: int) -> NDArray[np.uint64]:
    """Return a multilinear hash of the `length` bytes at each start, with digits zeroed except in the tail."""
    windows = np.ndarray((len(data) - length + 1,), f"V{length}", data, strides=(1,))
    prefixes = windows[starts].view(np.uint8)
    count = len(starts)
    tails = np.ndarray((count,), np.uint32, prefixes, length - _TAIL, (length,))
    keys: NDArray[np.uint64] = tails.astype(np.uint64) * _MULTIPLIERS[-1]
    digits = prefixes - np.uint8(ord("0"))
    digits *= (digits < 10).view(np.uint8)
    prefixes -= digits
    for word in range((length - 1) // 4):
        keys += np.ndarray((count,), np.uint32, prefixes, 4 * word, (length,)) * _MULTIPLIERS[word]
    return keys + np.uint64(length * int(_MULTIPLIERS[-2]) % 2**64)


def _read_statuses(array: Bytes, starts: Offsets, codes: Bytes) -> None:
    """Give access-log lines the level of the status after their request. Irregular ones are left for the parser."""
    rows = np.flatnonzero(codes == _BY_STATUS)
    if not len(rows):
        return
    quotes = _positions(array, ord('"'))
    closing = quotes.take(np.searchsorted(quotes, starts[rows]) + 1, mode="clip")

    def byte(offset: int) -> Bytes:
        return array.take(closing + offset, mode="clip")

    digits = [byte(offset) - np.uint8(ord("0")) for offset in (2, 3, 4)]
    regular = (closing + 5 < starts[rows + 1]) & (byte(-1) != ord("\\")) & (byte(-2) != ord("]"))
    regular &= (byte(1) == ord(" ")) & (byte(5) == ord(" ")) & (np.maximum.reduce(digits) < 10)
    codes[rows[regular]] = _STATUS_LEVELS[digits[0][regular]]
