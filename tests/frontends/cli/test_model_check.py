import re

import pytest

from synapse.frontends.cli.model_check import check_model
from synapse.settings import Settings
from tests.fakes.model import call, define

STOCK = '''def bolts_in_stock() -> str:
    """How many bolts are in stock."""
    return f"{stock_level(item='bolts')} bolts"
'''


def last_number(body):
    said = [m["content"] for m in body["messages"] if m["role"] == "tool"]
    return re.search(r"\d{3}", said[-1])[0]


async def findings():
    return {check.name.removeprefix("model: "): check for check in await check_model(Settings())}


async def test_a_capable_model_passes_and_nothing_is_stored(model, tmp_path):
    model.script(define(STOCK), last_number)
    found = await findings()
    assert {name: check.status for name, check in found.items()} == dict.fromkeys(
        ["tool call", "second turn", "function", "cost"], "ok"
    )
    assert re.match(r"Model calls: 2\. Tokens: 200 in, 40 out\..*\$0\.0001", found["cost"].detail)
    assert not (tmp_path / "home").exists()


async def test_a_model_that_keeps_no_function_is_a_warning(model):
    look = call("stock_level", item="bolts")
    model.script(look, last_number, last_number, look, last_number)
    assert (await findings())["function"].status == "warn"


@pytest.mark.parametrize(("replies", "advice"), [(["About 50."], "SYNAPSE_MODE=proxy"), ([], "refused")])
async def test_a_failure_says_why_and_makes_no_further_call(replies, advice, model):
    model.script(*replies)
    found = await findings()
    assert (found["tool call"].status, len(model.requests)) == ("fail", 1)
    assert advice in found["tool call"].detail
