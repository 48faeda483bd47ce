"""Validates arguments for a command line, so that none can be read as an option."""

import re

from synapse.errors import BadArguments

MAX_LINES = 5000


def named(what: str, value: str) -> str:
    """Return the value if it is a single valid name, and raise otherwise."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.:@-]{0,252}", value, re.ASCII):
        raise BadArguments(f"{value!r} is not a valid {what}.")
    return value


def counted(what: str, value: int, most: int = MAX_LINES, least: int = 1) -> int:
    """Return the value if it is within its limits, and raise otherwise."""
    if not least <= value <= most:
        raise BadArguments(f"{what} must be between {least} and {most:,}.")
    return value
