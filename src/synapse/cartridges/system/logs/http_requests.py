"""Find the HTTP request that a line records, in layouts other than the common and combined log formats."""

import re
from collections.abc import Mapping

from synapse.cartridges.system.logs import structured

#: Every line with a 5xx status matches this. It starts with the digit, which makes a search much faster.
MAYBE_5XX = r"5(?<![0-9.]5)[0-9][0-9](?![0-9.])"

_STATUS = r"(?P<status>[1-5]\d\d)"
_URL = r'(?P<url>[^\s"]++)'
_LAYOUTS = (
    # HAProxy
    rf"(?<!\S)(?P<ip>[\da-f.:]+):\d+ \[[^\]]{{,40}}\] \S++ (?P<backend>[^\s/]++)/(?P<server>\S++) (?:-?\d++/){{4}}"
    rf'\+?(?P<duration>\d++) {_STATUS} \+?(?P<bytes>\d++) (?:[^"]*+"(?P<method>[A-Z]++) {_URL})?',
    # Gin
    rf"\[GIN\] [^|]{{,40}}\| *{_STATUS} *\| *(?P<duration>[^\s|]++) *\| *(?P<ip>[^\s|]*+) *\| *"
    rf'(?P<method>[A-Z]++) +"?{_URL}',
    # Uvicorn, and others that quote the request after a header of their own
    rf'(?: (?P<ip>[\da-f.:]+):\d+ -)? "(?P<method>[A-Z]++) {_URL} HTTP/[\d.]++" {_STATUS}(?= |$)',
    # Express
    rf"(?<!\S)(?P<method>[A-Z]{{3,7}}) (?=/){_URL} {_STATUS} (?:\S++ - )?(?P<duration>[\d.]++ ms)",
)
_PATTERNS = [re.compile(layout, re.ASCII) for layout in _LAYOUTS]


def text_fields(line: str) -> dict[str, str]:
    """Return the fields of the request in a line of text, or none if it records no request."""
    for pattern in _PATTERNS:
        if found := pattern.search(line):
            fields = {key: value for key, value in found.groupdict().items() if value}
            return fields | ({"path": fields["url"].partition("?")[0]} if "url" in fields else {})
    return {}


def status_of(fields: Mapping[str, str]) -> int | None:
    """Return the HTTP status among a line's fields. A `status` with no method or path is something else's."""
    status = structured.lookup(fields, "status") or ""
    if not re.fullmatch(_STATUS, status, re.ASCII):
        return None
    is_request = (structured.lookup(fields, "method") or "").isupper() or "backend" in fields
    return int(status) if is_request or (structured.lookup(fields, "path") or "").startswith("/") else None
