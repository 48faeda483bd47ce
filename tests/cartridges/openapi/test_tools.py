"""A configured API, from the config to the wire."""

import base64
import contextlib
import json

import pytest

from synapse import Synapse
from synapse.errors import ConfigError
from tests.fakes.model import call, define
from tests.fakes.sites import Reply, Site

TOKEN = "desk-0123456789"
TICKET = {
    "type": "object",
    "required": ["id", "title"],
    "properties": {"id": {"type": "integer", "readOnly": True}, "title": {"type": "string"}},
}
REFERENCE = {"$ref": "#/components/schemas/Ticket"}


def parameter(name, place, schema, **more):
    return {"name": name, "in": place, "schema": schema, **more}


SPEC = {
    "openapi": "3.0.3",
    "components": {"schemas": {"Ticket": TICKET}},
    "paths": {
        "/tickets": {
            "get": {
                "operationId": "listTickets",
                "summary": "My tickets",
                "parameters": [
                    parameter("status", "query", {"type": "string", "enum": ["open", "closed"]}),
                    parameter("tag", "query", {"type": "array", "items": {"type": "string"}}),
                    parameter("from", "query", {"type": "boolean"}),
                    parameter("X-Trace", "header", {"type": "string"}),
                    parameter("key", "query", {"type": "string"}),
                ],
                "responses": {
                    "200": {
                        "content": {"application/json": {"schema": {"type": "array", "items": REFERENCE}}}
                    }
                },
            },
            "post": {
                "requestBody": {"required": True, "content": {"application/json": {"schema": REFERENCE}}}
            },
        },
        "/tickets/{id}": {
            "parameters": [parameter("id", "path", {"type": "string"})],
            "get": {},
            "delete": {},
        },
    },
}
OPEN_TICKETS = '''def open_tickets() -> str:
    """My open tickets."""
    return ", ".join([ticket["title"] for ticket in desk__list_tickets(status="open")])
'''


