"""What the SQL data sources share: checks on a statement, its variables, and the shapes of results."""

import datetime
import decimal
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict

from synapse.errors import BadArguments, Denied
from synapse.policy.secrets import Secrets

MAX_ROWS = 10_000
MAX_QUERY_CHARS = 100_000
MAX_CELL_CHARS = 10_000
MAX_RESULT_CHARS = 4_000_000
MAX_TABLES = 200
MAX_SESSIONS = 50
MAX_STATEMENT_CHARS = 1000

Variables = dict[str, str | int | float | bool | None]
Row = dict[str, Any]

_READS = ("select", "with", "values", "table", "show", "explain", "describe", "desc")
_COMMENT = r"--[^\n]*+|/\*.*?\*/"


class Rows(TypedDict):
    source: str
    columns: list[str]
    rows: list[dict[str, Any]]
    truncated: bool


class TableSummary(TypedDict):
    name: str
    rows: int | None
    bytes: int | None
    columns: list[str]
    indexes: list[str]


class DatabaseSchema(TypedDict):
    source: str
    total: int
    tables: list[TableSummary]
    truncated: bool


class DatabaseSession(TypedDict):
    id: int
    user: str
    application: str
    database: str
    state: str
    seconds: float
    transaction_seconds: float | None
    waiting_for: str
    blocked_by: list[int]
    query: str


class Activity(TypedDict):
    source: str
    connections: int
    max_connections: int
    by_client: dict[str, int]
    by_database: dict[str, int]
    blocked: int
    blockers: list[DatabaseSession]
    sessions: list[DatabaseSession]
    notes: list[str]
    truncated: bool


class SlowQuery(TypedDict):
    query: str
    calls: int
    mean_ms: float
    total_ms: float


class SlowQueries(TypedDict):
    source: str
    queries: list[SlowQuery]


def check_limit(limit: int, most: int = MAX_ROWS) -> None:
    """Refuse a limit that is not between 1 and `most`."""
    if not 1 <= limit <= most:
        raise BadArguments(f"limit must be between 1 and {most:,}.")


def first_keyword(query: str, also: Sequence[str] = ()) -> str:
    """Return a statement's first keyword, or refuse the statement unless it is one that reads."""
    if len(query) > MAX_QUERY_CHARS or "\0" in query:
        raise BadArguments(f"A query can have at most {MAX_QUERY_CHARS:,} characters, and no NUL.")
    # Servers differ on where a comment ends if it nests, or holds a carriage return.
    found = re.match(r"(?:[\s(]|--[^\r\n]*+\r?\n|/\*(?:(?!/\*|\*/).)*+\*/)*+([A-Za-z]+)", query, re.DOTALL)
    if found is None or found[1].lower() not in (*_READS, *also):
        raise refusal("only SELECT, SHOW and EXPLAIN are run")
    return found[1].lower()


def refusal(reason: str) -> Denied:
    """Return the error for a statement that could change something."""
    return Denied(f"This data source is read-only: {reason}.")


def called(query: str, names: Iterable[str]) -> str | None:
    """Return the first of these functions that a query may call. It errs towards finding one."""
    has_comments = re.search(r"--|/\*|#", query)
    for name in names:
        word = rf"(?<![^\W\d]){re.escape(name)}(?![\w$])"
        # Postgres also reads `(value).function` as a call.
        if re.search(word if has_comments else rf'{word}["`]?\s*\(|\.\s*"?{word}', query, re.IGNORECASE):
            return name
    return None


def bind(query: str, variables: Mapping[str, Any], quoted: str, marker: Callable[[str], str]) -> str:
    """Replace each `$name` outside strings and comments with the driver's marker. `quoted` matches strings."""

    def replace(found: re.Match[str]) -> str:
        if not (name := found["name"]):
            if inside := next((each for each in variables if found[0][1:-1] == f"${each}"), None):
                raise BadArguments(f"Write ${inside} without quotes. Its value is passed as a parameter.")
            return found[0]
        if name not in variables:
            raise BadArguments(f"The query uses ${name}, which is not in `variables`.")
        return marker(name)

    return re.sub(rf"{quoted}|{_COMMENT}|(?<![\w$])\$(?P<name>[A-Za-z_]\w*)", replace, query, flags=re.DOTALL)


