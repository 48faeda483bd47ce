"""What a function's code may be and do."""

import random

import pytest

from synapse import Cartridge, Synapse
from synapse.errors import FunctionError
from synapse.functions.file_format import read_function, write_function
from synapse.functions.parser import MAX_CODE_CHARS, parse
from synapse.functions.types import Example
from tests.fakes.model import call
from tests.functions.teaching import function, refusal, reused, teach
from tests.shop import STOCK


async def test_limits_cannot_be_caught_and_the_sandbox_goes_on_working(app, model):
    await teach(app, model, "nothing", function("return ''", "blank()"))
    for body, complaint in [
        ('try:\n        return "a" * 10**10\n    except MemoryError:\n        return ""', "memory limit"),
        ("return f()", "recursion"),
        ("while True:\n        blank()", "200 function calls"),
        ("import time\n    time.sleep(31)", "only 30 s"),
        ('return "a" * 1_000_001', "more than 1,000,000"),
        ("return [[0] * 2000] * 2000", "more than 1,000,000"),
        ("return range(10**12)", "more than 1,000,000"),
        ("return 10**5000", "too large"),
        ("x = []\n    for _ in range(5000):\n        x = [x]\n    return x", "nested more than"),
        ("from pathlib import Path\n    Path('made').write_text('x')", "write_file"),
        ("hidden = discard\n    hidden(item='figs')", "discard"),
    ]:
        told = await refusal(app, model, function(body))
        assert complaint in told, body
    assert (await teach(app, model, "count figs", STOCK, item="figs")).answer == "2 figs"


async def test_a_function_can_wait_between_calls(app, model):
    code = function("import time\n    time.sleep(0.01)\n    return str(count(item='figs'))")
    assert (await teach(app, model, "figs, slowly", code)).answer == "2"


async def test_the_gate_and_the_loops_own_tools_are_closed_to_a_function(synapse, model, workspace):
    (workspace / ".env").write_text("PASSWORD=hunter2hunter2")
    for code, complaint in [
        (function("return read_file(path='.env')"), "SCOPE_DENIED:"),
        (function("return read_file(path='../elsewhere.txt')"), "SCOPE_DENIED:"),
        (function("return spawn_agent(task='x')"), "cannot call spawn_agent"),
        (function("return ask_user(question='x')"), "cannot call ask_user"),
        (function("return done(message='x')"), "cannot call done"),
        (function("return ''", "read_file()"), "is a tool's name"),
    ]:
        told = await refusal(synapse, model, code)
        assert complaint in told and "hunter2" not in told


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("", "exactly one top-level def"),
        (function("return ''") + function("return ''", "g()"), "exactly one top-level def"),
        (function("return ''") + "f()", "Do not call the function"),
        ("def f():\n    return ''", "needs a docstring"),
        ("async " + function("return ''"), "plain def"),
        (function("return ''", "f(n)"), "Parameter n needs"),
        (function("return ''", "f(n: set[int])"), "Parameter n needs"),
        (function("return ''", "f(n: int = len(''))"), "plain literal"),
        (function("return ''", "f(*names: str)"), "name each parameter"),
        (function("return ''", "sum()"), "Rename sum"),
        (function("return '\0'"), "not text|null"),
        (function("return " + "[" * 500 + "]" * 500), "nested"),
        ("#" * (MAX_CODE_CHARS + 1), "40,000"),
    ],
    ids=lambda value: value[:20],
)
def test_code_of_the_wrong_form_is_refused_with_what_to_do(code, complaint):
    with pytest.raises(FunctionError, match=complaint):
        parse(code)


def test_damaged_code_is_read_or_refused_and_never_crashes():
    draws = random.Random(1)
    text = '# example: top 5 -> {"n": 5}\n' + function(
        "return f'{n}'", "f(n: int = 5, o: Literal['a'] | None = None)"
    )
    refused = 0
    for _ in range(1500):
        at, other = draws.randrange(len(text)), draws.randrange(len(text))
        try:
            read_function(
                text[:at] + text[other : other + draws.randrange(4)] + text[at + draws.randrange(4) :]
            )
        except FunctionError:
            refused += 1
    assert 0 < refused < 1500


def test_any_example_survives_its_file():
    draws = random.Random(2)
    pieces = [
        "a",
        "->",
        "=>",
        "→",
        "{",
        "}",
        "{}",
        '"',
        "\\",
        " ",
        "\n",
        "\r",
        "\u2028",
        "#",
        "é",
        "磁盘",
        "example:",
    ]
    for _ in range(1000):
        request, value = ("".join(draws.choices(pieces, k=draws.randrange(1, 7))) for _ in range(2))
        arguments = draws.choice([{}, {"item": value}])
        if request.strip():
            _, read = read_function(write_function(STOCK, [Example(request, arguments)]))
            assert read == [Example(" ".join(request.split()), arguments)]


@pytest.mark.parametrize("opening", ["#example:", "# Example : ", "#\xa0example:\xa0", "## example:\t"])
def test_an_example_is_found_however_it_was_typed(opening):
    assert read_function(f'{opening}count figs => {{"item": "figs"}} {STOCK}')[1] == [
        Example("count figs", {"item": "figs"})
    ]


def test_code_is_the_same_whatever_its_variables_are_called():
    def digest(body):
        return parse(function(body, "f(a: int, b: int)")).digest

    one = digest("x, y = a, b\n    return str(x - y)")
    assert one == digest("left, right = a, b  # Both.\n    return str(left - right)")
    assert one != digest("x, y = a, b\n    return str(y - x)")
    assert one != digest("x, y = b, a\n    return str(x - y)")


async def test_a_value_that_is_not_text_is_rendered(app, model):
    code = function("return [{'item': name, 'low': count(item=name) < 20} for name in items()[:2]]")
    answer = (await teach(app, model, "stock table", code)).answer
    assert answer == "| item | low |\n| --- | --- |\n| apples | no |\n| pears | yes |"


async def test_a_function_that_ran_away_on_new_data_is_stopped_and_goes_to_the_model(app, model):
    code = function("return 'x' * 10 ** count(item=item)", "pad(item: str)")
    await teach(app, model, "pad for figs", code, item="figs")
    assert await reused(app, model, "pad for pears") is None
    assert "memory limit" in model.last_message


async def test_a_process_id_that_the_model_saw_cannot_be_written_in(model):
    host = Cartridge("host")

    @host.tool(effect="read")
    def pids() -> list[int]:
        """The workers' ids."""
        return [48213]

    async with Synapse([host], builtins=False) as app:
        code = function("return str(pid in pids())", "alive(pid: int = 48213)")
        assert "48213 written into it" in await refusal(app, model, code, call("pids"))
