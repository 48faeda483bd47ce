"""Find secret values in text by their format, or by the name or option in front of them.

Every rule lists keywords, and its pattern is compiled and run only on lines that hold one. Ordinary text therefore
costs a few substring searches. No secret spans a line break, so masking keeps line numbers.
"""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from synapse.policy.secrets import finders
from synapse.policy.secrets.finders import QUOTED_OR_BARE, leading, value_span
from synapse.policy.secrets.values import NAME_KEYWORDS, URL_PASSWORD, Span, compiled, is_placeholder


class MaskingRule(NamedTuple):
    """A way to find secrets in `text[start:end]`, a line that holds one of the lower-case keywords."""

    keywords: tuple[str, ...]
    find: Callable[[str, int, int], Iterator[Span]]


def _pattern(keywords: str, pattern: str, unless: str = "(?!)") -> MaskingRule:
    """Make a rule that finds a pattern's value, unless that is a placeholder or matches `unless`."""

    def find(text: str, start: int, end: int) -> Iterator[Span]:
        for match in compiled(pattern).finditer(text, start, end):
            low, high = value_span(match)
            if not is_placeholder(text[low:high]) and not compiled(unless).fullmatch(text, low, high):
                yield low, high

    return MaskingRule(tuple(keywords.split()), find)


def _option(programs: str, option: str, unless: str = "-.*") -> MaskingRule:
    """Make a rule for the option with which some programs take a password."""
    words = r"""(?:[ \t]+[^\s|;&]{1,300}){0,40}?"""
    program = rf"\b(?:{programs.replace(' ', '|')})[\w-]{{0,20}}"
    return _pattern(programs, rf"{program}{words}[ \t]+{option}{QUOTED_OR_BARE}", unless=unless)


def _vendor(keywords: str, detector: str) -> MaskingRule:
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
                    match.end() + len(leading(r"[\w-]*", text[match.end() : match.end() + 1000])),
                )

    return MaskingRule(tuple(prefix.lower() for prefix in prefixes), find)


#: An ordinary word or an upper-case placeholder, as in "use --password to set it" or "--token TOKEN".
_PROSE = (
    r"-.*|[a-z]{1,5}\W?|[A-Z_]+\W?|(option|argument|parameter|instead|switch|authentication|credential)s?\W?"
)
#: What follows AUTH in other protocols and in prose: a mechanism's name, or a `name=value` pair.
_NOT_A_REDIS_PASSWORD = r"[A-Z][A-Z0-9_-]*|(?i:x?oauth2|kerberos5|ntlmv2|sha\d+)|[a-z_]+=[^=].*"
#: The communities that every device ships with, which are worth a model's warning.
_STOCK_COMMUNITY = r"-.*|public|private|COMMUNITY"
_SNMP_PROGRAMS = "snmpwalk snmpget snmpset snmpbulk snmptable snmpinform snmpstatus"

