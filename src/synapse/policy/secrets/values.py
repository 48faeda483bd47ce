"""Find secret values in text by their format, or by the name or option in front of them.

Every rule lists keywords, and its pattern is compiled and run only on lines that hold one. Ordinary text therefore
costs a few substring searches. No match spans a line break, so masking keeps line numbers.
"""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

MASK = "[secret]"

#: The start and end of a secret in a text.
Span = tuple[int, int]

_SECRET_VARIABLE = re.compile(
    r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|PASSPHRASE|CREDENTIALS?|DSN)(_|$)"
    r"|WEBHOOK_URL|^PGPASSWORD$|^MYSQL_PWD$|^REDISCLI_AUTH$",
    re.IGNORECASE,
)
URL_PASSWORD = r"://[^/\s:@\"']{0,200}:(?P<value>[^/\s\"']{1,500})@(?=[\w\[/])"

_PASSWORD_NAME = r".*(password|passwd|passphrase)|(.*_)?(requirepass|masterauth)|.+_(pass|pwd|pw)|pass"
_KEY_NAME = (
    r".*(secret|token|api_?key|(secret|access|private|signing|encryption|master|license|auth|app|client|account"
    r"|subscription|preshared)_?key(_base|_data)?)"
)
#: A name such as `STRIPE_KEY`, whose value is a secret if it looks random.
_OTHER_KEY_NAME = (
    r"(?!.*(pub|cache|primary|foreign|sort|partition|row|object|s3|idempotency|host|gpg|rating|group|dedup|site))"
    r".+_key"
)
#: How much of a long value is looked at to decide whether it is a secret.
_JUDGED_CHARS = 200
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
_QUOTED_OR_BARE = r"""(?:\\?(?P<quote>["'])(?P<quoted>(?:(?!\\?(?P=quote))[^\n]|\\(?P=quote)(?=\w)){1,4096})\\?(?P=quote)|["']?(?P<value>[^\s"'`]{1,4096}))"""  # noqa: E501

compiled = functools.cache(re.compile)


def is_secret(name: str, value: str) -> bool:
    """Return whether a variable holds a secret, by its name or by a password in its URL."""
    return bool(_SECRET_VARIABLE.search(name) or ("@" in value and compiled(URL_PASSWORD).search(value)))


def is_secret_field(name: str, value: str) -> bool:
    """Return whether a field of structured data, such as `{"apiKey": "…"}`, holds a secret."""
    kind, value = _kind_of(name), value[:_JUDGED_CHARS]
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
def _kind_of(name: str) -> str:
    """Classify a name by its last words as "password", "key" or "other key". `password_file` is none."""
    if not any(word in name[-16:].lower() for word in _NAME_KEYWORDS):
        return ""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", name[-100:]).lower().strip("_")
    if compiled(_PASSWORD_NAME).fullmatch(words):
        return (
            ""
            if compiled(r"(.*_)?(proxy|fastcgi|uwsgi|grpc|first|second|old)_(pass|pwd)").fullmatch(words)
            else "password"
        )
    if compiled(_KEY_NAME).fullmatch(words):
        return "" if compiled(_NOT_A_KEY_NAME).fullmatch(words) else "key"
    return "other key" if compiled(_OTHER_KEY_NAME).fullmatch(words) else ""


class Rule(NamedTuple):
    """A way to find secrets in `text[start:end]`, a line that holds one of the lower-case keywords."""

    keywords: tuple[str, ...]
    find: Callable[[str, int, int], Iterator[Span]]


def _leading(pattern: str, text: str) -> str:
    match = compiled(pattern).match(text)
    return match[0] if match else ""


def _value_span(match: re.Match[str]) -> Span:
    groups = match.groupdict()
    return match.span("quoted" if groups.get("quoted") else "value" if "value" in groups else 0)


def _pattern(keywords: str, pattern: str, unless: str = "(?!)") -> Rule:
    """Make a rule that finds a pattern's value, unless that is a placeholder or matches `unless`."""

    def find(text: str, start: int, end: int) -> Iterator[Span]:
        for match in compiled(pattern).finditer(text, start, end):
            low, high = _value_span(match)
            if not is_placeholder(text[low:high]) and not compiled(unless).fullmatch(text, low, high):
                yield low, high

    return Rule(tuple(keywords.split()), find)


