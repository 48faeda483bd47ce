import asyncio
import json

import pytest

from synapse.synth import RAG, QdrantRAG, RAGConfig, Synth, TransitionFailed
from tests.fakes.model import call, define
from tests.shop import STOCK
from tests.synth.machines import TEXT, events, machine, one, step, value

ROWS = {"rows": [{"n": 1}, {"n": 2}]}


@pytest.mark.parametrize(
    ("output", "memory", "expected"),
    [
        (
            {"append": ["x", "absent", "no", "zero"]},
            {"out": [1], "x": [2], "no": None, "zero": 0},
            [1, [2], 0],
        ),
        ({"append": ["x"]}, {"x": "a"}, ["a"]),
        (
            {"interleave": ["rows", "names", "more"]},
            {**ROWS, "names": ["a", "b", "c"], "more": [{"m": 0}]},
            [{"n": 1, "interleave": "a", "m": 0}, {"n": 2, "interleave": "b"}, {"interleave": "c"}],
        ),
        ({"jinja": "  {% for r in rows %}\n  - {{ r.n }}\n  {% endfor %}\n"}, ROWS, "- 1\n- 2"),
        ({"jinja": "{{ x }}"}, {"x": "<b>{{ 7 * 7 }}</b>"}, "<b>{{ 7 * 7 }}</b>"),
        *[({"reset": True}, {"out": full}, type(full)()) for full in ("x", [1], {"a": 1}, 3, 1.5, True)],
        ({"jq": ".rows[].n"}, ROWS, [1, 2]),
        ({"jq": ".rows[]", "schema": {"type": "object"}}, ROWS, {"n": 1}),
        ({"jq": ".rows[].n | tostring", "schema": TEXT}, ROWS, "1"),
        ({"jq": ".rows[0].n"}, ROWS, [1]),
        *[({"jq": empty}, {"out": "kept", **ROWS}, "kept") for empty in ("empty", ".absent", ".absent[]")],
        ({"jq": "env.PATH, $ENV.PATH"}, {"out": "kept"}, "kept"),
        ({}, {"out": "kept"}, "kept"),
        ({"jinja": "{{ tries + 1 }}", "schema": {"type": "integer"}}, {"tries": 0}, 1),
        ({"jinja": "{{ n / 2 }}", "schema": {"type": "integer"}}, {"n": 4}, 2),
        ({"jinja": "{{ n > 1 }}", "schema": {"type": "boolean"}}, {"n": 0}, False),
        ({"jinja": "{{ rows }}", "schema": {"type": "array"}}, ROWS, ROWS["rows"]),
        ({"jinja": "007", "schema": TEXT}, {}, "007"),
        ({"jinja": "{{ r }}", "loop": {"matrix": {"r": [1]}}, "schema": {"type": "number"}}, {}, [1]),
        ({"jq": ".tries + 1", "schema": {"type": "integer"}}, {"tries": 0}, 1),
        ({"jq": ".tries > 1", "schema": {"type": "boolean"}}, {"tries": 0}, False),
        ({"jq": "[.rows[].n]", "schema": {"type": "array", "items": {"type": "integer"}}}, ROWS, [1, 2]),
        ({"jinja": "{{ d.items }} {{ d.items() | list | length }}"}, {"d": {"items": 5}}, "5 1"),
        ({"jq": ".x", "jinja": "first", "reset": True}, {"x": 1}, "first"),
        ({"append": [], "reset": False, "prompt": None, "jq": ".x"}, {"x": 1}, [1]),
        (
            {"jinja": "{{ r }}", "loop": {"matrix": [{"r": "names"}, {"r": [1]}]}},
            {"names": ["a", "b"]},
            ["a", "b", "1"],
        ),
        ({"jinja": "{{ r }}", "loop": {"matrix": [{"r": "absent"}]}}, {}, []),
    ],
)
async def test_operations(output, memory, expected):
    found = await value(output, memory)
    assert (found, type(found)) == (expected, type(expected))


async def test_templates_see_declared_inputs_as_they_are_at_that_moment():
    outputs = [{"key": "x", "jinja": "{{ x }}!"}, {"key": "y", "jinja": "{{ x }} {{ absent }}"}]
    synth = one(*outputs, memory={"x": "a"}, inputs=["x", "absent"])
    assert await synth.trigger("go") == {"x": "a!", "y": "a! None"}


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ({"jinja": "{{ hidden }}"}, "'hidden' is undefined. Declare it"),
        ({"jinja": "{{ ''.__class__.__mro__ }}"}, "unsafe"),
        ({"jinja": "{{ 'x' * 10**9 }}"}, "too large"),
        ({"jinja": "{{ 9 ** 9999999 }}"}, "too large"),
        ({"jinja": "{% include 'file' %}"}, "template failed"),
        ({"jinja": "{{ open"}, "not valid"),
        ({"jq": ".["}, "jq program is not valid"),
        ({"jq": 'import "file" as f; .'}, "jq program is not valid"),
        ({"jq": ".hidden.deeper"}, "jq failed"),
        ({"udf": "missing"}, "no UDF named missing"),
        ({"interleave": ["hidden"]}, "hidden must be a list"),
        ({"prompt": "hello"}, "needs a schema"),
        ({"tool": "svc", "route": "/x"}, "no tool named svc"),
        ({"jinja": "many", "schema": {"type": "integer"}}, "not of type 'integer'"),
        ({"jinja": "1,000", "schema": {"type": "integer"}}, "not of type 'integer'"),
        ({"jinja": "c", "schema": {"type": "string", "enum": ["a"]}}, "not one of"),
        ({"jq": "1, 2", "schema": {"type": "integer"}}, "gave 2 results"),
        ({"jq": "{m: 1}", "schema": {"type": "object", "required": ["n"]}}, "required property"),
    ],
)
async def test_a_faulty_output_names_the_cause(output, message):
    with pytest.raises(TransitionFailed, match=message):
        await value(output, {"hidden": 1}, inputs=[])


