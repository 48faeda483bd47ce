"""Split a log into entries: each line that has a header, with the stack trace or other lines that follow it."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from synapse.cartridges.system.logs import files, levels, structured
from synapse.cartridges.system.logs.matching import LogPattern
from synapse.cartridges.system.logs.parser import BLANK, CONTINUATION, UNPARSED, Header, LineParser
from synapse.cartridges.system.logs.reader import BLOCK_BYTES, MAX_LINE_BYTES, LogFile
from synapse.cartridges.system.logs.timestamps import TIMESTAMP, TimeReader

_SAMPLE_LINES = 200
#: A smaller block is parsed line by line, which takes less time than importing NumPy.
_INDEXED_FROM_BYTES = 2**20
#: How far back to look for the start of a block's last entry, or for the time of an entry that has none.
_MAX_LOOK_BACK = 500
#: Threads, request ids and punctuation, between the level and the words of the message.
_BEFORE_WORDS = re.compile(r"(?:[\s|:,\]-]+|\[(?:[^\[\]]|\[[^\[\]]*\])*+\](?=.*\w)|\d+ +--- )*")


class LogEntry:
    """One entry. Its header, time and fields are parsed when they are first asked for."""

    def __init__(self, block: "Block", row: int, end: int) -> None:
        self._block, self.row = block, row
        code = block.codes[row]
        self.level = code if code < CONTINUATION else levels.NONE
        self.text = block.text(row, end)

    @functools.cached_property
    def header(self) -> Header:
        return self._block.log.parser.parse(self.text.partition("\n")[0])

    @functools.cached_property
    def fields(self) -> dict[str, str]:
        """The line's named values, under keys in lower case."""
        header = self.header
        fields = header.fields(self._block.log.parser.has_requests)
        if tag := header.syslog:
            fields = {"host": tag["host"], "program": tag["program"]} | fields
        return fields

    @functools.cached_property
    def time(self) -> float | None:
        """Unix time. In a file with timestamps, an entry without one has that of the nearest line above it."""
        stamp = self.header.time
        if stamp is None and self.header.format in ("json", "logfmt"):
            stamp = TIMESTAMP.match((structured.lookup(self.fields, "time") or "").strip("[]"))
        elif stamp is None and self._block.log.parser.has_times:
            above = range(self.row - 1, max(self.row - _MAX_LOOK_BACK, 0) - 1, -1)
            stamp = next(filter(None, (self._block.header(row).time for row in above)), None)
        return self._block.log.times.read(stamp) if stamp else None

    @property
    def message(self) -> str:
        """The first line without its header."""
        header = self.header
        if header.by_status:
            return " ".join(structured.lookup(self.fields, name) or "-" for name in ("method", "path"))
        if header.format in ("json", "logfmt") and (said := structured.lookup(self.fields, "message")):
            error = structured.lookup(self.fields, "error")
            return (f"{said}: {error}" if error else said).partition("\n")[0]
        words = _BEFORE_WORDS.match(header.text, header.message_at)
        message = header.text[words.end() if words else header.message_at :]
        if re.fullmatch(
            r"[\w.+`]+\[\d+\]", message
        ):  # .NET's console logger puts the message on the next line.
            message += " " + self.text.partition("\n")[2].partition("\n")[0].strip()
        return f"{header.syslog['program']}: {message}" if header.syslog else message


@dataclass
class Block:
    """Whole entries of a log, with one code for each line: its level, or why it starts no entry."""

    log: "ParsedLog"
    data: bytes
    #: Where each line starts in `data`, and then where the last one ends.
    starts: Sequence[int]
    codes: bytes

    def text(self, row: int, end: int) -> str:
        """Return the lines from `row` up to `end`."""
        text = self.log.file.decode(self.data[self.starts[row] : self.starts[end]]).rstrip()
        return text.replace("\r\n", "\n") if end > row + 1 else text

    def header(self, row: int) -> Header:
        return self.log.parser.parse(self.text(row, row + 1))

    @functools.cached_property
    def _levels(self) -> bytes:
        """The codes, with those of lines that have no header but start an entry changed to `levels.NONE`."""
        codes = self.codes if self.log.parser.structured else self.codes.replace(bytes([UNPARSED]), b"\0")
        first = len(codes) - len(codes.lstrip(bytes([BLANK])))
        if self.log.lines == 0 and codes[first : first + 1] in (bytes([CONTINUATION]), bytes([UNPARSED])):
            return codes[:first] + b"\0" + codes[first + 1 :]
        return codes

    def level_counts(self) -> list[int]:
        """Return the number of entries at each level."""
        return [self._levels.count(level) for level in range(len(levels.NAMES))]

    def entries(self, wanted: range, pattern: LogPattern | None = None) -> Iterator[LogEntry]:
        """Yield the entries at the wanted levels. Some that cannot match `pattern` are left out."""
        spans = _entry_pattern(wanted)
        if pattern is None or not pattern.scans_blocks or wanted.start > levels.INFO:
            yield from (LogEntry(self, *found.span()) for found in spans.finditer(self._levels))
            return
        end = 0
        for row in pattern.matching_rows(self.text(0, len(self.codes))):
            if row >= end:
                while row > end and self._levels[row] >= CONTINUATION:
                    row -= 1
                if found := spans.match(self._levels, row):
                    end = found.end()
                    yield LogEntry(self, row, end)

    def last_entries(self, wanted: range, most: int) -> list[LogEntry]:
        """Return the last entries at the wanted levels, in order."""
        spans, found, row = _entry_pattern(wanted), [], len(self.codes)
        for _ in range(most):
            row = max(self._levels.rfind(level, 0, row) for level in wanted)
            if row < 0 or not (span := spans.match(self._levels, row)):
                break
            found.append(LogEntry(self, row, span.end()))
        return found[::-1]


