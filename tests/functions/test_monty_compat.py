"""Functions written as models write them give what CPython gives, or are refused with the cause."""

import ast
import random
import shlex
import textwrap
import urllib.parse

import pytest

from synapse.errors import FunctionError
from synapse.functions.linker import refuse_faults
from synapse.functions.parser import parse
from synapse.functions.sandbox import Sandbox
from tests.fakes.model import call
from tests.functions.lessons import function, refusal, reused, teach

IDIOMS = [
    "d = {'a': 1, 'b': 3}\nreturn max(d, key=d.get), sorted(d, key=d.get, reverse=True)",
    "names = ['B', 'a']\nnames.sort(key=str.lower)\nreturn names, list(map(str.strip, [' a ']))",
    "import re\nreturn list(filter(re.compile('a').match, ['a', 'b'])), list(map('-'.join, ['ab']))",
    "import os\nreturn list(map(os.path.basename, ['/a/b'])), list(map(int, '12')), format(1e6, ',.0f')",
    "return next((x for x in [1, 2] if x > 1), None), next((x for x in []), 'none'), next(reversed([1, 2]))",
    "rows = (x for x in 'abc')\nreturn next(rows), next(rows), list(rows), next(filter(None, [0, 3]))",
    "import re\nreturn next(re.finditer('a', 'ba')).start(), next(enumerate('a')), next(zip('a', 'b'))",
    "import csv\nrows = csv.reader(['a,b', '1,\"2,3\"'])\nreturn next(rows), list(rows)",
    "d, l = {'a': 1, (1, 2): 2, 'c': 3}, [1, 2, 3, 4]\ndel d['a'], d[1, 2], l[0], l[1:]\nreturn d, l",
    "from collections import OrderedDict\nreturn list(OrderedDict.fromkeys('bab'))",
    "from datetime import UTC, datetime\nreturn datetime(2020, 1, 1, tzinfo=UTC).isoformat()",
    "import datetime as dt\nreturn dt.datetime.utcnow().tzinfo, str(dt.datetime.fromtimestamp(0, dt.UTC))",
    "from datetime import date\nreturn [d.day for d in map(date.fromisoformat, ['2020-01-02'])]",
    "from operator import itemgetter\nreturn sorted([(2, 1), (1, 2)], key=itemgetter(0)), itemgetter(0, 1)('ab')",
    "import heapq\nd = {'a': 1, 'b': 3}\nreturn heapq.nlargest(1, d, key=d.get), heapq.nsmallest(1, [2, 1])",
    "from heapq import nlargest\nd = {'a': 1, 'b': 3}\nreturn nlargest(1, d, key=d.get)",
    "from pathlib import PurePosixPath\nreturn PurePosixPath('/a/b.txt').suffix",
    "class Row:\n    def __init__(self):\n        self.a = 1\nreturn getattr(Row(), 'a'), hasattr(Row(), 'b')",
    "d = {'a': 1}\nreturn f\"{max(d, key=d.get)!r:>5} {d['a']:03}\"",
]


@pytest.fixture
async def sandbox():
    box = Sandbox()
    yield box
    await box.close()


async def run(sandbox, body, signature="f()", **arguments):
    code = parse(function(textwrap.indent(body, "    ").lstrip(), signature)).code
    refuse_faults(await sandbox.check(code, ""))
    return await sandbox.run(code, "f", arguments, None, 0.0), code


@pytest.mark.filterwarnings("ignore:datetime.datetime.utcnow")
async def test_everyday_idioms_give_what_cpython_gives(sandbox):
    for body in IDIOMS:
        value, code = await run(sandbox, body)
        names = {}
        exec(compile(ast.parse(code), "function", "exec"), names)
        assert value == names["f"](), body


async def test_any_text_is_quoted_as_the_standard_library_quotes_it(sandbox):
    draws = random.Random(3)
    texts = ["".join(draws.choices("a Z9'\"$;`\\\n/+%~é_-&?=中", k=draws.randrange(6))) for _ in range(400)]
    body = (
        "import shlex, urllib.parse\nfrom urllib.parse import quote_plus\n"
        "return [(shlex.quote(t), urllib.parse.quote(t), quote_plus(t)) for t in texts]"
    )
    value, _ = await run(sandbox, body, "f(texts: list[str])", texts=texts)
    assert value == [(shlex.quote(t), urllib.parse.quote(t), urllib.parse.quote_plus(t)) for t in texts]


