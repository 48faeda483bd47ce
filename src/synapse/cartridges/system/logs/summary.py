"""The `summarize_log` tool: choose the files, scan them, and report the totals with what they leave out."""

import heapq
import math
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from synapse.cartridges.system.formatting import check_count, moment
from synapse.cartridges.system.logs import files, levels
from synapse.cartridges.system.logs.matching import LogPattern, shown
from synapse.cartridges.system.logs.reader import LogFile
from synapse.core import Context
from synapse.core.durations import parse_moment
from synapse.errors import BadArguments, Unavailable
from synapse.policy.scope import Scope
from synapse.policy.secrets import Secrets

if TYPE_CHECKING:
    from synapse.cartridges.system.logs.scan import LogQuery, Scan

MAX_LISTED = 1000
_MAX_EXAMPLE_CHARS = 400
_MAX_FILES_NAMED = 20
_TIME_GROUPS = ("minute", "hour", "day")


class Statistics(TypedDict):
    count: int
    sum: float
    mean: float
    min: float
    max: float
    p50: float
    p90: float
    p95: float
    p99: float


class LogGroup(TypedDict):
    value: str
    count: int
    example: str
    stats: dict[str, float] | None


class LogSummary(TypedDict):
    host: str
    path: str
    count: int
    levels: dict[str, int]
    first: str
    last: str
    latest: list[str]
    groups: list[LogGroup]
    distinct: int | None
    stats: Statistics | None
    format: str
    files: list[str]
    lines: int
    entries: int
    earlier: int
    without_level: int
    unparsed: int
    skipped: list[str]
    notes: list[str]
    complete: bool
    truncated: bool


def summarize_log(
    context: Context,
    path: str = "",
    pattern: str = "",
    level: Literal["", "debug", "info", "notice", "warning", "error", "critical", "none"] = "",
    since: str = "",
    until: str = "",
    group_by: str = "",
    measure: str = "",
    new_since: str = "",
    rotated: bool = False,
    limit: int = 10,
) -> LogSummary:
    """The exact `count` of a log's entries (lines with their stack traces), of any size, and the `latest` of them.

    Filter by a regular expression, by a level or worse (an access log's 5xx are errors), and by time ("15m",
    "today", ISO). `group_by` gives the top `groups` of a field: "template" (similar messages), level, minute, hour,
    status, path, ip, program, a JSON or key=value key, or a group of `pattern` by name or number. `measure` gives
    `stats` of a numeric one. `new_since` keeps only the groups that first appear after that time.
    """
    from synapse.cartridges.system.logs.scan import MAX_SCAN_SECONDS, LogQuery, Scan

    check_count("limit", limit, MAX_LISTED)
    query = LogQuery(
        level=level,
        pattern=LogPattern(pattern) if pattern else None,
        since=parse_moment(since) if since else -math.inf,
        until=parse_moment(until) if until else math.inf,
        new_since=parse_moment(new_since) if new_since else -math.inf,
        group_by=group_by or ("template" if new_since else ""),
        measure=measure,
        limit=limit,
    )
    _check(query)
    target = files.locate(context.scope, path) if path else None
    paths, skipped = _choose(context.scope, target, query, rotated)
    notes = [f"Rotated copies were not read: {files.listing(skipped)}."] if skipped else []
    scan, complete = Scan(query), True
    for index, each in enumerate(paths):
        log = LogFile(each)
        try:
            scan.read(log)
        except TimeoutError:
            notes.append(
                f"Stopped after {MAX_SCAN_SECONDS} s, in {each}. The figures cover only what was read."
            )
            skipped, complete = skipped + paths[index + 1 :], False
            break
        except (BadArguments, Unavailable) as error:
            if each == target or str(each) not in str(error):
                raise
            skipped.append(each)
            log.note(str(error))
            complete &= not isinstance(error, Unavailable)
        notes += log.notes
        complete &= not log.damaged
    _refuse_guesses(scan, files.describe(context.scope, target))
    return _report(context, scan, target, skipped, notes + _caveats(scan), complete)