@pytest.fixture
def desk():
    def reply(request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return Reply(f"Bad: {request.headers.get('authorization')}", 401)
        return site.tickets if request.method == "GET" else Reply(status=204)

    with Site(otherwise=reply) as site:
        site.tickets = [{"id": 1, "title": "Printer jam"}]
        yield site


@pytest.fixture
async def start(workspace, monkeypatch, model, desk):
    """Opens Synapse with the desk's entry, and these changes to it."""
    monkeypatch.setenv("SYNAPSE_TRUST", "true")
    monkeypatch.setenv("DESK_LOGIN", TOKEN)
    (workspace / "desk.json").write_text(json.dumps(SPEC))
    usual = {"openapi": "./desk.json", "base_url": f"{desk.url}/v2/"}
    usual["headers"] = {"Authorization": "Bearer ${DESK_LOGIN}"}

    async def start(approve=None, **changes):
        (workspace / ".synapserc").write_text(json.dumps({"cartridges": {"desk": {**usual, **changes}}}))
        return await stack.enter_async_context(Synapse(builtins=False, approve=approve))

    async with contextlib.AsyncExitStack() as stack:
        yield start


async def told(synapse, model, tool, **arguments):
    """What the model is told when it calls a tool."""
    model.script(call(tool, **arguments), "Done.")
    await synapse.ask("do it", fresh=True)
    return model.last_message


async def test_open_tickets_are_learned_once_and_then_read_live(start, model, desk, cli):
    model.script(define(OPEN_TICKETS))
    assert (await (await start()).ask("Show my open tickets")).answer == "Printer jam"
    desk.tickets.append({"id": 2, "title": "VPN down"})
    again = json.loads(cli("Show my open tickets", "--json").stdout)
    assert (again["answer"], again["model_calls"]) == ("Printer jam, VPN down", 0)
    assert [(request.path, request.query_text) for request in desk.requests] == [
        ("/v2/tickets", "status=open")
    ] * 2
    assert TOKEN not in json.dumps(model.requests)


async def test_the_model_is_shown_schemas_and_reply_shapes_but_no_supplied_parameter(start, model, desk):
    await told(await start(query={"key": "k"}), model, "desk__list_tickets")
    tools = {tool["function"]["name"]: tool["function"] for tool in model.requests[0]["tools"]}
    assert "Returns [{id: int, title: str}]" in tools["desk__list_tickets"]["description"]
    assert list(tools["desk__list_tickets"]["parameters"]["properties"]) == [
        "status",
        "tag",
        "from_",
        "X_Trace",
    ]
    assert tools["desk__post_tickets"]["parameters"]["properties"]["body"]["required"] == ["title"]
    assert desk.requests[0].query == {"key": ["k"]}


async def test_arguments_stay_text_in_the_path_query_and_headers(start, model, desk):
    synapse = await start()
    await told(synapse, model, "desk__list_tickets", tag=["a&b=c", "é"], from_=True, X_Trace="t")
    await told(synapse, model, "desk__get_tickets_by_id", id="a/b?c#{d}")
    listing, single = desk.requests
    assert (listing.query, listing.headers["x-trace"]) == ({"tag": ["a&b=c", "é"], "from": ["true"]}, "t")
    assert single.path == "/v2/tickets/a%2Fb%3Fc%23%7Bd%7D"
    assert "cannot be" in await told(synapse, model, "desk__get_tickets_by_id", id="../admin")
    assert "one line" in await told(synapse, model, "desk__list_tickets", X_Trace="a\r\nB: c")
    assert "open" in await told(synapse, model, "desk__list_tickets", status="lost")
    assert len(desk.requests) == 2


async def test_a_write_waits_for_approval(start, model, desk):
    model.script(call("desk__delete_tickets_by_id", id="1"))
    assert (await (await start()).ask("drop ticket 1")).status == "incomplete"
    assert desk.requests == []
    assert "204" in await told(
        await start(lambda _: True), model, "desk__post_tickets", body={"title": "New"}
    )
    assert (desk.requests[0].method, desk.requests[0].json) == ("POST", {"title": "New"})


async def test_a_credential_that_the_service_echoes_is_masked(start, model, desk, monkeypatch):
    monkeypatch.setenv("DESK_LOGIN", "wrong-0123456789")
    message = await told(await start(), model, "desk__list_tickets")
    assert "refused the credentials (401)" in message and "wrong-0123456789" not in message
    basic = await start(headers={}, username="me", password="${DESK_LOGIN}")
    pair = base64.b64encode(b"me:wrong-0123456789").decode()
    assert pair not in await told(basic, model, "desk__list_tickets")
    assert desk.requests[-1].headers["authorization"] == f"Basic {pair}"


async def test_a_short_password_is_masked_whatever_its_variable_is_called(start, monkeypatch):
    monkeypatch.setenv("DESK_LOGIN", "hunter2")
    synapse = await start(headers={}, username="me", password="${DESK_LOGIN}")
    assert synapse.secrets.mask("it said hunter2") == "it said [secret]"


async def test_credentials_follow_no_redirect_and_no_spec_to_another_server(start, model, desk):
    with Site({"/spec.json": SPEC}) as other:
        desk.pages["/v2/tickets"] = Reply(status=302, headers={"Location": other.url})
        synapse = await start(openapi=f"{other.url}/spec.json")
        assert "answered with a redirect" in await told(synapse, model, "desk__list_tickets")
        desk.pages["/spec.json"] = {**SPEC, "servers": [{"url": other.url}]}
        (fault,) = await (await start(openapi=f"{desk.url}/spec.json", base_url="")).registry.discover()
        assert "names another server" in fault
    assert [(request.path, "authorization" in request.headers) for request in other.requests] == [
        ("/spec.json", False)
    ]


def secured(workspace, schemes, *requirements):
    spec = {**SPEC, "components": {"securitySchemes": schemes}, "security": list(requirements)}
    (workspace / "desk.json").write_text(json.dumps(spec))


@pytest.mark.parametrize(
    ("scheme", "place", "sent"),
    [
        ({"type": "http", "scheme": "bearer"}, "authorization", f"Bearer {TOKEN}"),
        ({"type": "oauth2", "flows": {}}, "authorization", f"Bearer {TOKEN}"),
        ({"type": "apiKey", "in": "header", "name": "X-Key"}, "x-key", TOKEN),
        ({"type": "apiKey", "in": "cookie", "name": "sid"}, "cookie", f"sid={TOKEN}"),
        ({"type": "apiKey", "in": "query", "name": "key"}, "?", f"key={TOKEN}"),
    ],
)
async def test_a_token_goes_where_the_spec_says(start, model, desk, workspace, scheme, place, sent):
    secured(workspace, {"s": scheme}, {"s": []})
    await told(await start(headers={}, token="${DESK_LOGIN}"), model, "desk__list_tickets")
    assert {**desk.requests[0].headers, "?": desk.requests[0].query_text}[place] == sent
    assert TOKEN not in json.dumps(model.requests)


async def test_an_operation_that_needs_two_keys_gets_both(start, model, desk, workspace):
    schemes = {name: {"type": "apiKey", "in": "header", "name": name} for name in ("a", "b", "c")}
    secured(workspace, schemes, {"c": []}, {"a": [], "b": []})
    await told(await start(headers={}, credentials={"a": "1", "b": "2"}), model, "desk__list_tickets")
    assert [desk.requests[0].headers.get(name) for name in "abc"] == ["1", "2", None]


async def test_a_client_credentials_token_is_kept_and_renewed_when_refused(start, model, desk, workspace):
    flows = {"clientCredentials": {"tokenUrl": "/token"}}
    secured(workspace, {"s": {"type": "oauth2", "flows": flows}}, {"s": []})
    tokens = iter(["revoked-0123456789", TOKEN])
    desk.pages["/token"] = lambda _: {"access_token": next(tokens), "expires_in": 600}
    synapse = await start(headers={}, client_id="me", client_secret="pw", scopes=["read"])
    for _ in range(2):
        assert "Printer jam" in await told(synapse, model, "desk__list_tickets")
    grants = [(r.headers["authorization"], r.body) for r in desk.requests if r.path == "/token"]
    assert grants == [("Basic bWU6cHc=", b"grant_type=client_credentials&scope=read")] * 2


async def test_include_and_exclude_choose_the_tools(start):
    synapse = await start(include=["/tickets/*", "list_*"], exclude=["DELETE *"])
    await synapse.registry.discover()
    assert [name for name in synapse.registry.tools if "__" in name] == [
        "desk__list_tickets",
        "desk__get_tickets_by_id",
    ]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"openapi": "./lost.json"}, "lost.json"),
        ({"openapi": ".synapserc"}, "not an OpenAPI spec"),
        ({"base_url": ""}, '"base_url"'),
        ({"headers": {"X-Key": "${DESK_UNSET}"}}, "DESK_UNSET"),
        ({"credentials": {"key": "k"}}, 'no security scheme "key"'),
        ({"client_id": "me"}, '"token_url"'),
        ({"include": ["nothing"]}, "no operations"),
    ],
)
async def test_a_broken_entry_is_named_and_other_requests_still_work(start, model, changes, cause):
    synapse = await start(**changes)
    assert cause in (await synapse.registry.discover())[0]
    model.script("Hello.")
    assert (await synapse.ask("hello")).answer == "Hello."


async def test_a_misspelt_key_is_refused(start):
    with pytest.raises(ConfigError, match='unknown key "baseUrl"'):
        await start(baseUrl="x")