async def test_what_the_sandbox_lacks_is_named_even_in_a_branch_that_is_not_taken(sandbox):
    for body, complaint in [
        ("if not 1:\n    import yaml\nreturn ''", "`import yaml` is not available.*with re, json"),
        ("if not 1:\n    from collections import ChainMap\nreturn ''", "ChainMap` is not available"),
        ("import shlex\nreturn shlex.split('a')", "no shlex.split"),
        ("import re\nreturn re.VERBOSE", "subset of Python"),
        ("print('the answer')", "Return the answer"),
        (
            "d = {'a': 1}\n\n# gone\ndel d['a']\nreturn max(d, key=d.get)",
            r"line 7: return max\(d, key=d.get\)",
        ),
        ("d = {'a': 1}\n\n# gone\ndel d['a']\nreturn missing", "Line 7: Name `missing`"),
    ]:
        with pytest.raises(FunctionError, match=complaint):
            await run(sandbox, body)


@pytest.mark.parametrize(
    ("written", "shown", "kind"),
    [
        ("n: 'int' = _LIMIT", "n: int = 5", "int"),
        ("n: int = 100 * 1024**2", "n: int = 104857600", "int"),
        ("n: Union[int, None] = None", "n: Union[int, None] = None", "int"),
        ("n: Annotated[bool, 'all'] = True", "n: Annotated[bool, 'all'] = True", "bool"),
        ("n: tuple[str, ...] = ('a',)", "n: tuple[str, ...] = ['a']", "list"),
        ("n: _Order = 'cpu'", "n: Literal['cpu', 'mem'] = \"cpu\"", "str"),
    ],
)
def test_parameters_may_be_written_in_the_usual_ways(written, shown, kind):
    code = "_LIMIT = 5\n_Order = Literal['cpu', 'mem']\n" + function("return ''", f"f({written})")
    (parameter,) = parse(code).parameters
    assert (str(parameter), parameter.type) == (shown, kind)


async def test_arguments_sent_as_json_text_or_in_another_case_are_understood(app, model):
    code = function("return f'{names} {by}'", "listed(names: list[str], by: Literal['name', 'stock'])")
    given = '{"names": "[\\"figs\\"]", "by": "Stock"}'
    model.script(call("define_function", code=code, arguments=given, final=True))
    assert (await app.ask("list figs by stock")).answer == "['figs'] stock"
    assert await reused(app, model, "list figs by stock") == "['figs'] stock"


async def test_a_model_is_told_how_to_call_a_stored_function_and_where_a_tool_cannot_be_called(app, model):
    await teach(app, model, "nothing", function("return 'x'", "blank()"))
    model.script(call("blank"), "gave up")
    await app.ask("something else")
    assert "is run with run_function" in model.last_message
    told = await refusal(app, model, function("return max(items(), key=lambda name: count(item=name))"))
    assert "Call it in a loop first" in told


async def test_a_path_that_the_model_made_absolute_is_learned_as_the_request_gave_it(
    synapse, model, workspace
):
    for name in ("a.txt", "b.txt"):
        (workspace / name).write_text(name)
    code = function("return read_file(path=path)", "show(path: str)")
    await teach(synapse, model, "recite a.txt", code, path=str(workspace / "a.txt"))
    assert await reused(synapse, model, "recite b.txt") == "b.txt"


async def test_a_set_of_status_codes_is_not_taken_for_a_figure_that_the_model_saw(app, model, shop):
    shop.stock["figs"] = 503
    look = call("count", item="figs")
    assert "503 written into it" in await refusal(app, model, function("return f'503 {items()}'"), look)
    model.script(look)
    code = function("return str(count(item='figs') in (502, 503))")
    assert (await teach(app, model, "is it a gateway error?", code)).answer == "True"
