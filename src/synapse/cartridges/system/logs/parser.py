"""Parse the header of a log line: its format, timestamp and level.

There is no list of layouts. The parser walks from the left over what headers are made of (timestamps, brackets,
numbers, names), and stops at a level or at the first word of the message. So a word in the message is no level.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from synapse.cartridges.system.logs import http_requests, levels, structured
from synapse.cartridges.system.logs.timestamps import TIMESTAMP, Timestamp

#: Codes for lines that start no entry. A line that starts one has its level as its code.
CONTINUATION, UNPARSED, BLANK = range(len(levels.NAMES), len(levels.NAMES) + 3)

_MAX_TOKENS = 14
_MAX_NAMES = 5
#: How far the walk may have looked past a token, for ` - `.
_LOOKAHEAD = 3
#: How far a timestamp or the header of Redis may go on.
_MAX_STAMP = 40

_TRACE = re.compile(
    r"Caused by: |Suppressed: |Traceback \(most|During handling of|The above exception|Stack trace:|#\d+ "
    r"|(?:[\w$]+\.)*[\w$]*(?:Error|Exception|Throwable)(?:: |$| \()|goroutine \d+ \[|created by |--- End of"
    r"|[\w./-]+\.[\w.()*]+\(.*\)$|at [\w$.<>]+\(|#011|[}\])][,;]?$",
    re.ASCII,
)
#: The lines that Postgres adds to an entry, each under a header of its own.
_DETAIL = re.compile(r"(?:DETAIL|HINT|CONTEXT|STATEMENT|QUERY):  ")
_CRASH = re.compile(r'Exception in thread "|Unhandled [eE]xception[.:]|fatal error: ')
_PRIORITY = re.compile(r"<(\d{1,3})>(?:1 )?", re.ASCII)
#: glog and klog, Ruby, Android's brief format, and Tornado.
_LETTER = re.compile(
    r"([IWEF])(?=\d{4}(?:\d{4})? \d\d:)|([DIWEFA]), (?=\[\d)|\[([DIWEC]) (?=\d{6} )", re.ASCII
)
_ANDROID = re.compile(r"(?:\d+ +){2,3}([VDIWEFA]) |([VDIWEFA])/(?=[\w.-]+ *[(:])", re.ASCII)
#: A letter straight after the time: etcd, Telegraf, MongoDB before 4.4, and Apple's compact style.
_LETTER_AFTER_TIME = re.compile(r" ([DIWEF])(?: \| |! |  )")
_ANDROID_STUDIO = re.compile(
    r" +\d+-\d+(?:/\S+ ([VDIWEFA])/|  \s*\S+(?: \S+)*  +\S+ +([VDIWEFA])  |[/ ])", re.ASCII
)
#: What BusyBox and OpenWrt write.
_FACILITY = re.compile(r"(?:kern|user|mail|daemon|auth|authpriv|syslog|cron|local\d)\.([a-z]+) ", re.ASCII)
_REDIS = re.compile(r"\d+:[MSCX] (\d\d \w{3} \d{4} [\d:.]{12}) ([-.*#]) ", re.ASCII)
_CRI = re.compile(r"std(?:out|err) [FP](?: |$)")
_DOCKER = re.compile(r'\{"log":"((?:[^"\\]++|\\.)*+)')
_SYSLOG_TAG = re.compile(
    r"(?P<host>[\w.@/:-]+)(?<!:) (?P<program>[^\s:\[]+)(?P<pid>\[\d+\])?(?::(?: |$)|(?<=\]) (?=<))", re.ASCII
)
_HOST_AND_WORD = re.compile(r"([\w.@/:-]+)(?<!:) \S*", re.ASCII)
_STARTS_AS_TIME = re.compile(
    r"(?<![^ (\[|\t])(?:\d|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)\b)",
    re.I,
)
_JAVA_SOURCE = re.compile(r"[\w$.]+(?: [\w$<>]+)?$", re.ASCII)
_GAP = re.compile(r"(?:[ \t|,:;]|-+(?= |$))*", re.ASCII)
_BRACKETS = re.compile(
    r"\[((?:[^\[\]]++|\[[^\[\]]*+\])*+)\]|\(([^()]*+)\)|\{([^{}\"]*+)\}|<(\w++)>", re.ASCII
)
_BRACKETED_LEVEL = re.compile(r" *(?:\w*:)?([A-Za-z]+)\d? *", re.ASCII)
_LEVEL_AFTER_TIME = re.compile(r"[ :]+([A-Z]{3,})\b", re.ASCII)
_WORD = re.compile(r"[^ \t|\[(]+", re.ASCII)
#: A word that may be a level. Monolog puts its channel first, and PHP writes "PHP Fatal error:".
_LEVEL = re.compile(
    r"(?:[\w-]+\.(?=[A-Z]+:)|PHP (?:Parse )?)?([A-Za-z]{3,13})(?: error(?=:))?\d?(?=([ \t|:,\[]|$))",
    re.ASCII,
)
_SEPARATOR = re.compile(r" *\||\t| +[-:]+ ")
#: What follows the name of the service in Docker Compose's output.
_COMPOSE_BAR = re.compile(r" +\| ")
_NAME = re.compile(r".*[\d._/@-].*[^.]|\w*\d|[A-Z]{2,}|.+[a-z][A-Z].*", re.ASCII)
_MAYBE_5XX = re.compile(http_requests.MAYBE_5XX)
_BEFORE_LATE_TIME = re.compile(r"[ \t|,:-]*(?:\[[^\]\d][^\]]*\] *)?\[?", re.ASCII)


@dataclass(slots=True)
class Header:
    """What the start of a line says. `text` is the line, or what a container runtime's JSON wraps."""

    text: str
    code: int = UNPARSED
    format: str = "text"
    time: Timestamp | None = None
    #: Where the message starts, or in an access log the request.
    message_at: int = 0
    #: Where the text starts that follows the header of syslog or of a container runtime.
    payload_at: int = 0
    syslog: re.Match[str] | None = None
    #: Any line that starts with this many of the same characters has the same code, whatever its digits are,
    #: apart from those among the last four. In an access log, they end before the request.
    #: Zero means that no prefix settles it.
    decided_at: int = 0
    #: How far a layout was followed before it proved to be another. A prefix must be at least this long.
    looked_at: int = 0
    #: Whether the level is that of an HTTP status.
    by_status: bool = False

    def fields(self, requests: bool) -> dict[str, str]:
        """Return the line's named values, and with `requests` those of a request that its text records."""
        rest = self.text[self.message_at :]
        if self.format == "access":
            return structured.access_fields(self.text, self.payload_at, self.message_at)
        if self.format == "json":
            return structured.json_fields(rest) or {}
        pairs = structured.logfmt_fields(rest) if "=" in rest else {}
        return pairs | http_requests.text_fields(self.text) if requests else pairs

    def decide(self, code: int, at: int, message_at: int | None = None) -> "Header":
        self.code, self.decided_at = code, at and max(at, self.looked_at)
        self.message_at = self.message_at if message_at is None else message_at
        return self


