import contextlib

import pytest

from synapse.cartridges import http_client
from synapse.cartridges.http_client import HttpClient, RemoteService
from synapse.errors import BadArguments, Unavailable
from tests.fakes.sites import Reply, Site


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        yield site


async def get(site, reply, **options):
    site.otherwise = reply
    client = HttpClient(RemoteService("Shop", "SHOP_URL", "SHOP_KEY"), **options)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(client.close)
        return client.json(client.check(await client.fetch("GET", f"{site.url}/items", query={"q": "a b+c"})))


async def test_a_space_in_a_query_is_percent_encoded(site):
    assert await get(site, [1]) == [1]
    assert site.requests[-1].query_text == "q=a%20b%2Bc"


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (Reply("", 302, {"Location": "/login?key=1"}), Unavailable, "redirect to /login. Check SHOP_URL"),
        (Reply([{"errorMessage": "No title"}], 400), BadArguments, r"\(400\). No title$"),
        (Reply("", 401), Unavailable, "Check SHOP_KEY"),
        (Reply("", 404), Unavailable, "does not know /items"),
        (Reply("Slow down", 429), Unavailable, "Slow down"),
        (Reply("<html>nginx</html>", 502), Unavailable, r"\(502\).$"),
        (Reply("<html>Sign in</html>"), Unavailable, "other than JSON"),
    ],
)
async def test_each_failure_has_its_error(site, reply, kind, words):
    with pytest.raises(kind, match=words):
        await get(site, reply)


async def test_a_404_on_a_route_that_the_caller_chose_is_bad_arguments(site):
    with pytest.raises(BadArguments, match="No such item"):
        await get(site, Reply("No such item", 404), own_routes=False)


async def test_a_long_error_is_not_cut_inside_a_secret(site):
    with pytest.raises(BadArguments, match=r"x …$"):
        await get(site, Reply("x " * 295 + "secret-0123456789", 400))


async def test_a_reply_over_the_limit_is_refused(site, monkeypatch):
    monkeypatch.setattr(http_client, "MAX_REPLY_BYTES", 1000)
    with pytest.raises(BadArguments, match="limit of 1,000 bytes"):
        await get(site, ["x" * 1000])