def _check(query: "LogQuery") -> None:
    if query.since >= query.until:
        raise BadArguments("`since` must be earlier than `until`.")
    for name in (query.group_by, query.measure):
        if name.isdecimal() and (not query.pattern or int(name[:9]) > query.pattern.compiled.groups):
            raise BadArguments(f"`pattern` has no group {name}.")


def _choose(
    scope: Scope, target: Path | None, query: "LogQuery", rotated: bool
) -> tuple[list[Path], list[Path]]:
    """Return the files to read, oldest first, and the rotated copies that are left out."""
    if target and target.is_file():
        current, copies = [target], files.rotated_copies(scope, target)
    else:
        found = files.logs_under(scope, target)
        current = [file for file in found if not files.is_rotated(file)]
        copies = [file for file in found if files.is_rotated(file)]
    if rotated:
        needed = copies
    elif math.isfinite(query.new_since) and not math.isfinite(query.since):
        # To tell what is new, the copy from just before the window is needed too.
        needed = copies[: sum(files.modified(copy) >= query.new_since for copy in copies) + 1]
    elif query.is_timed:
        # A copy that was last written before the range starts holds nothing of it.
        return [*current, *(copy for copy in copies if files.modified(copy) >= query.since)][::-1], []
    else:
        needed = []
    return [*current, *needed][::-1], copies[len(needed) :]


def _refuse_guesses(scan: "Scan", place: str) -> None:
    """Raise where a zero would only mean that the log lacks what the query needs."""
    query, aggregate, count = scan.query, scan.aggregate, sum(scan.matched)
    timed = any(log.parser.has_times or log.parser.format in ("json", "logfmt") for log in scan.logs)
    if query.is_timed and any(scan.entries) and (not timed or scan.untimed == sum(scan.entries)):
        raise BadArguments(
            f"No dates could be read in {place}, so it cannot be filtered by time. {_ambiguity(scan)}".strip()
        )
    if query.level not in ("", "none") and 0 < sum(scan.entries) == scan.entries[levels.NONE]:
        raise BadArguments(
            f"No entry of {place} has a level field. Search it for a word or a pattern instead."
        )
    for name, lacking in ((query.group_by, aggregate.ungrouped), (query.measure, aggregate.unmeasured)):
        if name and count and lacking >= count + scan.earlier * (name == query.group_by):
            fields = ", ".join(["template", "level", *sorted(aggregate.fields_seen)[:40]])
            what = "a number in" if name == query.measure else "a value for"
            raise BadArguments(
                f"No matching entry of {place} has {what} {name!r}. Its fields: {fields}. "
                "For anything else, name a group in `pattern`."
            )


def _ambiguity(scan: "Scan") -> str:
    ambiguous = any(log.times.ambiguous for log in scan.logs)
    return "Dates such as 01/02/2026 could have the day or the month first." * ambiguous


def _caveats(scan: "Scan") -> list[str]:
    query, aggregate = scan.query, scan.aggregate
    unlevelled = scan.entries[levels.NONE] if query.level not in ("", "none") else 0
    unparsed = sum(log.unparsed for log in scan.logs if log.parser.structured)
    only_warnings = query.level == "error" and not any(scan.matched) and scan.entries[levels.WARNING]
    caveats = {
        "The log is empty.": scan.logs and not any(log.lines for log in scan.logs),
        "It has warnings, which are not counted.": (
            only_warnings
            and not any(log.parser.has_requests or log.parser.format == "access" for log in scan.logs)
        ),
        "Requests with a 5xx status count as errors.": (
            query.level not in ("", "none") and any(log.parser.has_requests for log in scan.logs)
        ),
        f"Entries with no level field, which `level` cannot match: {unlevelled:,}.": unlevelled,
        f"Lines with no header, each counted as part of the entry above it: {unparsed:,}.": unparsed,
        f"Entries left out because they have no date: {scan.untimed:,}. {_ambiguity(scan)}".strip(): scan.untimed,
        f"Entries with no {query.group_by}, which are in no group: {aggregate.ungrouped:,}.": aggregate.ungrouped,
        f"Entries with no number for {query.measure}: {aggregate.unmeasured:,}.": aggregate.unmeasured,
        f"There were too many groups to keep. Entries in none of them: {aggregate.overflow:,}.": aggregate.overflow,
        f"{query.measure} is given in milliseconds.": aggregate.unit,
        "Percentiles are rounded to three significant digits.": aggregate.rounded,
        "Nothing that matches is older than `new_since`, so every group counts as new.": (
            math.isfinite(query.new_since) and not scan.earlier and any(scan.matched)
        ),
    }
    return [text for text, applies in caveats.items() if applies]