def _option(programs: str, option: str) -> Rule:
    """Make a rule for the option with which some programs take a password."""
    words = r"""(?:[ \t]+[^\s|;&]{1,300}){0,40}?"""
    program = rf"\b(?:{programs.replace(' ', '|')})[\w-]{{0,20}}"
    return _pattern(programs, rf"{program}{words}[ \t]+{option}{_QUOTED_OR_BARE}", unless="-.*")


def _vendor(keywords: str, detector: str) -> Rule:
    """Make a rule from a detector of detect-secrets, which is slow to import and so waits for a keyword."""
    prefixes = keywords.split()

    def find(text: str, start: int, end: int) -> Iterator[Span]:
        if not compiled(rf"(?:{'|'.join(map(re.escape, prefixes))})[\w+/=.-]{{16}}").search(text, start, end):
            return
        module, _, name = detector.partition(":")
        for pattern in getattr(importlib.import_module(f"detect_secrets.plugins.{module}"), name).denylist:
            for match in pattern.finditer(text, start, end):
                # Vendors lengthen their tokens, so take the rest of the word too.
                yield (
                    match.start(),
                    match.end() + len(_leading(r"[\w-]*", text[match.end() : match.end() + 1000])),
                )

    return Rule(tuple(prefix.lower() for prefix in prefixes), find)


def _assignments(text: str, start: int, end: int) -> Iterator[Span]:
    """Find `name = value`, `name: value`, `"name": "value"` and `--name=value` where the name is a secret's."""
    sign = compiled(
        rf"""(?i:{"|".join(_NAME_KEYWORDS)})\w{{0,6}}(?P<sign>\\?["']?\]?[ \t]*(?::=|=>|=(?!=)|:(?!:))[ \t]*)"""
    )
    masked_to = start
    for found in sign.finditer(text, start, end):
        if found.start() < masked_to:
            continue
        before = text[max(start, found.start("sign") - 100) : found.start("sign")]
        name = _leading(r"[\w.-]*", before[::-1])[::-1]
        if not (kind := _kind_of(name)) or not (
            match := compiled(_QUOTED_OR_BARE).match(text, found.end(), end)
        ):
            continue
        low, high = _value_span(match)
        lead = before.removesuffix(name)
        if lead.endswith("${") and text[low] in "?+":  # The shell's `${PASSWORD:?message}`.
            continue
        if lead.endswith("[") and compiled(r"secret:[0-9a-f]{6}\]").match(
            text, found.start()
        ):  # A reference.
            continue
        if match["quoted"]:
            # In `input("Password: ") + "x"` the quote closes a string.
            closes = text.count(match["quote"], max(start, found.end() - 500), found.end()) % 2
            if not (closes and match["quoted"][0] in " ,)];") and is_secret_field(name, match["quoted"]):
                yield low, (masked_to := high)
            continue
        value = text[low:high]
        if lead.endswith(("?", "&", ";")):  # A query or a connection string.
            value = compiled("[&;#]").split(value)[0]
        value = compiled(r"\\[nr]|\\$").split(value)[0]
        bare = value.rstrip(",;:)]}")
        is_setting = found["sign"] == "=" and (
            name.isupper() or name.startswith("-") or lead.endswith(("?", "&", ";"))
        )
        if not is_secret_field(name, bare) or (text[low - 1] in "\"'" and bare[0] in ",)];"):
            continue
        alone = not lead.strip(" \t-+#>0123456789:|") and not text[high : min(end, high + 2)].strip(" \t\r#")
        if is_setting or _is_literal(
            bare[:_JUDGED_CHARS], kind, found["sign"], alone=alone and bare == value
        ):
            yield low, (masked_to := low + len(value if alone and not is_setting else bare))


def _is_literal(value: str, kind: str, sign: str, *, alone: bool) -> bool:
    """Tell an unquoted value in a config file or a log from an expression in code or a word in a sentence.

    `alone` says that the assignment is all of its line, as in YAML and INI files.
    """
    if (
        alone
        and ":" in sign
        and compiled(r"(?!.*(pass|secret|token|key))[a-z]+(_[a-z]+)*\d*").fullmatch(value)
    ):
        return len(value) >= 6
    if compiled(
        r"[!&*@-]?[\w.:?]*[(\[<{].*|[A-Za-z_]\w*(\??\.[A-Za-z_]\w*)+!?|[a-z]+(_[a-z]+)+\d?|[|>][-+]?"
    ).fullmatch(value):
        return False
    if not value.rstrip(".").isalpha():
        return not (value.isdigit() and len(value) < 6) and not value.startswith(("_", "!Ref", "!vault"))
    if compiled(r"(?i).*(password|secret|token|key|str)").fullmatch(value):
        return False
    return len(value) >= 20 or (kind == "password" and len(value) >= 6 and (alone or sign == "="))


