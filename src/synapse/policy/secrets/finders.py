"""Find the secrets that no single pattern describes: named values, YAML blocks and private keys.

Each finder takes a text and the bounds of one of its lines, and may look at the lines around that one.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from synapse.policy.secrets.values import (
    JUDGED_CHARS,
    NAME_KEYWORDS,
    Span,
    compiled,
    is_placeholder,
    is_secret_field,
    kind_of,
)

QUOTED_OR_BARE = r"""(?:\\?(?P<quote>["'])(?P<quoted>(?:(?!\\?(?P=quote))[^\n]|\\(?P=quote)(?=\w)){1,4096})\\?(?P=quote)|["']?(?P<value>[^\s"'`]{1,4096}))"""  # noqa: E501
_COLOUR = r"\x1b\[[\d;]{0,12}m"
_TYPED = r""": ?(?:[Ss]tring|&?str|SecretStr|Final|(?:Final|Optional)\[str\])(?: \| None)? ?=(?= ?["'])"""
_MAX_KEY_CHARS = 20_000
_MAX_BLOCK_LINES = 300
_NAME = r"(?P<name>[\w.-]{1,100})"
_QUOTE = r"""\\?["']?"""
#: Ways to give a name and its value with no `=` or `:` between them.
_PAIRS = (
    # Kubernetes and ECS variables, and XML settings. The value may be on the next line, after a diff's margin.
    rf"\b(?i:name|key){_QUOTE} ?[:=] ?{_QUOTE}{_NAME}{_QUOTE},?(?:\r?\n ?\S{{1,200}}[ \t])?\s{{0,80}}"
    rf"{_QUOTE}(?i:value){_QUOTE} ?[:=] ?{QUOTED_OR_BARE}",
    rf"""\b(?:define|[gs]etenv|setdefault|environ\.get|env|ENV\.fetch|[gs]etProperty)\( ?["']{_NAME}["'], ?(?=["'])"""
    + QUOTED_OR_BARE,
    rf"<{_NAME}>(?P<value>[^<\n]{{3,500}})</",
    rf"\b(?:ENV|setenv|setx|set -[a-zA-Z]{{1,3}}|config(?:ure)? set|machine \S+ login \S+) {_NAME} +(?!=)"
    + QUOTED_OR_BARE,
    # A directive on a line of its own, whose value mixes letters and digits as no word does.
    rf"""(?m:^)[ \t]*{_NAME}[ \t]+["']?(?=\S{{0,40}}\d)(?=\S{{0,40}}[A-Za-z])"""
    r"""(?P<value>[^\s"'=:;(\[<][^\s"';(\[]{5,200})["']?;?[ \t\r]*(?m:$)""",
)


def leading(pattern: str, text: str) -> str:
    """Return the start of a text that matches a pattern, if any."""
    match = compiled(pattern).match(text)
    return match[0] if match else ""


def value_span(match: re.Match[str]) -> Span:
    """Return the span of a match's `quoted` or `value` group, or else of all of it."""
    groups = match.groupdict()
    return match.span("quoted" if groups.get("quoted") else "value" if "value" in groups else 0)


def assignments(text: str, start: int, end: int) -> Iterator[Span]:
    """Find `name = value`, `name: value`, `"name": "value"` and `--name=value` where the name is a secret's."""
    sign = compiled(
        rf"""(?i:{"|".join(NAME_KEYWORDS)})\w{{0,16}}"""
        rf"""(?P<sign>(?:{_COLOUR})?\\?["']?\]?[ \t]*(?:{_TYPED}|:=|=>|=(?!=)|:(?!:))[ \t]*)"""
    )
    masked_to = start
    for found in sign.finditer(text, start, end):
        if found.start() < masked_to:
            continue
        before = text[max(start, found.start("sign") - 100) : found.start("sign")]
        name = leading(r"[\w.-]*", before[::-1])[::-1]
        if not (kind := kind_of(name)) or not (
            match := compiled(QUOTED_OR_BARE).match(text, found.end(), end)
        ):
            continue
        low, high = value_span(match)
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
        if is_setting or _is_literal(bare[:JUDGED_CHARS], kind, found["sign"], alone=alone and bare == value):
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
        r"|[a-z_]+\)+\.[a-z_].*"
    ).fullmatch(value):
        return False
    if not value.rstrip(".").isalpha():
        return not (value.isdigit() and len(value) < 6) and not value.startswith(("_", "!Ref", "!vault"))
    if compiled(r"(?i).*(password|secret|token|key|str)").fullmatch(value):
        return False
    return len(value) >= 20 or (kind == "password" and len(value) >= 6 and (alone or sign == "="))


def private_keys(text: str, start: int, end: int) -> Iterator[Span]:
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


def pairs(text: str, start: int, end: int) -> Iterator[Span]:
    """Find values that are paired with a secret's name in one of the ways of `_PAIRS`."""
    _, next_end = next(_lines_after(text, end), (end, end))
    for pattern in _PAIRS:
        for match in compiled(pattern).finditer(text, start, next_end):
            low, high = value_span(match)
            if match.start() < end and is_secret_field(match["name"], text[low:high]):
                yield low, high


def redis_acl_passwords(text: str, start: int, end: int) -> Iterator[Span]:
    """Find each `>password` in a Redis ACL rule, as in `user app on >password ~* +@all`."""
    rule = compiled(r"(?:\b(?i:acl\W{1,3}setuser)|\buser(?= \S{1,100} (?:on|off) ))\W").search(
        text, start, end
    )
    for match in compiled(r"""(?<=[ "'])>([^\s"']{3,500})""").finditer(text, rule.end(), end) if rule else ():
        if not is_placeholder(match[1]) and not match[1].startswith(("/", "&", ">")):
            yield match.span(1)


def yaml_blocks(text: str, start: int, end: int) -> Iterator[Span]:
    """Find a secret's value on the lines below its name, as after `password: |`."""
    key = compiled(rf"([ \t]*(?:- )?){_NAME}:(?P<block> +[|>][-+]?)?[ \t\r]*").fullmatch(text, start, end)
    if not key or not kind_of(key["name"]):
        return
    for low, high in _nested(text, end, len(key[1])):
        line = text[low:high]
        if not key["block"] and not compiled(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=]{8,}").fullmatch(
            line[:JUDGED_CHARS]
        ):
            return
        if not line.startswith("-----") and is_secret_field(key["name"], line):
            yield low, high


def kubernetes_secrets(text: str, start: int, end: int) -> Iterator[Span]:
    """Find every value under `data` or `stringData` in the manifest whose `kind: Secret` is on this line."""
    if not (kind := compiled(r"( *(?:- )?)kind: Secret[ \t\r]*").fullmatch(text, start, end)):
        return
    depth = len(kind[1])
    # In a list, the item's first line starts with a dash, and the next dash starts another item.
    above = () if "-" in kind[1] else _lines_before(text, start)
    for lines, margin in ((above, "[ -]"), (_lines_after(text, end), " ")):
        for low, high in lines:
            if compiled(rf"{margin}{{{depth}}}(?:data|stringData):[ \t\r]*").fullmatch(text, low, high):
                yield from _mapping_values(text, high, depth)
            line = text[low:high]
            if line.startswith(("---", "```")) or line[:depth].strip() or line[depth:].startswith("kind:"):
                break


def _mapping_values(text: str, end: int, depth: int) -> Iterator[Span]:
    """Yield each value of the YAML mapping below a line, and each line of a value that is a block."""
    key_depth = None
    for low, high in _nested(text, end, depth):
        indent = low - text.rfind("\n", 0, low)
        key_depth = key_depth or indent
        if indent == key_depth:
            entry = compiled(r"""[^\s#]+: +(?![|>][-+]?$)["']?(.*?)["']?""").fullmatch(text, low, high)
            low, high = entry.span(1) if entry else (low, low)
        if not is_placeholder(text[low:high][:JUDGED_CHARS]):
            yield low, high


def _nested(text: str, end: int, depth: int) -> Iterator[Span]:
    """Yield the following lines, stripped, while they are indented by more than `depth`."""
    for low, high in _lines_after(text, end):
        line = text[low:high].rstrip()
        indent = len(line) - len(line.lstrip())
        if line and indent <= depth:
            return
        if line:
            yield low + indent, low + len(line)


def _lines_after(text: str, end: int) -> Iterator[Span]:
    lines = compiled(r"\n(.*)").finditer(text, end)
    return (line.span(1) for line in itertools.islice(lines, _MAX_BLOCK_LINES))


def _lines_before(text: str, start: int) -> Iterator[Span]:
    for _ in range(_MAX_BLOCK_LINES):
        if start == 0:
            return
        start, end = text.rfind("\n", 0, start - 1) + 1, start - 1
        yield start, end
