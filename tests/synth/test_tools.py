import json

import pytest

from synapse.errors import ConfigError, NotFound
from synapse.synth import InputWarning, ObjectStore, Synth, Tool, TransitionFailed
from tests.needs import free_port, need_data
from tests.synth.machines import machine, one, step, value

OK = {"status": 200, "success": True}
PICTURE = {"key": "out", "tool": "svc", "route": "/api/file"}


async def test_a_call_posts_the_map_unasked_and_is_audited(service, synapse):
    given = {"whole": "rows", "text": "n={{ rows | length }}", "word": "literal", "number": 3}
    output = {"tool": "svc", "route": "/api/echo", "input_name_map": given}
    found = await value(output, {"rows": [1, 2]}, tools=[service.tool()], user="ann")
    sent = {"whole": [1, 2], "text": "n=2", "word": "literal", "number": 3}
    assert (found["got"], found["response_headers"]) == (sent, OK)
    entries = await synapse.audit.entries()
    assert [(e.phase, e.tool, e.caller) for e in entries] == [
        (p, "svc__api_echo", "ann") for p in ("outcome", "intent")
    ]


async def test_a_services_credentials_are_sent_and_masked(service):
    tool = service.tool(headers={"Authorization": "Bearer a-long-service-key"})
    found = await value({"tool": "svc", "route": "/api/echo"}, tools=[tool])
    assert found["authorization"] == "Bearer [secret]"
    assert "service-key" not in repr(tool)


@pytest.mark.parametrize("has_spec", [True, False])
@pytest.mark.parametrize(
    ("output", "method"),
    [
        ({"route": "GET /api/items/{name}"}, "GET"),
        ({"route": "/api/items/{name}", "method": "delete"}, "DELETE"),
    ],
)
async def test_fields_go_in_the_path_and_the_query(service, output, method, has_spec):
    tool = service.tool() if has_spec else Tool("svc", service.url)
    found = await value(
        {"tool": "svc", "input_name_map": {"name": "a b@c?", "limit": 3}, **output}, tools=[tool]
    )
    assert found == {"method": method, "name": "a b@c?", "query": "limit=3", "response_headers": OK}


async def test_a_fetched_spec_gives_the_method_and_where_the_token_goes(service, synapse):
    tool = Tool("svc", api_spec=f"{service.url}/openapi.json", token="a-long-service-key")
    assert (await value({"tool": "svc", "route": "/api/private"}, tools=[tool]))["known"]
    assert [(entry.phase, entry.effect) for entry in await synapse.audit.entries()] == [("outcome", "read")]


@pytest.mark.parametrize(
    ("route", "message"),
    [("/api/refuse", r"\(422\).*No such animal"), ("/api/crash", r"\(500\)\. Out of order")],
)
async def test_a_refused_call_fails_its_transition(service, route, message):
    with pytest.raises(TransitionFailed, match=message):
        await value({"tool": "svc", "route": route}, tools=[service.tool()])


async def test_a_refusal_is_data_if_a_guard_reads_its_outcome(service):
    config = machine(
        step("go", "a", "b", {"key": "reply", "tool": "svc", "route": "/api/refuse"}, after="on"),
        step("on", "b", "refused", inputs=["reply"], when="not reply.response_headers.success"),
    )
    synth = Synth(config, tools=[service.tool()])
    reply = (await synth.trigger("go"))["reply"]
    assert reply == {"detail": "No such animal.", "response_headers": {"status": 422, "success": False}}
    assert synth.current_state() == "refused"


async def test_any_status_keeps_a_refusal_that_is_not_json(service):
    found = await value({"tool": "svc", "route": "/api/crash", "any_status": True}, tools=[service.tool()])
    assert found == {"body": "Out of order", "response_headers": {"status": 500, "success": False}}


async def test_a_service_that_is_down_fails_the_transition():
    with pytest.raises(TransitionFailed, match="be reached"):
        await value(PICTURE, tools=[Tool("svc", f"http://127.0.0.1:{free_port()}")])


@pytest.mark.parametrize("where", [None, "files"])
async def test_a_file_goes_to_the_store(service, where):
    synth = one(PICTURE, tools=[service.tool()], store=where and ObjectStore(where))
    found = (await synth.trigger("go"))["out"]
    assert (found["mime_type"], found["response_headers"]) == ("png", OK)
    assert found["url"].endswith(f"/{found['file_name']}")
    assert synth.store.get(found["file_name"]) == service.file
    for name in ("absent.png", "../files"):
        with pytest.raises(NotFound):
            synth.store.get(name)


async def test_a_file_round_trips_through_s3(service, monkeypatch):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", free_port(), verbose=False)
    server.start()
    try:
        monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "testing")
        s3 = boto3.client("s3", region_name="us-east-1")
        s3.create_bucket(Bucket="pictures")
        synth = one(PICTURE, tools=[service.tool()], store=ObjectStore("s3://pictures/made"))
        name = (await synth.trigger("go"))["out"]["file_name"]
        assert synth.memory["out"]["url"] == f"s3://pictures/made/{name}"
        assert s3.get_object(Bucket="pictures", Key=f"made/{name}")["Body"].read() == service.file
        assert synth.store.get(name) == service.file
    finally:
        server.stop()


def test_an_unknown_kind_of_store_is_refused():
    with pytest.raises(ConfigError, match="Cannot open the object store"):
        ObjectStore("nonsense://bucket")


async def test_the_published_tool_synth_runs_to_its_last_state(service, model):
    model.script('"Both purr."')
    tools = [service.tool("hello_world"), service.tool("text_to_speech")]
    synth = Synth(need_data("synths/tool_synth.yml"), tools=tools)
    assert (await synth.trigger("say_hello", {"animal": "cat"}))["hello_animal"] == "Hello, cat!"
    await synth.trigger("say_hello_2")
    with pytest.warns(InputWarning):
        await synth.trigger("create_ideas", {"animal_2": "cheetah"})
    assert "Animal 1: cat Animal 2: cheetah" in model.last_message
    spoken = (await synth.trigger("synthesise"))["spoken_idea"]
    assert (synth.current_state(), spoken["mime_type"]) == ("idea_spoken", "mpeg")
    assert synth.store.get(spoken["file_name"]) == service.file
    assert service.calls == [("hello", "cat"), ("hello", "cat"), ("speak", '"Both purr."')]


@pytest.mark.filterwarnings("ignore::synapse.synth.InputWarning")
async def test_the_published_post_generator_runs_to_its_last_state(service, model):
    topics = [{"title": f"Topic {n}", "summary": "About anvils."} for n in range(5)]
    hashtags = [{"hashtag": f"#anvil{n}"} for n in range(10)]
    company = {"company_name": "Acme", "company_description": "Anvils"}
    model.script(*map(json.dumps, (company, topics[:4], topics, topics, hashtags)), "# Outline", "# Post")
    synth = Synth(need_data("synths/linkedin_post_generator.yml"), tools=[service.tool("scrape")])
    await synth.trigger("autofill_company_info", {"company_url": "acme.example"})
    assert "We make anvils" in model.last_message
    assert (synth.current_state(), synth.memory["company_name"]) == ("company_information", ["Acme"])
    await synth.trigger("create_ideas")
    assert (await synth.trigger("regenerate_ideas"))["hashtag_suggestions"] == hashtags
    await synth.trigger("select_topic", {"topic": topics[:1]})
    assert (synth.current_state(), synth.memory["post_content"]) == ("post_content", "# Post")
    assert {(body["model"], body["temperature"]) for body in model.requests} == {("gpt-4o", 0.2)}