def _private_keys(text: str, start: int, end: int) -> Iterator[Span]:
    """Find the lines of a PEM private key after its BEGIN line, or before its END line if the start is cut off."""
    body = compiled(r"(?<![A-Za-z0-9+/\\])[A-Za-z0-9+/]{40,}={0,2}|(?<=\\[nr])[A-Za-z0-9+/]{40,}={0,2}")
    for marker in compiled(r"-----(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----").finditer(text, start, end):
        if marker[1] == "BEGIN":
            low = marker.end()
            high = text.find("-----", low, low + _MAX_KEY_CHARS)
            high = high if high >= 0 else low + _MAX_KEY_CHARS
        else:
            high = marker.start()
            low = max(text.rfind("-----", max(high - _MAX_KEY_CHARS, 0), high), high - _MAX_KEY_CHARS, 0)
        spans = [match.span() for match in body.finditer(text, low, high)]
        yield from spans
        last_line = compiled(
            r"(?:^|\\n|[\s\"'+-])([A-Za-z0-9+/]{2,39}={0,2})(?:\\[nr]|[\"' \t,+\r])*(?:\n[^\n]{0,80})?[\s\"']*$"
        )
        if (
            spans
            and marker[1] == "END"
            and (last := last_line.search(text, max(spans[-1][1], high - 200), high))
        ):
            yield last.span(1)


_MAX_KEY_CHARS = 20_000
_NAME_KEYWORDS = ("pass", "pw", "secret", "token", "key", "masterauth")
#: An ordinary word or an upper-case placeholder, as in "use --password to set it" or "--token TOKEN".
_PROSE = (
    r"-.*|[a-z]{1,5}\W?|[A-Z_]+\W?|(option|argument|parameter|instead|switch|authentication|credential)s?\W?"
)

