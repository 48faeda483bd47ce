"""Loki's tools, against a stand-in that replies in the shapes of its HTTP API reference."""

import pytest

from tests.fakes.calls import open_tools
from tests.fakes.sites import Reply, Site

STREAMS = [
    {"stream": {"pod": "a"}, "values": [["1700000003000000000", "third"], ["1700000001000000000", "first"]]},
    {"stream": {"pod": "b"}, "values": [["1700000002000000000", "second"]]},
]
DATA = {
    "query_range": {"resultType": "streams", "result": STREAMS},
    "query": {"resultType": "vector", "result": [{"metric": {"n": n}, "value": [1, n]} for n in "27"]},
    "label/pod/values": ["a", "b"],
}


@pytest.fixture
def loki(monkeypatch):
    with Site(
        {f"/loki/api/v1/{path}": {"status": "success", "data": data} for path, data in DATA.items()}
    ) as site:
        monkeypatch.setenv("LOKI_URL", f"{site.url}/?tenant=shop")
        yield site


@pytest.fixture
async def tools(loki):
    async with open_tools("datasources") as opened:
        yield opened


async def test_streams_are_merged_by_time_and_a_cut_is_reported(tools):
    found = await tools.value("loki_logs", query='{pod=~".+"}', limit=2)
    assert ([each["line"] for each in found["lines"]], found["truncated"]) == (["second", "third"], True)


async def test_a_variable_is_escaped_and_the_tenant_is_sent(tools, loki):
    found = await tools.value("loki_logs", query='{pod="$pod"}', variables={"pod": 'a"}'})
    assert found["query"] == r'{pod="a\x22}"}'
    assert loki.requests[0].headers["x-scope-orgid"] == "shop"


async def test_a_metric_query_gives_the_highest_first(tools):
    found = await tools.value("loki_query", query='count_over_time({pod="a"}[1h])')
    assert [each["value"] for each in found["results"]] == [7, 2]


async def test_a_label_cannot_lead_to_another_endpoint(tools):
    assert (await tools.value("loki_labels", label="pod"))["values"] == ["a", "b"]
    await tools.error("invalid", "loki_labels", label="../../../../flush?")


async def test_a_syntax_error_is_passed_on(tools, loki):
    loki.otherwise = Reply("parse error at line 1", 400)
    assert "parse error" in await tools.error("invalid", "loki_labels")
