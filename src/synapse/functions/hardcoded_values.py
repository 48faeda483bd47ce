"""Detects code that holds a date or figure that the model saw, where it should look the value up."""

from __future__ import annotations

import ast
import datetime
import re
from collections.abc import Iterator
from http import HTTPStatus

from synapse.functions.parser import ParsedFunction

_FIGURE = re.compile(r"(?<![\w./:{,-])\d+(?:\.\d+)?(?![\w/}]|[.,:-]\d)")
_DATE = re.compile(r"(?<!\d)20\d\d-\d\d(?:-\d\d)?(?!\d)")
#: An error number to look for, as in "[Errno 98]" and nginx's "failed (98: Address already in use)".
_ERRNO = re.compile(r"(?:errno\W{0,3}|failed \\?\()\d{1,3}\b", re.IGNORECASE)
#: Limits, units, ports and status codes, which code has its own reasons to hold.
_ORDINARY = {
    *range(13),
    *range(0, 101, 5),
    *(2**power for power in range(41)),
    *(digit * 10**power for digit in (1, 2, 3, 4, 5) for power in range(13)),
    *(0.5, 22, 24, 365, 404, 443, 1440, 3600, 8080, 86400, 604800),
}
_HTTP_STATUSES = {status.value for status in HTTPStatus}


def hardcoded_value(definition: ParsedFunction, request: str, seen: str) -> str | None:
    """Return a date or figure in the code that comes from the clock or from `seen`, and not from the request."""
    asked = {float(figure) for figure in re.findall(r"\d+(?:\.\d+)?", request)}
    observed = {float(figure) for figure in _FIGURE.findall(seen.replace("\\n", " "))} - asked - _ORDINARY
    written = re.findall(r"\b\d{3}\b", " ".join(map(str, constants(definition.tree))))
    if len(statuses := set(map(int, written)) & _HTTP_STATUSES) > 1:  # One alone may well be a count.
        observed -= statuses
    today = datetime.date.today()
    recent = [str(today + datetime.timedelta(days)) for days in range(-31, 2)]
    for value in constants(definition.tree):
        if isinstance(value, str):
            for date in _DATE.findall(value):
                if date not in request and (date in seen or any(day.startswith(date) for day in recent)):
                    return str(date)
            figures = [float(figure) for figure in _FIGURE.findall(_ERRNO.sub("", value))]
        else:
            figures = [value]
        for figure in figures:
            if figure in observed or (figure == today.year and figure not in asked):
                return f"{figure:.15g}"
    return None


def constants(node: ast.AST) -> Iterator[str | float]:
    """Yield the literals, except docstrings, format widths and slice bounds."""
    if isinstance(node, ast.Constant):
        if isinstance(node.value, str | int | float) and not isinstance(node.value, bool):
            yield node.value
    elif isinstance(node, ast.FormattedValue):
        yield from constants(node.value)
    elif not isinstance(node, ast.Slice) and not (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    ):
        for child in ast.iter_child_nodes(node):
            yield from constants(child)