PRIVATE_KEYS = Rule(("private key",), _private_keys)
RULES = (
    Rule(_NAME_KEYWORDS, _assignments),
    PRIVATE_KEYS,
    _pattern("@", URL_PASSWORD),
    _pattern("@", r"https?://(?P<value>[\w-]{20,200})@"),
    _pattern(
        "key= sig= signature= auth=",
        r"(?i)[?&](?:key|auth|sig|[\w-]{0,10}signature)=(?P<value>[\w%+/=.~-]{16,})",
    ),
    _pattern(
        "authorization",
        r"""(?i)authorization\\?["']?\]?[ \t]*[:=][ \t]*\[?\\?["']?(?:(?:bearer|basic|token|bot|apikey|api-key|digest|negotiate) +|(?=[\w+/=.~-]{0,40}\d))(?P<value>[\w+/=.~:-]{4,}+)(?!\()""",  # noqa: E501
        unless=_PROSE,
    ),
    _pattern("bearer", r"(?i)\bbearer +(?=[\w+/=.~-]{0,40}\d|[\w+/=.~-]{20})(?P<value>[\w+/=.~-]{6,})"),
    _pattern(
        "cookie", r"""(?i)\bcookie["']?: *["']?[\w.-]{1,100}=(?P<value>[^\s"']{8,}(?:(?<=;) [^\s"']+)*)"""
    ),
    _pattern("</", r"(?i)<(?:password|passphrase|secret|token|api_?key)>(?P<value>[^<\n]{3,500})</"),
    _pattern(
        "identified password",
        r"(?i)\b(?:identified by|(?:with|encrypted|login) password) +'(?P<value>[^'\n]{1,500})'",
    ),
    _pattern("requirepass masterauth", rf"\b(?:requirepass|masterauth) +{_QUOTED_OR_BARE}", unless=_PROSE),
    _pattern(
        "pass secret token key",
        rf"(?<![\w-])--?(?!-?(?:no|ask)-)[\w.-]{{0,40}}?(?:password|passwd|passphrase|(?<=-)pass|secret|token|(?:api|access|secret)-?key)(?:[ \t]+|[\"'], ?){_QUOTED_OR_BARE}",  # noqa: E501
        unless=_PROSE,
    ),
    _option("redis-cli valkey-cli redis-benchmark", r"-a[ \t]+"),
    _pattern("sshpass", rf"\bsshpass(?:[ \t]+-v)?[ \t]+-p[ \t]*{_QUOTED_OR_BARE}"),
    _option("mysql mariadb 7z", "-p"),
    _option("mongo influx", r"-p[ \t]+"),
    _pattern(
        "login",
        rf"\b(?:docker|podman|helm|az|oc)\b[^\n|;&]{{0,20}} login\b[^\n|;&]{{0,300}}? -p[ \t]*{_QUOTED_OR_BARE}",
    ),
    _option("ldap", r"-w[ \t]*"),
    _option("mosquitto_ ipmitool sqlcmd zip", r"-P[ \t]+"),
    _pattern(
        "curl",
        r"""\bcurl\b(?:(?!curl )[^\n|]){0,2000}? (?:-[a-zA-Z]{0,5}[uU]|--(?:proxy-)?user)[ =]*"""
        r"""["']?[^\s:"']{0,200}:(?P<value>[^\s"'`]+)""",
    ),
    _pattern("smbclient", r"""\bsmbclient\b[^\n|]{0,500}? -U *["']?[^\s%]{1,200}%(?P<value>[^\s"'`]+)"""),
    _vendor("AKIA ASIA ABIA ACCA", "aws:AWSKeyDetector"),
    _vendor("ghp_ gho_ ghu_ ghs_ ghr_", "github_token:GitHubTokenDetector"),
    _vendor("glpat- gldt- glrt- glcbt- glptt- glagent- gloas-", "gitlab_token:GitLabTokenDetector"),
    _vendor("xox hooks.slack.com", "slack:SlackDetector"),
    _vendor("k_live_", "stripe:StripeDetector"),
    _vendor("SG.", "sendgrid:SendGridDetector"),
    _vendor("pypi-AgE", "pypi_token:PypiTokenDetector"),
    _vendor("sq0csp-", "square_oauth:SquareOAuthDetector"),
    # Formats that detect-secrets lacks, or matches only in part.
    _pattern("sk-", r"(?<![\w-])sk-(?=[\w-]{0,60}[0-9A-Z])[\w-]{20,}"),
    _pattern("aiza", r"\bAIza[\w-]{35}"),
    _pattern("gsk_ hf_ npm_ dop_v1_", r"\b(?:gsk|hf|npm|dop_v1)_[A-Za-z0-9]{30,}"),
    _pattern(
        "github_pat_ glsa_ hvs. syn_ age-secret",
        r"\b(?:github_pat_|glsa_|hvs\.|syn_(?=[\w-]{43})|AGE-SECRET-KEY-1)[\w-]{30,}",
    ),
    _pattern("eyj", r"(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*"),
    _pattern("/api/webhooks/", r"/api/webhooks/\d+/(?P<value>[\w-]{30,})"),
    _pattern("/bot", r"/bot\d{6,12}:(?P<value>[\w-]{30,})"),
)


def rules_for(text: str) -> list[Rule]:
    """Return the rules whose keywords occur in a text, each narrowed to those keywords."""
    folded = _fold(text)
    present = ((tuple(word for word in rule.keywords if word in folded), rule.find) for rule in RULES)
    return [Rule(keywords, find) for keywords, find in present if keywords]


def find_secrets(text: str, rules: Sequence[Rule] = RULES) -> list[Span]:
    """Return where the secrets in a text are, in no order. Spans may overlap."""
    folded = _fold(text)
    spans: list[Span] = []
    for keywords, find in rules:
        lines: set[Span] = set()
        for keyword in keywords:
            position = folded.find(keyword)
            while position >= 0:
                end = folded.find("\n", position)
                end = len(text) if end < 0 else end
                lines.add((folded.rfind("\n", 0, position) + 1, end))
                position = folded.find(keyword, end)
        for start, end in lines:
            spans += find(text, start, end)
    return spans


def has_private_key(text: str) -> bool:
    """Return whether a text holds a private key in PEM form."""
    return bool(find_secrets(text, [PRIVATE_KEYS]))


def _fold(text: str) -> str:
    """Lower the case of a text without changing its length, which `str.lower` may."""
    return text.encode("ascii", "replace").lower().decode()
