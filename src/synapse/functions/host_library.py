"""Pure functions of the standard library that CPython computes for the sandbox, on plain data.

They run on the event loop, so each takes time in proportion to its input, and the input is limited.
"""

from __future__ import annotations

import datetime
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any

MAX_INPUT_CHARS = 200_000
_MAX_INDENT_CHARS = 100

_URL_FUNCTIONS = "quote quote_plus unquote unquote_plus urlencode urljoin urlunparse parse_qs parse_qsl"
FUNCTIONS = {
    *(f"urllib.parse.{name}" for name in _URL_FUNCTIONS.split()),
    *("textwrap.wrap", "textwrap.fill", "textwrap.shorten", "textwrap.dedent"),
    *("shlex.quote", "shlex.split", "shlex.join", "html.escape", "html.unescape"),
    *("calendar.isleap", "calendar.monthrange", "calendar.weekday", "calendar.timegm"),
    *("builtins.str.maketrans", "zlib.crc32", "datetime.date.fromisocalendar"),
}
CONSTANTS = {
    *(f"string.ascii_{name}" for name in ("letters", "lowercase", "uppercase")),
    *(f"string.{name}" for name in ("digits", "hexdigits", "punctuation", "whitespace", "printable")),
    *(f"calendar.{name}" for name in ("day_name", "day_abbr", "month_name", "month_abbr")),
}


def constant(dotted: str) -> str:
    """Return one of `CONSTANTS` as a literal."""
    value = pkgutil.resolve_name(dotted)
    return repr(value if isinstance(value, str) else list(value))


def call(dotted: str, positional: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Call a listed function. Its exceptions are the sandboxed code's to catch."""
    function = pkgutil.resolve_name(dotted) if dotted in FUNCTIONS else _FOR_SHIMS[dotted]
    if function is not _decode and _size([positional, keywords]) > MAX_INPUT_CHARS:
        raise NotImplementedError(f"{dotted} takes at most {MAX_INPUT_CHARS:,} characters")
    # These are repeated for each line or item, so long ones could fill the host's memory.
    repeated = [value for name, value in keywords.items() if name.endswith("indent")]
    if dotted.endswith("urlencode") and (len(positional) > 1 or keywords.get("doseq")):
        repeated += dict(positional[0])
    if any(len(str(value)) > _MAX_INDENT_CHARS for value in repeated):
        raise NotImplementedError(f"{dotted} repeats at most {_MAX_INDENT_CHARS} characters on each item")
    value = function(*positional, **keywords)
    return tuple(map(int, value)) if dotted == "calendar.monthrange" else value


def _size(value: Any) -> int:
    size, pending = 0, [value]
    while pending and size <= MAX_INPUT_CHARS:
        item = pending.pop()
        size += 1 + (len(item) if isinstance(item, str | bytes) else 0)
        if isinstance(item, Mapping):
            pending += item.items()
        elif isinstance(item, list | tuple | set | frozenset):
            pending += item
    return size


def _decode(data: bytes, encoding: str, errors: str) -> str:
    if encoding.lower() in ("punycode", "idna"):  # These take quadratic time.
        raise LookupError(f"unknown encoding: {encoding}")
    return data.decode(encoding, errors)


def _zone_offset(key: str, timestamp: float) -> tuple[datetime.timedelta | None, str | None]:
    import zoneinfo

    moment = datetime.datetime.fromtimestamp(timestamp, zoneinfo.ZoneInfo(key))
    return moment.utcoffset(), moment.tzname()


def _url_fields(function: str, url: str, **options: Any) -> tuple[tuple[str, ...], str, dict[str, Any]]:
    from urllib.parse import urlparse, urlsplit

    parts: Any = urlparse(url, **options) if function == "urlparse" else urlsplit(url, **options)
    fields = {name: getattr(parts, name) for name in (*parts._fields, "hostname", "username", "password")}
    try:
        fields["port"] = parts.port
    except ValueError:
        fields["port"] = None
    return tuple(parts), parts.geturl(), fields


def _address_fields(function: str, *given: Any) -> dict[str, Any]:
    import ipaddress as ip

    makers = (ip.ip_address, ip.IPv4Address, ip.IPv6Address, ip.ip_network, ip.IPv4Network, ip.IPv6Network)
    named: dict[str, Callable[..., Any]] = {maker.__name__: maker for maker in makers}
    made = named[function](*given)
    flags = [name for name in dir(made) if name.startswith("is_")]
    fields = {name: getattr(made, name) for name in ("version", "compressed", "exploded", *flags)}
    if not hasattr(made, "prefixlen"):
        return {**fields, "reverse_pointer": made.reverse_pointer, "_order": (made.version, int(made))}
    return {
        **fields,
        **{name: str(getattr(made, name)) for name in ("network_address", "broadcast_address", "netmask")},
        "prefixlen": made.prefixlen,
        "num_addresses": made.num_addresses,
        "_order": (made.version, int(made.network_address), made.prefixlen),
    }


def _ini_sections(texts: list[str], **options: Any) -> dict[str, dict[str, str]]:
    import configparser

    parser = configparser.RawConfigParser(**options)
    try:
        for text in texts:
            parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(str(error)) from None
    if len(parser) * len(parser.defaults()) > MAX_INPUT_CHARS:
        raise NotImplementedError(f"configparser takes at most {MAX_INPUT_CHARS:,} options")
    return {name: dict(section) for name, section in parser.items()}


_FOR_SHIMS: dict[str, Callable[..., Any]] = {
    "codecs._decode": _decode,
    "configparser._sections": _ini_sections,
    "datetime.datetime.fromisoformat": datetime.datetime.fromisoformat,
    "ipaddress._fields": _address_fields,
    "urllib.parse._fields": _url_fields,
    "zoneinfo._offset": _zone_offset,
}
