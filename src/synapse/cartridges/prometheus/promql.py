"""Parse and format PromQL durations, variables and series names."""

import json
import re
from collections.abc import Mapping

from synapse.errors import BadArguments

MAX_QUERY_CHARS = 8000
MAX_DURATION_DAYS = 3650

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31536000}
_UNIT = r"s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?|y"
_PART = rf"(\d{{1,9}}(?:\.\d{{1,9}})?) ?({_UNIT}) ?"
#: A quoted string with any regex operator before it, or a variable outside one.
_PLACE = r"""([=!]~\s*)?(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')|\$\{?([A-Za-z_]\w*)\}?"""


def seconds(duration: str) -> float:
    """Convert a duration such as `90s`, `1h30m` or `2 days` to seconds."""
    text = duration.strip().lower()
    if re.fullmatch(f"(?:{_PART})+", text):
        total = sum(float(count) * _SECONDS[unit[0]] for count, unit in re.findall(_PART, text))
        if 0 < total <= MAX_DURATION_DAYS * 86400:
            return total
    raise BadArguments(f"{duration!r} is not a duration such as 30m, 2h or 7d, of at most ten years.")


def fill(query: str, variables: Mapping[str, str]) -> str:
    """Replace each `$name`. In quotes a value is escaped; outside them it must be a name or a number."""
    if not query.strip() or len(query) > MAX_QUERY_CHARS:
        raise BadArguments(f"A query must have between 1 and {MAX_QUERY_CHARS:,} characters.")

    def bare(name: str) -> str:
        if name not in variables:
            raise BadArguments(f"The query uses ${name}, which is not in `variables`.")
        if not re.fullmatch(r"[\w:.]+", variables[name], re.ASCII):
            raise BadArguments(
                f"${name} is not a plain name or number, so it must be in quotes in the query."
            )
        return variables[name]

    def place(found: re.Match[str]) -> str:
        if found[4]:
            # The brace that closes a selector is not the variable's.
            return bare(found[4]) + "}" * (found[0].endswith("}") and not found[0].startswith("${"))

        def text(variable: re.Match[str]) -> str:
            name = variable[1] or variable[2]
            if name not in variables:  # label_replace has a $name of its own.
                return variable[0]
            value = (
                re.sub(r"[\\.+*?()|[\]{}^$]", r"\\\g<0>", variables[name]) if found[1] else variables[name]
            )
            return json.dumps(value, ensure_ascii=False)[1:-1].replace("'", r"\x27").replace(r"\"", r"\x22")

        return re.sub(r"\$(?:\{(\w+)\}|(\w+))", text, found[0])

    return re.sub(_PLACE, place, query, flags=re.DOTALL)


def escaped(label: str) -> str:
    """Escape a label name for a URL. A name such as `service.name` takes its `U__` form."""
    if re.fullmatch(r"\w+", label, re.ASCII):
        return label
    return "U__" + re.sub(r"[^A-Za-z0-9:]", lambda c: "__" if c[0] == "_" else f"_{ord(c[0]):x}_", label)


def series_name(labels: Mapping[str, str]) -> str:
    """Format a series as `up{job="node"}`."""
    pairs = ",".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in labels.items() if k != "__name__")
    name = labels.get("__name__", "")
    return f"{name}{{{pairs}}}" if pairs or not name else name