async def test_a_template_cannot_change_memory():
    synth = one({"key": "out", "jinja": "{% do rows.append(1) %}{{ rows | length }}"}, memory=ROWS)
    await synth.trigger("go")
    assert synth.memory == {**ROWS, "out": "3"}


async def test_loop_items_run_concurrently_and_keep_their_order():
    together, running, most = asyncio.Barrier(3), set(), []

    async def double(memory):
        running.add(memory["n"])
        await together.wait()
        most.append(len(running))
        running.remove(memory["n"])
        return memory["n"] * 2

    output = {"udf": "double", "loop": {"matrix": [{"n": list(range(6))}], "concurrency": 3}}
    assert await value(output, user_defined_functions={"double": double}) == [0, 2, 4, 6, 8, 10]
    assert max(most) == 3


async def test_any_tool_of_synapse_is_called_through_the_gate(app, shop):
    count = {"tool": "count", "input_name_map": {"item": "fruit"}}
    assert await value(count, {"fruit": "pears"}, host=app) == 12
    order = {"tool": "order", "input_name_map": {"item": "{{ fruit }}"}}
    with pytest.raises(TransitionFailed, match="needs approval"):
        await value(order, {"fruit": "pears"}, host=app)
    assert await value(order, {"fruit": "figs"}, host=app, approve=lambda _: True) == "ordered"
    assert shop.orders == ["figs"]


async def test_a_caller_keeps_their_role(app):
    from synapse import Caller

    order = {"tool": "order", "input_name_map": {"item": "figs"}}
    with pytest.raises(TransitionFailed, match="SCOPE_DENIED: order needs the moderator role"):
        await value(order, host=app, user=Caller("ann"), approve=lambda _: True)


async def test_the_agent_learns_once_and_a_function_can_be_named(app, model):
    model.script(define(STOCK, item="apples"))
    asked = {"agent": "how many {{ fruit }} are in stock"}
    assert await value(asked, {"fruit": "apples"}, host=app) == "731 apples"
    assert await value(asked, {"fruit": "pears"}, host=app) == "12 pears"
    named = {"function": "stock_of", "input_name_map": {"item": "plums"}}
    assert await value(named, host=app) == "3 plums"
    assert len(model.requests) == 1


async def test_the_agent_is_offered_only_the_tools_named_and_may_give_data(app, model):
    model.script(call("count", item="figs"), '```json\n{"figs": 2}\n```')
    asked = {"agent": "count the figs", "tools": ["count"], "schema": {"type": "object"}}
    assert await value(asked, host=app) == {"figs": 2}
    assert "count" in model.offered
    assert "order" not in model.offered


async def test_rag_gives_what_the_users_runner_returns():
    class Mine(RAG):
        async def query(self, prompt, rag_config):
            return [prompt, rag_config]

    output = {"key": "out", "rag": "about {{ x }}", "operation": "query", "rag_config": {"n": 7}}
    config = machine(step("go", "a", "b", output, inputs=["x"]), default_rag_config={"collection_name": "c"})
    found = await Synth(config, {"x": "tofu"}, rag_runner=Mine()).trigger("go")
    assert found["out"] == ["about tofu", RAGConfig(collection_name="c", n=7)]


DOCUMENTS = ["Press the tofu before frying it.", "Restart nginx after a change.", "Silken tofu suits soup."]
METADATA = [{"kind": "firm"}, {"kind": "ops"}, {"kind": "soft"}]
SOFT = {"rag": "tofu", "operation": "query", "rag_config": {"filters": {"kind": "soft"}}}


async def test_rag_searches_the_knowledge_base_by_default(synapse):
    from synapse.knowledge.knowledge_base import KnowledgeBase

    await KnowledgeBase(synapse.db, synapse.settings).add_texts(DOCUMENTS, METADATA)
    assert [hit["text"] for hit in await value({"rag": "restart nginx"})] == [DOCUMENTS[1]]
    assert [hit["text"] for hit in await value(SOFT)] == [DOCUMENTS[2]]


async def test_rag_searches_a_local_qdrant_with_the_real_embedder(tmp_path, monkeypatch):
    pytest.importorskip("qdrant_client")
    monkeypatch.delenv("SYNAPSE_EMBEDDER")
    runner = QdrantRAG("notes", str(tmp_path / "qdrant"))
    for _ in range(2):
        await runner.embed(DOCUMENTS, METADATA)
    found = await value({"rag": "reload the web server", "rag_config": {"n": 5}}, rag_runner=runner)
    assert (len(found), found[0]["text"]) == (3, DOCUMENTS[1])
    assert [hit["metadata"] for hit in await value(SOFT, rag_runner=runner)] == [{"kind": "soft"}]
    await runner.close()


async def test_jq_reads_values_that_json_lacks():
    import datetime

    synth = one(
        {"key": "out", "jq": ".day"},
        memory={"day": datetime.date(2020, 1, 2), "odd": {1}, "nan": float("nan")},
    )
    assert json.dumps([e for e in await events(synth) if e[0] == "jq"]) == '[["jq", "out", ["2020-01-02"]]]'
