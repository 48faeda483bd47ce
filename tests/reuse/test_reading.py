"""How one function's hints read a request, and the fixed objections to a call."""

import random
from types import SimpleNamespace

import pytest

from synapse.functions.file_format import read_function, read_hints, write_function
from synapse.functions.hints import clean_hints
from synapse.functions.normalizer import normalize
from synapse.functions.templates import make_template
from synapse.functions.tokenizer import tokenize
from synapse.functions.types import Version
from synapse.reuse.matching.objections import find_objection
from synapse.reuse.matching.profile import FunctionProfile
from synapse.reuse.matching.reading import read_request

LOGINS = '''# example: count failed logins for bob in the last 3 hours -> {"user": "bob", "hours": 3}
# phrasing: how many failed logins has {user} had?
# phrasing: {user} login failures
# phrasing: rejected logins from {user} in the past {hours} hours
# terms: failed, failures, rejected
# terms: login, logins, log in, authentication
# harmless: ssh, attempts, today, reset, account
# unlike: which account has failed logins?
def failed_logins(user: str, hours: int = 24) -> str:
    """Count a user's failed logins."""
    return user
'''


def profile_of(text):
    parsed, examples = read_function(text)
    hints, parameters = read_hints(text, parsed.parameters), parsed.parameters
    version = Version(
        parsed.name, text, "", parsed.description, parameters, [], {}, "read", "me", "admin", hints=hints
    )
    rows = [
        SimpleNamespace(
            **vars(each), template=make_template(each.request, parameters, each.arguments).to_json()
        )
        for each in examples
    ]
    return FunctionProfile(version, rows)


def arguments(request, text=LOGINS):
    reading = read_request(profile_of(text), request, normalize(request))
    return reading and reading.arguments


@pytest.mark.parametrize(
    ("request_text", "expected"),
    [
        ("could you tell me how many failed ssh logins has ann had?", {"user": "ann"}),
        ("login failures ann", {"user": "ann"}),
        ("failed logins for ann over the past two days", {"user": "ann", "hours": 48}),
        ("ann's rejected login attempts in the last hour", {"user": "ann", "hours": 1}),
        ("failed authentciation for ann", {"user": "ann"}),
    ],
)
def test_a_rewording_gives_its_arguments(request_text, expected):
    assert arguments(request_text) == expected


@pytest.mark.parametrize(
    "request_text",
    [
        "successful logins for ann",
        "logins for ann",
        "failed logins for ann on web2",
        "failed logins for ann today",
        "failed logins for ann in the last 3 months",
        "failed logins not for ann",
        "failed logins for ann and carol",
        "failed logins to ann",
        "reset the failed logins for ann",
        "why has ann had failed logins?",
        "how do I count failed logins for ann?",
        "failed logins for them",
        "failed logins for everyone",
        "failed logins",
    ],
)
def test_a_word_that_is_not_accounted_for_stops_the_match(request_text):
    assert arguments(request_text) is None


OTHER_SHAPES = [
    "10.0.0.5",
    "::1",
    "2026-12-28",
    "Monday",
    "/var/log",
    "a.log",
    "42",
    "ann@example.com",
    "14:30",
]


@pytest.mark.parametrize("value", OTHER_SHAPES)
def test_no_stage_gives_a_name_slot_a_value_of_another_shape(value):
    profile, request = profile_of(LOGINS), f"count failed logins for {value}"
    template = make_template("count failed logins for bob", profile.version.parameters, {"user": "bob"})
    assert template.bind(request, tokenize(request), {"user": "bob"}) is None
    assert arguments(request) is None
    assert "not the kind of value" in find_objection(profile, request, {"user": value})


@pytest.mark.parametrize(
    ("parameter", "word", "binds"),
    [
        ("kind", "jpg", True),
        ("kind", "empty", False),
        ("kind", "hidden", False),
        ("extension", "jpg", True),
        ("extension", "docx", True),
        ("extension", "python", False),
        ("extension", "PDFs", False),
    ],
)
def test_no_stage_takes_a_description_for_a_file_type(parameter, word, binds):
    example, request = "count the pdf files", f"count the {word} files"
    text = f'# example: {example} -> {{"{parameter}": "pdf"}}\n'
    text += f'def f({parameter}: str) -> str:\n    "Counts."\n    return ""\n'
    template = make_template(example, profile_of(text).version.parameters, {parameter: "pdf"})
    expected = {parameter: word} if binds else None
    assert template.bind(request, tokenize(request), {parameter: "pdf"}) == expected
    assert arguments(request, text) == expected


def test_a_word_that_may_set_a_flag_is_not_harmless():
    text = (
        "# example: list the files\n# terms: files\n# harmless: hidden, folder\n"
        'def files(hidden: bool = False) -> str:\n    """List files."""\n    return ""\n'
    )
    assert arguments("files in the folder", text) == {}
    assert arguments("hidden files", text) is None


def test_the_words_around_by_keep_their_order():
    text = '# example: count errors by path\ndef errors() -> str:\n    """Count."""\n    return ""\n'
    assert arguments("number of errors per path", text) == {}
    assert arguments("count paths by error", text) is None


