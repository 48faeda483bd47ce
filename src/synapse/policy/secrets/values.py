"""Decide whether a name and a value are those of a secret."""

from __future__ import annotations

import functools
import re

MASK = "[secret]"

#: The start and end of a secret in a text.
Span = tuple[int, int]

_SECRET_VARIABLE = re.compile(
    r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|PASSPHRASE|CREDENTIALS?|DSN)(_|$)"
    r"|WEBHOOK_URL|^PGPASSWORD$|^MYSQL_PWD$|^REDISCLI_AUTH$",
    re.IGNORECASE,
)
URL_PASSWORD = r"://[^/\s:@\"']{0,200}:(?P<value>[^/\s\"']{1,500})@(?=[\w\[/])"

#: Every secret's name has one of these near its end.
NAME_KEYWORDS = ("pass", "pw", "psk", "secret", "token", "key", "auth", "credential", "salt")
#: An ending that only tells copies of a setting apart, as in `DB_PASSWORD_PROD` and `API_KEY_2`.
_VARIANT = r"(_(prod|production|dev|staging|stage|live|ro|rw|b64|base64|v?\d{1,2}))+$"
_PASSWORD_NAME = (
    r".*(password|passwd|passphrase)|(.*_)?(requirepass|masterauth|bindpw|rootpw|psk|storepass|keypass)"
    r"|.+_(pass|pwd|pw)|pass"
)
_KEY_NAME = (
    r".*(secret|token|api_?key|(secret|access|private|signing|encryption|master|license|auth|app|client|account"
    r"|subscription|preshared)_?key(_base|_data)?)"
)
#: A name such as `STRIPE_KEY`, whose value is a secret if it looks random.
_OTHER_KEY_NAME = (
    r"(?!.*(pub|cache|primary|foreign|sort|partition|row|object|s3|idempotency|host|gpg|rating|group|dedup|site))"
    r"(.+_key|(.*_)?(auth|credentials?|salt))"
)
#: How much of a long value is looked at to decide whether it is a secret.
JUDGED_CHARS = 200
#: Cursors and parsers' tokens, which a model has to read and pass on.
_NOT_A_KEY_NAME = (
    r"(.*_)?(page|next|continuation|pagination|sync|cursor|resume|cancel|cancellation|idempotency|client_request"
    r"|eos|bos|pad|unk|sep|cls|mask|start|end|last|first|prev|per|existing|pull|tls)_?(token|secret)"
)
_PLACEHOLDER = (
    r"(?i:\[secret.*|\$[{(].*|\{.*\}|\{[{%].*|<.*>|%[(sdrv].*|%\w+%|(.)\1*|.*(\.\.\.|…|\*\*\*|xxxx).*|\\[nrt1-9].*"
    r"|your[-_ ].*|\W*(redacted|hidden|masked|filtered)\W*|true|false|null|none|nil|undefined|yes|no|on|off"
    r"|required|optional|str|string|bytes|bool|boolean|int|any|text|value|empty|unset|missing|invalid|incorrect"
    r"|expired|failed|denied|password|passwd|secret|token|pass|pw)|\$[A-Za-z_]+|\$[A-Z_0-9]+"
)

compiled = functools.cache(re.compile)


def is_secret(name: str, value: str) -> bool:
    """Return whether a variable holds a secret, by its name or by a password in its URL."""
    return bool(_SECRET_VARIABLE.search(name) or ("@" in value and compiled(URL_PASSWORD).search(value)))


def is_secret_field(name: str, value: str) -> bool:
    """Return whether a field of structured data, such as `{"apiKey": "…"}`, holds a secret."""
    kind, value = kind_of(name), value[:JUDGED_CHARS]
    if (
        not kind
        or is_placeholder(value)
        or compiled(r"(~|\.{0,2})/[a-z.][\w.-]*(/[\w.-]+)+|\w+://.*").fullmatch(value)
    ):
        return False
    if kind == "other key":
        return bool(compiled(r"(?=.*[A-Za-z0-9]{16})(?=.*\d)(?=.*[A-Za-z])[\w+/=-]+").fullmatch(value))
    has_digit = any(map(str.isdigit, value))
    # The name of a variable, or a label such as "Enter your password".
    if not has_digit and compiled(
        r"[A-Z]+(_[A-Z]+)+|(?i:.* .*(pass|secret|token).*|(pass|token)\w* .*)"
    ).fullmatch(value):
        return False
    return (
        len(value) >= 3
        if kind == "password"
        else (len(value) >= (6 if has_digit else 10) and " " not in value)
    )


def is_placeholder(value: str) -> bool:
    """Return whether a value only stands for a secret, as `${TOKEN}`, `<password>` and `***` do."""
    return not value or bool(compiled(_PLACEHOLDER).fullmatch(value))


@functools.lru_cache(maxsize=4096)
def kind_of(name: str) -> str:
    """Classify a name by its last words as "password", "key" or "other key". `password_file` is none."""
    if not any(word in name[-24:].lower() for word in NAME_KEYWORDS):
        return ""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", name[-100:]).lower().strip("_")
    words = compiled(_VARIANT).sub("", words)
    if compiled(_PASSWORD_NAME).fullmatch(words):
        return (
            ""
            if compiled(r"(.*_)?(proxy|fastcgi|uwsgi|grpc|first|second|old)_(pass|pwd)").fullmatch(words)
            else "password"
        )
    if compiled(_KEY_NAME).fullmatch(words):
        return "" if compiled(_NOT_A_KEY_NAME).fullmatch(words) else "key"
    return "other key" if compiled(_OTHER_KEY_NAME).fullmatch(words) else ""
