"""Put values into a PromQL or LogQL query without changing its structure."""

import json
import re
from collections.abc import Mapping

from synapse.errors import BadArguments

MAX_QUERY_CHARS = 8000

#: A quoted string with any regex operator before it, or a variable outside one.
_PLACE = r"""([=!]~\s*)?(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')|\$\{?([A-Za-z_]\w*)\}?"""


def fill_variables(query: str, variables: Mapping[str, str]) -> str:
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
