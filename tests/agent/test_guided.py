"""A small model is led to a function in short steps. With SYNAPSE_TEST_GGUF set, a real one is."""

import os

import pytest

from benchmarks import small_model, small_model_tasks
from synapse import Settings, Synapse
from synapse.agent.guided import assembly, sources, steps

GGUF = os.environ.get("SYNAPSE_TEST_GGUF") and os.path.abspath(os.environ["SYNAPSE_TEST_GGUF"])
ASKED = "how many rows of orders.csv have city Oslo?"
NAME = '{"function":"count_oslo_rows"}'
RIGHT = "\n    return sum(row['city'] == 'Oslo' for row in rows)\n```"


@pytest.fixture
async def small(model, workspace):
    (workspace / "orders.csv").write_text("\ufeffcity;price\nOslo;1\nRome;2\nOslo;3\n")
    async with Synapse(settings=Settings({"LLM_SMALL": "true"})) as app:
        yield app


async def test_two_bodies_that_agree_become_a_function_that_takes_new_values(small, model):
    model.script(NAME, RIGHT, "\n    return len([r for r in rows if r['city'] == 'Oslo'])")
    first = await small.ask(ASKED)
    assert (first.status, first.answer, first.function) == ("done", "2", "count_rows")
    second = await small.ask("how many rows of orders.csv have city Rome?")
    assert (second.answer, second.model_calls) == ("1", 0)


async def test_a_value_that_finds_nothing_goes_back_to_the_model(small, model):
    model.script(NAME, RIGHT, RIGHT)
    await small.ask(ASKED)
    assert (await small.ask("how many rows of orders.csv have city Olso?")).source == "model"


async def test_bodies_that_disagree_give_no_answer_and_no_function(small, model):
    model.script(NAME, *(f"\n    return len(rows) + {n}" for n in range(4)))
    result = await small.ask(ASKED)
    assert (result.status, result.answer) == ("incomplete", "")
    assert "count_oslo_rows" not in [function.name for function in await small.functions.list()]


async def test_a_body_that_fails_is_shown_its_error(small, model):
    model.script(NAME, "\n    return rows[0]['town']", RIGHT, RIGHT)
    assert (await small.ask(ASKED)).answer == "2"
    assert "KeyError" in model.requests[2]["messages"][-1]["content"]


async def test_a_body_that_reads_nothing_is_no_answer(small, model, workspace):
    (workspace / "notes.txt").write_text("a\n")
    model.script(NAME, *["\n    return len(path)"] * 4)
    assert (await small.ask("how many words are in notes.txt?")).status == "incomplete"


async def test_a_request_with_no_source_gets_the_full_loop_without_functions(small, model):
    model.script('{"source":"none"}', "Paris.")
    assert (await small.ask("what is the capital of France?")).answer == "Paris."
    assert not {"define_function", "run_function"} & set(model.offered)


@pytest.mark.parametrize(
    "request_", ["delete old.log", "why is a.log so big?", "what does app.py do", "fix the test"]
)
def test_orders_and_questions_of_judgement_are_no_lookups(request_):
    assert not steps.is_lookup(request_)


@pytest.mark.parametrize(
    ("request_", "line", "arguments", "lifted"),
    [
        ("top 3 words in a.txt", "return path.split()[3][:3]", {"number": 3}, "path.split()[3][:number]"),
        ("count .py files in a.txt", "return Path(path).glob('*.py')", {"name": ".py"}, "glob('*' + name)"),
        ("lines of a.txt with Oslo", "return path.lower() == 'oslo'", {"name": "Oslo"}, "== name.lower()"),
        ("lines of a.txt with c++", "return re.findall('c++', path)", {"name": "c++"}, "re.escape(name)"),
        ("status 404 in a.txt", "return path == '404'", {"number": 404}, "== str(number)"),
        ("errors in a.txt", "return 'error' in path", {}, "'error' in path"),
    ],
)
def test_a_constant_that_the_request_gives_becomes_a_parameter(request_, line, arguments, lifted):
    source = sources.GuidedInput("", {"path": "a.txt"})
    code = assembly.completed(f"def look_up(path: str):\n    {line}", request_, source)
    code, given = assembly.generalised(code, request_, source, 1, ())
    assert given == {"path": "a.txt", **arguments}
    assert lifted in code


@pytest.mark.skipif(not GGUF, reason="SYNAPSE_TEST_GGUF names no model")
@pytest.mark.timeout(1800)
def test_a_real_model_learns_a_function_that_answers_a_rewording():
    """It takes a model that can write a few lines of Python, such as SmolLM3-3B."""
    counts = small_model.measure(
        {"LLM_PROVIDER": "local", "LLM_MODEL": GGUF}, small_model_tasks.development()[:2]
    )
    assert counts["reused and right"] >= 1
    assert counts["reused and wrong"] == 0


async def test_a_tool_is_called_for_the_model_which_sees_a_row_of_its_result(small, model):
    body = "\n    return next(i['addresses'][0] for i in interfaces if i['name'] == 'lo')"
    model.script('{"source":"list_network_interfaces"}', '{"function":"lo_address"}', body, body)
    result = await small.ask("which address does the network interface lo have?")
    assert (result.answer, result.arguments) == ("127.0.0.1", {"name": "lo"})
    assert "interfaces is a list like [{'name': 'lo'" in model.requests[1]["messages"][-1]["content"]