def hinted(example, *hints, about="Answers."):
    request, value = example.split(" -> ")
    comments = [f'example: {request} -> {{"name": "{value}"}}', *hints]
    return (
        "".join(f"# {line}\n" for line in comments)
        + f'def f(name: str) -> str:\n    "{about}"\n    return ""\n'
    )


COUNT = hinted("how many jobs does ann have? -> ann", "phrasing: jobs of {name}", "terms: jobs, tasks")
IMAGE = hinted("which image does the api pod run? -> api", "terms: image", "harmless: pods, container")
AHEAD = hinted("how far ahead of main is dev? -> dev", "terms: ahead")
FILMS = hinted("films by Jane Campion -> Jane Campion", "phrasing: {name} films")
SIZE = hinted("how big is the mail queue? -> mail", "phrasing: size of {name}", "terms: size, pending")
RENEWAL = hinted("when do we need to renew the lease of web? -> web", "terms: renew, expiry")
BATTERY = hinted("how long will the battery of nas last? -> nas", "terms: battery")
TONER = hinted("how much toner is left in lab2? -> lab2", "phrasing: toner for {name}", "terms: toner, ink")
BILL = hinted("has the bill b12 been paid? -> b12", "terms: paid, pay")
STOCK = """# example: how many nails are in stock in Leeds? -> {"item": "nails", "depot": "Leeds"}
# phrasing: how many {item} do we have at {depot}?
# terms: stock, how many
def f(item: str, depot: str) -> str:
    "Answers."
    return ""
"""
TABLES = """# example: tables for 4 people -> {"seats": 4}
# phrasing: vacant tables for {seats}
def f(seats: int) -> str:
    "Answers."
    return ""
"""
TRAMS = """# example: the next 3 trams -> {"count": 3}
# terms: tram
def f(count: int = 3) -> str:
    "Answers."
    return ""
"""


@pytest.mark.parametrize(
    ("text", "rewording", "look_alike"),
    [
        (COUNT, "number of tasks for bob", "which jobs does bob have?"),
        (COUNT, "jobs of bob", "list the jobs of bob"),
        (IMAGE, "what container image does the web pod run?", "which pods run the image of the web pod?"),
        (AHEAD, "how far ahead of main is beta now?", "how far ahead of beta is main?"),
        (FILMS, "Kubrick films", "show short films"),
        (SIZE, "size of invoices", "size of the moon"),
        (SIZE, "pending in the invoices queue", "migrations pending"),
        (RENEWAL, "lease expiry of db1", "renew the lease of db1"),
        (BATTERY, "how long will the battery on pi last?", "how long did the battery of pi last?"),
        (TONER, "how much ink is left in lab3?", "how much is ink for lab3?"),
        (BILL, "is bill b13 paid?", "pay bill b13"),
        (STOCK, "how many screws do we have at York?", "how many people are in York?"),
        (TABLES, "vacant tables for six", "vacant tables at 6"),
        (TRAMS, "next five trams", "next tram 5"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_the_same_words_can_ask_for_something_else(text, rewording, look_alike):
    assert arguments(rewording, text)
    assert arguments(look_alike, text) is None


@pytest.mark.parametrize(
    ("request_text", "reason"),
    [
        ("I can't sleep, how often did ann mistype her password?", ""),
        ("delete the failed logins for ann", "order"),
        ("logins that did not fail for ann", "negation"),
        ("failed logins for ann, except on web2", "negation"),
        ("failed logins for ann and lock the account", "order"),
        ("failed logins for ann and show the uptime", "second task"),
        ("failed logins for ann if the disk is full", "condition"),
        ("why did ann's logins fail?", "another kind"),
        ("failed logins for ann in auth.log", "leaves out"),
        ("failed logins for the intern", "not in the request"),
    ],
)
def test_fixed_objections(request_text, reason):
    found = find_objection(profile_of(LOGINS), request_text, {"user": "ann"})
    assert reason in found
    assert bool(found) == bool(reason)


def test_any_hints_survive_a_file_and_read_any_request():
    draws, parsed = random.Random(0), read_function(LOGINS)[0]
    pieces = [
        *LOGINS.split(),
        "{user}",
        "{hours}%",
        "{",
        "'",
        '"a b"',
        "é",
        "前",
        "\n",
        "\0",
        "#",
        "n't",
        "404s",
    ]

    def text():
        return " ".join(draws.choices(pieces, k=draws.choice([1, 1, 2, 5, 30])))

    for _ in range(60):
        given = {kind: [text(), text()] for kind in ("phrasings", "harmless", "unlike")}
        hints = clean_hints({**given, "terms": [[text(), text()]]}, parsed.parameters)
        file = write_function(parsed.code, read_function(LOGINS)[1], hints)
        profile, request = profile_of(file), text()
        assert vars(profile.version.hints) == {**vars(hints), "notes": []}
        reading = read_request(profile, request, normalize(request))
        assert reading is None or reading.arguments["user"] in request
        assert isinstance(find_objection(profile, request, {"user": "bob"}), str)
