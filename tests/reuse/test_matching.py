"""Templates, and how words become arguments."""

import json
import random

import pytest

from synapse.errors import BadArguments
from synapse.functions.coercion import check_arguments, convert
from synapse.functions.parser import parse
from synapse.functions.quantities import UNITS, measure, number
from synapse.functions.templates import NotReplayable, RequestTemplate, make_template, possible_ends
from synapse.functions.tokenizer import phrase_key, tokenize
from synapse.reuse.classifier.utterance import Utterance, label
from synapse.reuse.classifier.vocabulary import ExampleStats
from tests.functions.teaching import function, reused, teach

ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
ONES = [*ONES.split(), "seventeen", "eighteen", "nineteen"]
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
SCRAPS = [
    *[
        "show",
        "on",
        "the",
        "and",
        "it",
        "please",
        "two",
        "hundred",
        "half",
        "an",
        "hour",
        "5",
        "-3",
        "1,000",
        "2h",
    ],
    *[
        "GB",
        "1e999",
        "nan",
        "/var/log",
        "~/",
        "..",
        "a.txt",
        "https://x.test/?a=1",
        '"',
        "'",
        "`",
        "“",
        ",",
        "?",
    ],
    *["", "\n", "\0", "\ud800", "İ", "ß", "ﬁ", "十", "磁盘", "٣", "²", "🙂", "what's", "9" * 400],
]


def parameters(signature):
    return parse("from typing import Literal\n" + function('return ""', f"f({signature})")).parameters


def bound(signature, example, arguments, request):
    template = make_template(example, parameters(signature), arguments)
    return template.bind(request, tokenize(request), arguments)