@functools.cache
def _entry_pattern(wanted: range) -> re.Pattern[bytes]:
    """Compile a pattern over codes for an entry at one of these levels, less any blank lines at its end."""
    follows = f"\\x{BLANK:02x}*+[\\x{CONTINUATION:02x}\\x{UNPARSED:02x}]"
    return re.compile(f"[\\x{wanted.start:02x}-\\x{wanted.stop - 1:02x}](?:{follows})*+".encode())


class ParsedLog:
    """Reads one file as blocks of entries, and counts its lines on the way."""

    def __init__(self, file: LogFile) -> None:
        self.file = file
        self.parser = LineParser()
        self.times = TimeReader(0)
        self.lines = self.unparsed = self.bytes = 0

    def blocks(self) -> Iterator[Block]:
        """Yield the file's blocks in order."""
        index = None
        for data, end in self._pieces():
            if index is None and end >= _INDEXED_FROM_BYTES:
                from synapse.cartridges.system.logs.prefix_index import PrefixIndex

                index = PrefixIndex(self.parser)
            block = Block(self, data, *(index.classify(data, end) if index else self._classify(data[:end])))
            yield block
            self.lines += len(block.codes)
            self.unparsed += block.codes.count(UNPARSED)
            self.bytes += end

    def _classify(self, data: bytes) -> tuple[Sequence[int], bytes]:
        lines = data.split(b"\n")[:-1]
        starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
        return starts, bytes(self.parser.parse(_text(line)).code for line in lines)

    def _pieces(self) -> Iterator[tuple[bytes, int]]:
        """Yield data with the offset up to which it holds whole entries. The rest starts the next piece."""
        rest, sampled = b"", False
        for block in self.file.blocks():
            data = rest + block
            if len(data) < BLOCK_BYTES // 2:
                rest = data
                continue
            if not sampled:
                self._sample(data)
                sampled = True
            if not (end := self._last_entry(data)) and len(data) > MAX_LINE_BYTES:
                self.file.note_long_line()
                data += b"\n"
                end = len(data)
            if end:
                yield data, end
            rest = data[end:]
        if rest:
            if not sampled:
                self._sample(rest)
            rest += b"" if rest.endswith(b"\n") else b"\n"
            yield rest, len(rest)

    def _sample(self, data: bytes) -> None:
        lines = data.split(b"\n")
        # Runs of lines, so that a layout which takes two lines is seen whole.
        runs = range(0, len(lines), max(len(lines) * 4 // _SAMPLE_LINES, 4))
        self.parser = LineParser([_text(line) for at in runs for line in lines[at : at + 4]])
        self.times = TimeReader(files.modified(self.file.path), self.parser.timestamps)

    def _last_entry(self, data: bytes) -> int:
        """Return where the last entry starts, since the next block may go on with it; else the last line."""
        last = end = data.rfind(b"\n") + 1
        for _ in range(_MAX_LOOK_BACK):
            start = data.rfind(b"\n", 0, max(end - 1, 0)) + 1
            if not start:
                break
            header = self.parser.parse(_text(data[start : end - 1]))
            starts_entry = header.code < CONTINUATION or (
                header.code == UNPARSED and not self.parser.structured
            )
            if header.time and header.code == BLANK:
                return start
            if starts_entry and (header.time or header.format != "text" or not self.parser.has_times):
                return start
            end = start
        return last


def _text(line: bytes) -> str:
    return line.decode(errors="replace").rstrip("\r")