PRIVATE_KEYS = MaskingRule(("private key",), finders.private_keys)
#: The rules that may need the lines around a secret to know it.
CONTEXT_RULES = (
    MaskingRule(NAME_KEYWORDS, finders.pairs),
    MaskingRule(NAME_KEYWORDS, finders.yaml_blocks),
    MaskingRule(("kind: secret",), finders.kubernetes_secrets),
)
RULES = (
    MaskingRule(NAME_KEYWORDS, finders.assignments),
    *CONTEXT_RULES,
    PRIVATE_KEYS,
    _pattern("@", URL_PASSWORD),
    # A generated password may hold a slash that nobody escaped.
    _pattern("@", r"""://[\w.-]{0,100}:(?!\d+/|[${<])(?P<value>[\w+=-]{1,100}/[\w+/=-]{0,100})@(?=\w)"""),
    _pattern("@", r"https?://(?P<value>[\w-]{20,200})@"),
    _pattern(
        "key= sig= signature= auth=",
        r"(?i)[?&](?:key|auth|sig|[\w-]{0,10}signature)=(?P<value>[\w%+/=.~-]{16,})",
    ),
    _pattern(
        "authorization",
        r"""(?i)authorization\\?["']?\]?[ \t]*[:=][ \t]*\[?\\?["']?(?:(?:bearer|basic|token|bot|apikey|api-key|digest|negotiate) +|[a-z-]{3,20} (?=[\w+/=.~-]{8})(?=[a-z+/_-]{0,40}\d)(?=\d{0,40}[a-z])|(?=[\w+/=.~-]{0,40}\d))(?P<value>[\w+/=.~:-]{4,}+)(?!\()""",  # noqa: E501
        unless=_PROSE,
    ),
    _pattern("bearer", r"(?i)\bbearer +(?=[\w+/=.~-]{0,40}\d|[\w+/=.~-]{20})(?P<value>[\w+/=.~-]{6,})"),
    _pattern(
        "cookie", r"""(?i)\bcookie["']?: *["']?[\w.-]{1,100}=(?P<value>[^\s"']{8,}(?:(?<=;) [^\s"']+)*)"""
    ),
    _pattern(
        "identified password",
        r"(?i)\b(?:identified (?:with \w+ )?by|(?:with|encrypted|login|(?:user|role) \S+) password"
        r"|password for \S+ ?=) +'(?P<value>[^'\n]{1,500})'",
    ),
    _pattern("requirepass masterauth", rf"\b(?:requirepass|masterauth) +{QUOTED_OR_BARE}", unless=_PROSE),
    _pattern(
        "pass secret token key",
        rf"(?<![\w-])--?(?!-?(?:no|ask)-)[\w.-]{{0,40}}?(?:password|passwd|passphrase|(?<=-)pass|storepass|keypass|secret|token|(?:api|access|secret)-?key)(?:[ \t]+|[\"'], ?){QUOTED_OR_BARE}",  # noqa: E501
        unless=_PROSE,
    ),
    _option("redis-cli valkey-cli redis-benchmark", r"-a[ \t]+"),
    _pattern("sshpass", rf"\bsshpass(?:[ \t]+-v)?[ \t]+-p[ \t]*{QUOTED_OR_BARE}"),
    _option("mysql mariadb 7z", "-p"),
    _option("mongo influx", r"-p[ \t]+"),
    _pattern(
        "login",
        rf"\b(?:docker|podman|helm|az|oc)\b[^\n|;&]{{0,20}} login\b[^\n|;&]{{0,300}}? -p[ \t]*{QUOTED_OR_BARE}",
    ),
    _option("ldap", r"-w[ \t]*"),
    _option("mosquitto_ ipmitool sqlcmd zip", r"-P[ \t]+"),
    _pattern(
        "curl",
        r"""\bcurl\b(?:(?!curl )[^\n|]){0,2000}? (?:-[a-zA-Z]{0,5}[uU]|--(?:proxy-)?user)[ =]*"""
        r"""["']?[^\s:"']{0,200}:(?P<value>[^\s"'`]+)""",
    ),
    _pattern("smbclient", r"""\bsmbclient\b[^\n|]{0,500}? -U *["']?[^\s%]{1,200}%(?P<value>[^\s"'`]+)"""),
    _option("htpasswd", r"-[a-zA-Z]{0,4}b[a-zA-Z]{0,4}(?: +[^\s|;&]+){1,2} +"),
    _pattern("vault", r"\bvault (?:login|operator unseal) +(?P<value>[\w+/.][\w+/.-]{7,}=*+)(?!\S)"),
    _option("rabbitmqctl", r"(?:add_user|change_password|authenticate_user) +\S+ +"),
    _pattern(
        "sqlplus rman expdp impdp", r"\b(?:sqlplus|rman target|expdp|impdp)(?: -\w+)* \w+/(?P<value>[^\s@]+)"
    ),
    _pattern(
        "etcdctl lftp auth",
        r"""\b(?:(?:etcdctl|lftp)\b[^\n|;&]{0,300}? (?:-u|--user)[ =]|stats auth +|(?i:basic_?auth)(?:=|: ))"""
        r"""["']?[\w.@-]{1,100}[:,](?P<value>[^\s"'`]+)""",
    ),
    _pattern(
        "sudo password-stdin chpasswd",
        r"""\becho (?:-n )?["']?(?:\w{1,40}:(?=[^\n|]{1,200}\|[^\n|]{0,20}chpasswd))?"""
        r"""(?P<value>[^\n|"']{1,200}?)["']?"""
        r" ?\| ?(?:sudo -S|[^\n|]{0,200}--password-stdin|(?:sudo )?chpasswd)",
    ),
    _pattern(
        "auth", r"""(?:\bauth=\(|BasicAuth\()["'][^"'\n]{0,100}["'], ?["'](?P<value>[^"'\n]{3,200})["']\)"""
    ),
    # Redis: MONITOR, a command in a log or a shell, the wire protocol, and an ACL rule.
    _pattern(
        "auth",
        r"""\] (?:"(?i:hello)" "\d" "(?i:auth)" "[^"\n]{1,100}"|"(?i:auth)"(?: "[^"\n]{1,100}")?)"""
        r""" "(?P<value>(?:[^"\\\n]|\\.){1,500})\"""",
    ),
    _pattern(
        "auth",
        r"""(?:(?m:^)|(?<=[>:"'\]=] )|(?<=["'=])|(?i:redis|valkey)[^\n|;&]{0,200}? |HELLO \d )"""
        r"""AUTH(?: [\w.-]{1,100})?? """
        r"""["']?(?=[^\s"']{0,40}\d)(?=[^\s"']{0,40}[A-Za-z])(?P<value>[^\s"'\\]{6,500}+)"""
        r"""(?=["']|\\[rn]|[ \t\r]*(?m:$)| SETNAME )""",
        unless=_NOT_A_REDIS_PASSWORD,
    ),
    _pattern(
        "auth",
        r"\$4\\r\\n(?i:auth)\\r\\n(?:\$\d+\\r\\n[^\s\\]{1,100}\\r\\n)?\$\d+\\r\\n(?P<value>[^\s\\]{1,500})\\r",
    ),
    MaskingRule(("setuser", " >"), finders.redis_acl_passwords),
    # Net-SNMP's config files and commands.
    _pattern(
        "community com2sec sink",
        rf"(?:(?m:^)|(?<=[:#+|>-]))[ \t]*(?:\d+\t)?(?:r[ow]community6?|(?:snmp-server |trap)community"
        rf"|com2sec6?(?: +-Cn +\S+)?(?:[ \t]+\S+){{2}}|(?:trap2?|inform)sink[ \t]+[^\s-]\S*)[ \t]+{QUOTED_OR_BARE}",
        unless=_STOCK_COMMUNITY,
    ),
    _pattern("createuser", rf"\bcreateUser\b[^\n]{{1,200}}? (?:MD5|SHA[\d-]{{0,4}})[ \t]+{QUOTED_OR_BARE}"),
    _pattern("createuser", rf"\bcreateUser\b[^\n]{{1,400}}? (?:DES|AES[\d-]{{0,4}})[ \t]+{QUOTED_OR_BARE}"),
    *(_option(_SNMP_PROGRAMS, rf"-{letter}[ \t]*", unless=_STOCK_COMMUNITY) for letter in "cAX"),
    _pattern(  # HTTPie and xh.
        "-a",
        r"""(?<![\w./-])(?:https?|xhs?)(?:[ \t]+[^\s|;&]{1,300}){0,40}?[ \t]+(?:-a[ \t]*|--auth[ =])"""
        r"""(?:(?P<quote>["'])[^\s:"']{0,200}:(?P<quoted>[^"'\n]{1,500})(?P=quote)|[^\s:"']{0,200}:(?P<value>[^\s"'`]+))""",
    ),
    _pattern("pwd=", r"""(?i)[?&;]pwd=(?P<value>[^\s"'&;/][^\s"'&;]{0,200})"""),
    _pattern(
        "code= sessionid= sessid=",
        r"(?i)(?:[?&]code|\b(?:j?sessionid|phpsessid))=(?=[\w%.~-]{0,40}\d)(?P<value>[\w%+/=.~-]{20,})",
    ),
    _pattern("@tcp( @unix(", r"\w:(?P<value>[^\s:]{1,200})@(?:tcp|unix)\("),  # Go's MySQL driver.
    # Password hashes, as in /etc/shadow and htpasswd files.
    _pattern("$1$ $2 $5$ $6$ $y$ $apr1$ $argon2", r"\$(?:[156y]|2[aby]|apr1|argon2id?)\$[\w./+$=,]{25,}"),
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
    _pattern(
        "tskey- xapp- ya29. gocspx- dckr_pat_ whsec_",
        r"\b(?:tskey-|xapp-\d-|ya29\.|GOCSPX-|dckr_pat_|whsec_)(?=[\w-]{0,60}[0-9A-Z])[\w-]{20,}",
    ),
    _pattern("eyj", r"(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*"),
    _pattern("/api/webhooks/", r"/api/webhooks/\d+/(?P<value>[\w-]{30,})"),
    _pattern("/bot", r"/bot\d{6,12}:(?P<value>[\w-]{30,})"),
)
_KEYWORDS = frozenset(word for rule in RULES for word in rule.keywords)


def rules_for(text: str) -> list[MaskingRule]:
    """Return the rules whose keywords occur in a text, each narrowed to those keywords."""
    if not (found := set(filter(_fold(text).__contains__, _KEYWORDS))):
        return []
    present = ((tuple(word for word in rule.keywords if word in found), rule.find) for rule in RULES)
    return [MaskingRule(keywords, find) for keywords, find in present if keywords]


def find_secrets(text: str, rules: Sequence[MaskingRule] = RULES) -> list[Span]:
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