def collect(
    source: str, names: Sequence[str], rows: Iterable[Sequence[Any]], limit: int, secrets: Secrets
) -> Rows:
    """Read up to `limit` rows as plain data, within the limits on size."""
    seen: Counter[str] = Counter()
    columns = []
    for name in names:  # A join may give two columns one name.
        seen[name] += 1
        columns.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    kept: list[Row] = []
    size, truncated = 0, False
    for row in rows:
        if len(kept) == limit or size > MAX_RESULT_CHARS:
            truncated = True
            break
        kept.append(dict(zip(columns, map(plain, row), strict=True)))
        for column, value in kept[-1].items():
            if len(text := str(value)) > MAX_CELL_CHARS:
                kept[-1][column], truncated = secrets.clip_lines([text], MAX_CELL_CHARS)[0], True
            size += min(len(text), MAX_CELL_CHARS)
    return Rows(source=source, columns=columns, rows=kept, truncated=truncated)


def plain(value: Any) -> Any:
    """Convert a driver's value to JSON data. A decimal that a float cannot hold exactly becomes text."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case decimal.Decimal() if value.is_finite():
            if value == value.to_integral_value():
                return int(value)
            return float(value) if decimal.Decimal(repr(float(value))) == value else str(value)
        case datetime.timedelta():
            return value.total_seconds()
        case datetime.date() | datetime.time():
            return value.isoformat()
        case bytes() | memoryview():
            return f"<{len(value):,} bytes>"
        case list() | tuple():
            return [plain(item) for item in value]
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
    return str(value)


def schema(source: str, tables: list[TableSummary], name: str) -> DatabaseSchema:
    """Report the tables, largest first. Indexes are shown only for a table that was asked for by name."""
    wanted = name.casefold()
    found = [
        t for t in tables if wanted in ("", t["name"].casefold(), t["name"].casefold().partition(".")[2])
    ]
    if name and not found:
        raise BadArguments(
            f"{source} has no table {name!r}. It has: {', '.join(t['name'] for t in tables[:50])}."
        )
    found.sort(key=lambda table: (-(table["bytes"] or 0), table["name"]))
    shown = [table if name else table | {"indexes": []} for table in found[:MAX_TABLES]]
    return DatabaseSchema(source=source, total=len(found), tables=shown, truncated=len(found) > MAX_TABLES)


def activity(
    source: str, sessions: list[DatabaseSession], most: int, notes: list[str], secrets: Secrets
) -> Activity:
    """Summarise sessions: who holds the connections, and which sessions are at the head of a queue for locks."""
    blocking = {blocker for session in sessions for blocker in session["blocked_by"]}
    busy = [each for each in sessions if each["state"] != "idle" or each["id"] in blocking]
    busy.sort(key=lambda each: (each["id"] not in blocking and not each["blocked_by"], -each["seconds"]))
    for session in busy:
        session["query"] = secrets.clip_lines([session["query"]], MAX_STATEMENT_CHARS)[0]
    clients = Counter(each["application"] or each["user"] for each in sessions)
    return Activity(
        source=source,
        connections=len(sessions),
        max_connections=most,
        by_client=dict(clients.most_common()),
        by_database=dict(Counter(each["database"] for each in sessions).most_common()),
        blocked=sum(bool(each["blocked_by"]) for each in sessions),
        blockers=[each for each in busy if each["id"] in blocking and not each["blocked_by"]],
        sessions=busy[:MAX_SESSIONS],
        notes=notes,
        truncated=len(busy) > MAX_SESSIONS,
    )


def slow_queries(source: str, rows: Iterable[Sequence[Any]], secrets: Secrets) -> SlowQueries:
    """Report rows of a statement's text, its calls, and its mean and total milliseconds."""
    queries = [
        SlowQuery(
            query=secrets.clip_lines([text or ""], MAX_STATEMENT_CHARS)[0],
            calls=calls,
            mean_ms=round(float(mean), 3),
            total_ms=round(float(total), 3),
        )
        for text, calls, mean, total in rows
    ]
    return SlowQueries(source=source, queries=queries)
