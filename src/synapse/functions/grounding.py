"""Finds figures about a machine or a file that an answer states without a source."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable

from synapse.functions.tokenizer import is_path

_THING = (
    r"disks?|drives?|partitions?|volumes?|file ?systems?|storage|space|inodes?|memory|ram|swap|cpus?|cores?|load|"
    r"uptime|process(?:es)?|pids?|ports?|connections?|services?|containers?|pods?|packages?|kernel|users?|logs?|"
    r"files?|folders?|director(?:y|ies)|commits?|tests?|machine|server|host|box|system|certs?|certificates?|"
    r"interfaces?|ip address|database|backups?|installed|running|repo(?:sitory)?"
)
_NAMES_A_THING = re.compile(rf"\b(?:{_THING})\b", re.IGNORECASE)
_OURS = re.compile(r"\b(my|our|we|this|here|now|currently|left|free|installed|running)\b", re.IGNORECASE)
_ASKS_FOR_A_VALUE = re.compile(
    r"^\W*(?:\w+\W+){0,4}?(how (?:many|much|full|big|large|long|old|busy|high)|what|which|when|who|is|are|any|"
    r"show|list|count|check|report|tell me|give me)\b|\b(usage|status|size|count|total)\b",
    re.IGNORECASE,
)
#: Wording that asks for knowledge or advice, or that states a rule or an example and not a measurement.
_GENERAL = re.compile(
    r"\b(how (?:do|does|to|can|should|would)|should|would|could|explain|means?|difference|defaults?|typical(?:ly)?|"
    r"usually|normally|generally|recommend\w*|example|e\.g|such as|if|suppose|maximum|minimum|allowed|standard|"
    r"what(?:'s| is| are) an?|write|poem|haiku)\b",
    re.IGNORECASE,
)
_STATES_OURS = re.compile(
    rf"\b(?:your|this|the (?:root|current)) (?:\w+ )?(?:{_THING})\b|\bcurrently\b|\byou have\b"
    r"|\d ?(?:%|[KMGT]i?B) (?:full|used|free|available|in use)\b",
    re.IGNORECASE,
)
_NUMBER = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?"
_MEASURE = r" ?(?:%|percent\b|[KMGT]i?B\b|[KMGT]\b|(?:kilo|mega|giga|tera)?bytes\b)"
#: A number that stands alone or has a unit. Digits inside a name, such as `ext4` or `5xx`, are no figure.
_FIGURE = re.compile(rf"(?<![\w.-])v?(?P<number>{_NUMBER})(?:(?P<unit>{_MEASURE})|(?!\w))")
_LIST_NUMBER = re.compile(r"^\s*(?:#+ *)?\d+[.)] ")
_COMMAND_BLOCK = re.compile(r"```(?!text|console|output)\w+\n.*?```", re.DOTALL)
_SCALES = (1, 100, *(base**power for base in (1000.0, 1024.0) for power in (-4, -3, -2, -1, 1, 2)))
#: With more numbers than this in the results, nearly any figure can be derived from them.
_MOST_COMBINED = 60
_READ_CHARS = 2000


def asks_about_state(request: str) -> bool:
    """Whether a request asks for a present fact about a machine or a file, and not for knowledge or advice."""
    request = request[:_READ_CHARS]
    if _GENERAL.search(request) or not _ASKS_FOR_A_VALUE.search(request):
        return False
    if any(is_path(word.strip("?!,.")) for word in request.split()):
        return True
    # "how many bytes are in a disk sector" speaks of any disk.
    of_any = re.search(r"\b(?:in|of|does|on) an? \w", request) and not _OURS.search(request)
    return bool(_NAMES_A_THING.search(request)) and not of_any


def invented_figures(request: str, answer: str, given: Iterable[str], results: Iterable[str]) -> list[str]:
    """List the answer's figures about a machine or a file that nothing in the conversation supports.

    `given` is what the model was told, and `results` is what tools returned. With results, a model may have
    counted or calculated, so only sizes and percentages are judged, and only if no figure has a source.
    """
    about_state = asks_about_state(request)
    sentences = re.split(r"(?<=[.!?])\s+(?=\D)|\n", _COMMAND_BLOCK.sub("", answer))
    claims = [
        figure
        for sentence in sentences
        if not _GENERAL.search(sentence) and (about_state or _STATES_OURS.search(sentence))
        for figure in _FIGURE.finditer(_LIST_NUMBER.sub("", sentence))
    ]
    if not claims:
        return []
    results = list(results)
    told, found = _numbers([request, *given]), _numbers(results)
    claims = [claim for claim in claims if _value(claim["number"]) not in told]
    if not results:
        return [claim[0] for claim in claims if not (claim["unit"] and _follows(claim["number"], told))]
    if len(found) > _MOST_COMBINED:
        return []
    pairs = list(itertools.permutations(found, 2))
    derived = {
        *found,
        sum(found),
        *(n for a, b in pairs for n in (a + b, a - b, a / (b or 1), a / (a + b or 1))),
    }
    if any(_follows(claim["number"], derived) for claim in claims):
        return []
    return [claim[0] for claim in claims if claim["unit"]]


def _numbers(texts: Iterable[str]) -> set[float]:
    return {_value(number) for text in texts for number in re.findall(_NUMBER, text)}


def _value(number: str) -> float:
    return float(number.replace(",", ""))


def _follows(number: str, sources: Iterable[float]) -> bool:
    """Whether a number is one of the sources, rounded and perhaps in another unit."""
    value, slack = _value(number), 0.51 * 10 ** -len(number.partition(".")[2])
    return any(abs(source * scale - value) <= slack for source in sources for scale in _SCALES)
