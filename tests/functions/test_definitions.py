"""Definitions and calls as models write them."""

import pytest

from synapse.functions.hardcoded_values import hardcoded_value
from synapse.functions.parser import parse
from tests.fakes.model import call
from tests.functions.teaching import function, refusal, reused, teach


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


async def test_a_model_is_told_how_to_call_a_stored_function(app, model):
    await teach(app, model, "nothing", function("return 'x'", "blank()"))
    model.script(call("blank"), "gave up")
    await app.ask("something else")
    assert "is run with run_function" in model.last_message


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


@pytest.mark.parametrize(
    ("pattern", "figure"), [(r"failed \(98", None), ("Errno 98", None), ("pid 98", "98")]
)
def test_an_error_number_may_be_looked_for(pattern, figure):
    definition = parse(function(f"return {pattern!r}"))
    assert (
        hardcoded_value(definition, "why is it down?", "bind() failed (98: Address in use), pid 98") == figure
    )
