import pytest

from synapse.cartridges.openapi.client import ApiClient
from synapse.cartridges.openapi.routes import ApiRoute
from synapse.errors import BadArguments, ConfigError
from tests.cartridges.openapi.test_tools import SPEC
from tests.fakes.sites import Site


@pytest.mark.parametrize(
    ("route", "method", "fields", "sent"),
    [
        ("/tickets", None, {"title": "Jam"}, ("POST", "/tickets", "", b'{"title":"Jam"}')),
        ("/tickets?status=open", "get", {"from": True}, ("GET", "/tickets", "status=open&from=true", b"")),
        ("/tickets/{id}", None, {"id": "a@b c"}, ("GET", "/tickets/a%40b%20c", "", b"")),
        ("tickets/7", "DELETE", None, ("DELETE", "/tickets/7", "", b"")),
    ],
)
async def test_fields_go_where_the_spec_says(route, method, fields, sent):
    found = ApiRoute.find(SPEC, route, method)
    with Site() as site:
        api = ApiClient("desk", site.url)
        await api.call(found.operation, found.arguments(fields))
        await api.close()
    assert [(r.method, r.path, r.query_text, r.body) for r in site.requests] == [sent]


@pytest.mark.parametrize(
    ("route", "method", "words"),
    [
        ("/ticket", None, "Did you mean /tickets?"),
        ("/tickets", "PUT", "takes GET or POST"),
        ("/tickets/{number}", None, "Did you mean /tickets/{id}?"),
        ("/tickets?state=open", "GET", "no query parameter state"),
    ],
)
def test_a_route_that_the_spec_lacks_is_refused(route, method, words):
    with pytest.raises(ConfigError) as raised:
        ApiRoute.find(SPEC, route, method)
    assert words in str(raised.value)


def test_misspelt_and_missing_fields_are_named():
    route = ApiRoute.find(SPEC, "/tickets")
    assert route.field_errors(["titel"]) == [
        "POST /tickets has no field titel. Did you mean title?",
        "POST /tickets needs the field title.",
    ]
    with pytest.raises(BadArguments):
        route.arguments({"titel": "Jam"})