def spell(n):
    for name, scale in (("million", 10**6), ("thousand", 1000), ("hundred", 100)):
        if n >= scale:
            rest = f" {'and ' * (n % scale < 100)}{spell(n % scale)}" if n % scale else ""
            return f"{spell(n // scale)} {name}{rest}"
    return ONES[n] if n < 20 else TENS[n // 10 - 2] + (f"-{ONES[n % 10]}" if n % 10 else "")


def scraps(draws, most=9):
    return draws.choice([" ", " ", ""]).join(draws.choices(SCRAPS, k=draws.randint(1, most)))


@pytest.mark.parametrize(
    ("signature", "example", "old", "request_", "new"),
    [
        ("x: int", "top 5 hosts", 5, "top twenty-five hosts", 25),
        ("x: int", "top five hosts", 5, "top 1,200 hosts", 1200),
        ("x: int", "top 5 hosts", 5, "top ١٢ hosts", 12),
        ("x: int", "top 5 hosts", 5, "top 2.5 hosts", None),
        ("x: int", "top 5 hosts", 5, "top few hosts", None),
        ("x: float", "disks over 90%", 90.0, "disks over 72.5%", 72.5),
        ("minutes: int", "errors in the last 2 hours", 120, "errors in the last half an hour", 30),
        ("minutes: int", "errors in the last 15 minutes", 15, "errors in the last day", 1440),
        ("minutes: int", "errors in the last 15 minutes", 15, "errors in the last 90 seconds", None),
        ("minutes: int", "errors in the last 15 minutes", 15, "errors in the last 5 GB", None),
        ("x: str", "load over 5 minutes", "5m", "load over two days", "2d"),
        ("min_mb: int", "files over 500 MB", 500, "files over 2GB", 2048),
        ("x: str", "disk on /var", "/var", "Disk on /Mnt/Media?", "/Mnt/Media"),
        ("x: str", "disk on /var", "/var", 'disk on "/mnt/My Films"', "/mnt/My Films"),
        ("x: str", "disk on /var", "/var", "disk on friday", None),
        ("x: str", "disk on /var", "/var", "disk on /home and /srv", None),
        ("x: str", 'grep "oom"', "oom", "grep “not found, or gone”", "not found, or gone"),
        ("x: str", "status of Nginx", "nginx", "status of Redis", "redis"),
        ("x: str", "show nginx's logs", "nginx", "show Redis’s logs", "Redis"),
        ("x: str", "show nginx logs", "nginx", "show redis's logs", None),
        ("x: str", "price of aapl", "AAPL", "price of msft", "MSFT"),
        ("x: str", "status of nginx", "nginx", "status of it", None),
        ("x: str", "status of nginx", "nginx", "status of redis if it is down", None),
        ("x: str", "статус службы nginx", "nginx", "Статус службы почта", "почта"),
        ("x: str", "查看/var的磁盘", "/var", "查看/home的磁盘", "/home"),
        ("x: int", "显示前5个进程", 5, "显示前二十个进程", 20),
    ],
)
def test_a_slot_takes_a_value_of_its_kind_in_the_parameters_type(signature, example, old, request_, new):
    name = signature.partition(":")[0]
    assert bound(signature, example, {name: old}, request_) == (None if new is None else {name: new})


def test_words_that_could_be_shared_out_in_two_ways_bind_in_neither():
    given = {"a": "Blue Moon", "b": "Road Trip"}
    assert bound("a: str, b: str", "add Blue Moon Road Trip", given, "add Red Sun Gym") is None


async def test_a_duration_reaches_the_function_in_its_own_unit(app, model):
    await teach(
        app,
        model,
        "errors in the last 2 hours",
        function("return str(minutes)", "f(minutes: int)"),
        minutes=120,
    )
    assert await reused(app, model, "Errors in the last three days?") == "4320"


async def test_a_template_stops_taking_new_names_once_the_model_has_read_such_names_otherwise(app, model):
    code = function('return f"{city}|{country}"', 'weather(city: str = "", country: str = "")')
    await teach(app, model, "weather in Lyon", code, city="Lyon")
    assert await reused(app, model, "weather in Oslo") == "Oslo|"
    for request, country in (("forecast in Peru", "Peru"), ("any rain in Chad", "Chad")):
        await teach(app, model, request, code, country=country)
    assert await reused(app, model, "weather in Chile") is None
    assert await reused(app, model, "weather in Lyon") == "Lyon|"


def test_any_number_reads_the_same_in_words_and_in_figures():
    draws = random.Random(1)
    for n in [*range(130), *(draws.randrange(10 ** draws.randint(3, 7)) for _ in range(400))]:
        arabic = "".join(chr(0x660 + int(digit)) for digit in str(n))
        assert [number(text) for text in (spell(n), spell(n).upper(), str(n), f"{n:,}", arabic)] == [n] * 5


@pytest.mark.parametrize(
    "text", ["", "one two", "twenty twenty", "hundred hundred", "1,23", "1e3", "inf", "a", "1.2.3"]
)
def test_what_is_no_number_is_not_read_as_one(text):
    assert number(text) is None


def test_any_amount_of_any_unit_is_read():
    draws = random.Random(2)
    for word, unit in UNITS.items():
        n = draws.randint(1, 999)
        assert {measure(text) for text in (f"{n}{word}", f"{n} {word.upper()}", f"{spell(n)} {word}")} == {
            (n, unit)
        }


def test_any_value_becomes_its_parameters_type_or_is_refused():
    draws = random.Random(3)
    odd = [None, True, 0, -1.5, 10**400, float("nan"), float("inf"), [], [1, "x"], [None], {}, {"a": 1}]
    for _ in range(1500):
        kind = draws.choice([str, int, float, bool, list, dict])
        value = draws.choice([scraps(draws, 2), draws.choice(odd)])
        converted = convert(kind.__name__, value)
        assert converted is None or (type(converted), convert(kind.__name__, converted)) == (kind, converted)


@pytest.mark.parametrize("given", [{}, {"n": "many"}, {"n": True}, {"n": 1, "by": "size"}, {"n": 1, "m": 2}])
def test_arguments_that_do_not_fit_are_refused_with_the_signature(given):
    with pytest.raises(BadArguments, match=r"f\(n: int, by: "):
        check_arguments("f", parameters('n: int, by: Literal["cpu"] = "cpu"'), given)


def test_any_template_is_found_for_and_binds_a_request_with_other_values():
    draws, signature = random.Random(4), parameters("n: int, path: str, name: str")

    def values():
        path = "/" + "/".join(draws.choices(["var", "Log", "été", "a.b", "x-1"], k=draws.randint(1, 3)))
        return {"n": draws.randint(2, 999), "path": path, "name": draws.choice(["nginx", "Web-01", "почта"])}

    for _ in range(300):
        slots = draws.sample(["{n}", "{path}", "{name}"], 3)
        phrasing = " ".join(f"{draws.choice(['show', 'under', 'for', 'of the'])} {slot}" for slot in slots)
        old, new = values(), values()
        stored = json.dumps(make_template(phrasing.format(**old), signature, old).to_json())
        template = RequestTemplate.from_json(json.loads(stored))
        request = phrasing.format(**new | {"n": draws.choice([str, spell])(new["n"])})
        assert template.bind(request, tokenize(request), old) == new, request
        assert all(
            end in ends for end, ends in zip(template.ends, possible_ends(tokenize(request)), strict=True)
        )
        for changed in (f"do not {request}", f"{request} and reboot", f"{request} unless it is busy"):
            assert template.bind(changed, tokenize(changed), old) is None, changed


def test_any_text_is_read_without_a_crash_and_binds_only_its_own_words():
    draws, signature = random.Random(5), parameters("text: str, minutes: int = 5")
    for _ in range(800):
        example, given = scraps(draws), {"text": draws.choice(SCRAPS), "minutes": draws.choice([5, 120])}
        assert phrase_key(example) == phrase_key(f"  {example}\n")
        if labelled := label(Utterance(example), signature, given):
            assert ExampleStats([labelled]).examples == 1
        try:
            template = make_template(example, signature, given)
        except NotReplayable:
            continue
        request = example.replace(given["text"], scraps(draws, 2))
        found = template.bind(request, tokenize(request), given) or given
        assert found["text"] == given["text"] or found["text"].casefold() in request.casefold()


@pytest.mark.parametrize(
    ("request_", "passes"),
    [
        ("go ahead and switch on dark mode", True),
        ("um, switch on dark mode, please", True),
        ("turn on the darker colour scheme, thanks", True),
        ("turn off dark mode", False),
        ("disable dark mode", False),
        ("don't turn on dark mode", False),
        ("turn on dark mode if the sun has set", False),
        ("turn on dark mode and reboot", False),
        ("turn on dark mode, reboot", False),
        ("turn on dark mode at 9", False),
        ("turn it on", False),
    ],
)
def test_the_classifier_is_held_to_the_words_that_change_a_meaning(request_, passes):
    known = ["turn on dark mode", "switch dark mode on", "enable dark mode"]
    usage = ExampleStats(label(Utterance(text), (), {}) for text in known)
    assert (usage.objection(label(Utterance(request_), (), {})) is None) == passes