class LineParser:
    """Parses the lines of one file. `sample` is some of them, which settle what a single line cannot."""

    def __init__(self, sample: Sequence[str] = ()) -> None:
        #: The file has headers, so a line without one belongs to the entry before it.
        self.structured = True
        self.has_times = True
        self._bare_levels = False
        self._is_docker = any(_DOCKER.match(line) and '"stream":"std' in line for line in sample)
        #: Some lines record HTTP requests, in a layout whose status no prefix of the line leads to.
        self.has_requests = any(map(_status, map(self.parse_header, sample)))
        strict = [self.parse(line) for line in sample]
        self._bare_levels = True
        headers = [self.parse(line) for line in sample]
        # "error connecting to db" has a level only in a file where "info" or "debug" stands in that place too.
        bare = [loose.code for loose, each in zip(headers, strict, strict=True) if loose.code != each.code]
        entries = [header for header in headers if header.code < CONTINUATION]
        self._bare_levels = len(bare) * 2 > len(entries) and min(bare) < levels.WARNING
        self.structured = len(entries) * 2 >= sum(header.code == UNPARSED for header in strict) and bool(
            entries
        )
        self.timestamps = [header.time for header in headers if header.time]
        self.has_times = bool(self.timestamps)
        formats = [header.format for header in entries] if self.structured else []
        self.format = max(sorted(set(formats)), key=formats.count, default="unknown")

    def parse(self, line: str) -> Header:
        """Parse one line, given without its line ending.

        A request's status gives a level to a line that has none, and a 5xx status makes any line an error.
        """
        header = self.parse_header(line)
        unlevelled = header.code in (levels.NONE, UNPARSED)
        if self.has_requests and (unlevelled or (header.code < levels.ERROR and _MAYBE_5XX.search(line))):
            status = _status(header)
            if status and (unlevelled or status >= 500):
                header.code, header.by_status = levels.BY_STATUS_CLASS[status // 100], True
        return header

    def parse_header(self, line: str) -> Header:
        """Parse one line by its header alone."""
        header = Header(line)
        if not line.strip(" \t"):
            return header.decide(BLANK, len(line) + 1)
        return self._payload(header, 0)

    def _payload(self, header: Header, at: int) -> Header:
        """Parse from the start of the line, or from the end of the header that syslog or a runtime added."""
        line = header.text
        header.message_at = at
        # Programs indent ordinary messages to syslog too, so there it takes more.
        indent = "    " if header.syslog else "   "
        if line.startswith(("\t", indent), at):
            return header.decide(CONTINUATION, at + len(indent))
        if found := _CRASH.match(line, at):
            return header.decide(levels.ERROR, found.end())
        if line.startswith(("Exception in ", "Unhandled "), at):
            header.looked_at = at + len('Exception in thread "')
        if self.structured and (found := _TRACE.match(line, at)):
            names_level = line.startswith("Error: ", at) and (at or not self.has_times)
            if not names_level and not (header.syslog and found[0].endswith(("Error: ", "Exception: "))):
                return header.decide(CONTINUATION, found.end() + 1)
        if found := _PRIORITY.match(line, at):
            header.format = "syslog"
            header.time = TIMESTAMP.match(line, found.end()) or header.time
            after = header.time.end() if header.time and not at else found.end()
            return header.decide(levels.BY_SYSLOG_SEVERITY[int(found[1]) % 8], found.end(1) + 1, after)
        if found := _LETTER.match(line, at):
            header.time = header.time or TIMESTAMP.match(line, found.end() + bool(found[2]))
            level = levels.BY_LETTER[found[1] or found[2] or found[3]]
            return header.decide(
                level, found.end() + 8 + 4 * line[at + 5 : at + 6].isdigit(), line.find("]", at) + 1
            )
        if found := _REDIS.match(line, at):
            header.time = header.time or TIMESTAMP.match(found[1])
            return header.decide(levels.BY_REDIS_MARK[found[2]], found.end(), found.end())
        self._walk(header, at)
        indented = line.startswith('  File "' if header.syslog else " ", at)
        if header.code in (UNPARSED, levels.NONE) and indented and header.message_at == at:
            header.code = CONTINUATION
        return header

    def _walk(self, header: Header, start: int) -> Header:
        line, at = header.text, start
        timed, names, plain_words = False, 0, 0
        for _ in range(_MAX_TOKENS):
            gap = _GAP.match(line, at)
            after_field = at == start or not names or bool(gap and gap[0].strip(" "))
            at = gap.end() if gap else at
            if line.startswith('{"', at) or line.startswith('{ "', at):
                return self._json(header, at)
            if stamp := TIMESTAMP.match(line, at):
                if header.time is None or header.time["epoch"]:
                    header.time = stamp
                timed, names, plain_words = True, 0, 0
                at = header.message_at = stamp.end()
                if self._wrapped(header, stamp) or _letter_after_time(header, at):
                    return header
            elif found := _BRACKETS.match(line, at):
                inside = found[found.lastindex or 0]
                if level := _bracketed_level(inside):
                    return self._level(header, level, found.end())
                if stamp := TIMESTAMP.match(line, at + 1):
                    header.time, timed, names = header.time or stamp, True, 0
                    header.message_at = found.end()
                    word = _LEVEL_AFTER_TIME.match(line, stamp.end(), found.end())
                    if word and (level := levels.BY_NAME.get(word[1].lower(), 0)):
                        return self._level(header, level, found.end())
                    if line.startswith(' "', found.end()):
                        return _access(header, found.end() + 1)
                at = found.end()
            elif (found := _ANDROID.match(line, at)) and (found[2] or timed) and not names:
                end = found.end() if found[1] else (_WORD.match(line, at) or found).end() + 1
                return header.decide(levels.BY_LETTER[found[1] or found[2]], end, found.end())
            elif (found := _LEVEL.match(line, at)) and (level := self._word_level(found, timed, after_field)):
                # Only a level in capitals is certain without the separator that follows it.
                return self._level(header, level, found.end(), 1 if found[1].isupper() else _LOOKAHEAD)
            elif (found := _FACILITY.match(line, at)) and timed and found[1] in levels.BY_NAME:
                return header.decide(levels.BY_NAME[found[1]], found.end(), found.end())
            elif found := _DETAIL.match(line, at):
                return header.decide(CONTINUATION, found.end())
            elif structured.PAIR.match(line, at):
                return _logfmt(header, at, timed or at == start)
            elif found := _WORD.match(line, at):
                at = found.end()
                if not (start or timed or names) and (bar := _COMPOSE_BAR.match(line, at)):
                    header.payload_at = bar.end()
                    return self._payload(header, bar.end())
                if not _SEPARATOR.match(line, at) and not _NAME.fullmatch(found[0]):
                    plain_words += 1 if found[0].islower() and found[0].isalpha() else 2
                if found[0].lower() in levels.BY_NAME:
                    header.looked_at = max(header.looked_at, at + len(" error:"))
                names += 1
                if names > _MAX_NAMES or plain_words > 1:
                    break
            else:
                at = len(line)
                break
        code = levels.NONE if header.time else UNPARSED
        if not timed and (begun := _STARTS_AS_TIME.search(line, start, at)):
            at = max(at, min(begun.start() + _MAX_STAMP, len(line)))
        return header.decide(code, at + _LOOKAHEAD + 1)

    def _wrapped(self, header: Header, stamp: Timestamp) -> bool:
        """Parse what follows a line's first timestamp if it is the header of syslog, a runtime or Java's logger."""
        line, at = header.text, stamp.end() + 1
        if header.payload_at and header.format != "text":
            return False
        if found := _CRI.match(line, at):
            header.format = "container"
        elif stamp["half"] and stamp["month"] and _JAVA_SOURCE.match(line, at):
            # java.util.logging writes the time on one line, and the level and message on the next.
            header.decide(BLANK, len(line) + 1)
            return True
        elif (found := _SYSLOG_TAG.match(line, at)) and _is_syslog(stamp, found):
            header.format, header.syslog = "syslog", found
        else:
            if (words := _HOST_AND_WORD.match(line, at)) and words[1].lower() not in levels.BY_NAME:
                header.looked_at = words.end() + 2 if _is_classic(stamp) or _is_rfc3339(stamp) else 0
            return False
        header.payload_at = found.end()
        self._payload(header, found.end())
        return True

    def _word_level(self, found: re.Match[str], timed: bool, after_field: bool) -> int:
        word = found[1]
        level = levels.BY_NAME.get(word.lower(), levels.NONE)
        if not level or not (timed or after_field):
            return levels.NONE
        separated = found[2] == ":" or bool(_SEPARATOR.match(found.string, found.end()))
        padded = found.string.startswith("  ", found.end())
        if word.lower() in levels.COMMON_WORDS:
            is_dotnet = word == "fail" and found[2] == ":" and after_field
            return level * (
                is_dotnet or (word.isupper() and separated) or (timed and padded and not word.islower())
            )
        if word.isupper() or (timed and padded):
            return level
        return level * (after_field and (separated or self._bare_levels))

    def _level(self, header: Header, level: int, end: int, lookahead: int = 0) -> Header:
        message_at = end
        if header.time is None and (gap := _BEFORE_LATE_TIME.match(header.text, end)):
            header.time = TIMESTAMP.match(header.text, gap.end())
            message_at = header.time.end() if header.time else end
        return header.decide(level, end + lookahead, message_at)

    def _json(self, header: Header, at: int) -> Header:
        line = header.text
        if self._is_docker and not at and header.format != "container" and (found := _DOCKER.match(line)):
            return self._docker(header, found)
        header.format, header.message_at = "json", at
        if found := structured.JSON_LEVEL.match(line, at):
            return header.decide(levels.level_of(found["name"] or found["number"]), found.end())
        fields = structured.json_fields(line[at:])
        if fields is None:
            return header.decide(levels.NONE if header.time else UNPARSED, len(line) + 1)
        keys = (*structured.LEVEL_KEYS, "level.name", "record.level.name")
        # Serilog leaves the level out where it is Information.
        value = next((fields[key] for key in keys if key in fields), "info" if "@t" in fields else "")
        return header.decide(levels.level_of(value), 0 if value.isdigit() else len(line) + 1)

    def _docker(self, header: Header, found: re.Match[str]) -> Header:
        """Parse the line that Docker's json-file driver has wrapped, even if a full disk has cut it short."""
        outer, start = header.text, found.start(1)
        text = (structured.json_fields(f'{found[0]}"}}') or {"log": found[1]})["log"].rstrip("\r\n")
        header.text, header.format = text, "container"
        if (at := outer.find('"time":"', found.end())) >= 0:
            header.time = TIMESTAMP.match(outer, at + len('"time":"'))
        self._payload(header, 0)
        header.code = levels.NONE if header.code == UNPARSED else header.code
        same = header.format != "access" and outer.startswith(text[: header.decided_at], start)
        header.decided_at = start + header.decided_at if same and 0 < header.decided_at <= len(text) else 0
        return header


def _status(header: Header) -> int | None:
    if header.format == "access" or header.code in (CONTINUATION, BLANK):
        return None
    return http_requests.status_of(header.fields(requests=True))


def _letter_after_time(header: Header, at: int) -> bool:
    """Read a level that is one letter, and return whether there was one."""
    found = _LETTER_AFTER_TIME.match(header.text, at) or _ANDROID_STUDIO.match(header.text, at)
    if found and found.lastindex:
        header.decide(levels.BY_LETTER[found[found.lastindex]], found.end(), found.end())
    elif found:
        header.looked_at = len(header.text) + 1
    return bool(found and found.lastindex)


def _is_syslog(stamp: Timestamp, tag: re.Match[str]) -> bool:
    if (
        tag["host"].lower() in levels.BY_NAME.keys() - levels.COMMON_WORDS
        or tag["program"].lower() in levels.BY_NAME
    ):
        return False
    return _is_classic(stamp) or (_is_rfc3339(stamp) and bool(tag["pid"] or tag["host"].islower()))


def _is_classic(stamp: Timestamp) -> bool:
    return bool(stamp["month"] and stamp["month"].isalpha() and not stamp["year"])


def _is_rfc3339(stamp: Timestamp) -> bool:
    return bool("T" in stamp[0][:11] and stamp["zone"])


def _bracketed_level(inside: str) -> int:
    found = _BRACKETED_LEVEL.fullmatch(inside)
    if not found:
        return levels.NONE
    word = found[1]
    if len(word) == 1:
        return levels.BY_LETTER.get(word, levels.NONE) * (inside == word and word in "DIWEF")
    is_name = word.islower() and word in levels.COMMON_WORDS - {
        "alert"
    }  # A thread or tenant, such as [default].
    return levels.NONE if is_name else levels.BY_NAME.get(word.lower(), levels.NONE)


def _access(header: Header, at: int) -> Header:
    found = structured.ACCESS_REQUEST.match(header.text, at)
    if found is None:
        return header.decide(levels.NONE, 0, at)
    header.format, header.by_status = "access", True
    return header.decide(levels.BY_STATUS_CLASS[int(found["status"][0])], at + 1, at)


def _logfmt(header: Header, at: int, is_header: bool) -> Header:
    """Find the level among `key=value` pairs. It is not looked for past text that is no pair."""
    line, end, pairs = header.text, at, 0
    while is_header and (pair := structured.PAIR.match(line, end)):
        key, value = pair[1].lower(), structured.unquote(pair[2])
        if header.time is None and key in structured.ALIASES["time"]:
            header.time = TIMESTAMP.match(value)
        # Heroku's router calls its level `at`.
        if key in structured.LEVEL_KEYS or (key == "at" and value in ("info", "warning", "error")):
            header.format = "logfmt"
            return header.decide(levels.level_of(value), pair.end() + 1, at)
        end, pairs = len(line) - len(line[pair.end() :].lstrip(" \t")), pairs + 1
    if pairs > 1 and end == len(line):
        header.format = "logfmt"
        return header.decide(levels.NONE, len(line) + 1, at)
    if pairs and header.time and (found := _LEVEL.match(line, end)) and found[1].isupper():
        return header.decide(levels.BY_NAME.get(found[1].lower(), levels.NONE), found.end() + 1, found.end())
    return header.decide(levels.NONE if header.time else UNPARSED, len(line) + 1)