def _report(
    context: Context, scan: "Scan", target: Path | None, skipped: list[Path], notes: list[str], complete: bool
) -> LogSummary:
    query, secrets, count = scan.query, context.gate.secrets, sum(scan.matched)
    groups, distinct = _groups(scan, secrets) if query.group_by else ([], None)
    named = target is not None and target.is_file()
    latest = [text if named else f"{path}: {text}" for path, text in scan.latest]
    lists_entries = not (query.group_by or query.measure)
    distribution = scan.aggregate.distribution
    complete &= not scan.aggregate.overflow
    return LogSummary(
        host=context.scope.workspace.host,
        path=files.describe(context.scope, target),
        count=count,
        levels={name: n for name, n in zip(levels.NAMES, scan.matched, strict=True) if n},
        first="" if scan.first is None else moment(scan.first),
        last="" if scan.last is None else moment(scan.last),
        latest=shown(latest, secrets, query.pattern) if lists_entries else [],
        groups=groups,
        distinct=distinct,
        stats=Statistics(**distribution.statistics()) if distribution else None,  # type: ignore[typeddict-item]
        format=", ".join(sorted({log.parser.format for log in scan.logs})),
        files=_named([log.file.path for log in scan.logs]),
        lines=sum(log.lines for log in scan.logs),
        entries=sum(scan.entries),
        earlier=scan.earlier,
        without_level=scan.entries[levels.NONE],
        unparsed=sum(log.unparsed for log in scan.logs),
        skipped=_named(skipped),
        notes=notes,
        complete=complete,
        truncated=not complete or (count if lists_entries else distinct or 0) > query.limit,
    )


def _named(paths: list[Path]) -> list[str]:
    more = len(paths) - _MAX_FILES_NAMED
    return [*map(str, paths[-_MAX_FILES_NAMED:]), *[f"and {more:,} more"] * (more > 0)]


def _groups(scan: "Scan", secrets: Secrets) -> tuple[list[LogGroup], int]:
    """Return the largest groups, or for a period the latest in order, and how many there are."""
    query = scan.query
    found = [
        (str(key), each) for key, each in scan.aggregate.buckets.items() if each.count and not each.known
    ]
    if query.group_by in _TIME_GROUPS:
        top = sorted(found, key=lambda item: item[0])[-query.limit :]
    else:
        top = heapq.nsmallest(query.limit, found, key=lambda item: (-item[1].count, item[0]))
    examples = secrets.mask([bucket.example for _, bucket in top])
    groups = []
    for (value, bucket), example in zip(top, examples, strict=True):
        groups.append(
            LogGroup(
                value=shown([_without_secrets(value, bucket.example, example)], secrets)[0],
                count=bucket.count,
                example=example if len(example) <= _MAX_EXAMPLE_CHARS else f"{example[:_MAX_EXAMPLE_CHARS]}…",
                stats=bucket.distribution.statistics() if bucket.distribution else None,
            )
        )
    return groups, len(found)


def _without_secrets(value: str, entry: str, masked_entry: str) -> str:
    """Mask the words of a group's value that only their place in the entry shows to be secret."""
    if entry == masked_entry:
        return value
    return " ".join("[secret]" if w in entry and w not in masked_entry else w for w in value.split(" "))
