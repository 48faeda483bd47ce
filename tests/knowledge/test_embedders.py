import numpy as np
import pytest

from synapse.embeddings.embedders import open_embedder
from synapse.errors import Unavailable
from synapse.settings import Settings
from tests.fakes.sites import Reply


async def embed(texts, query=False, **variables):
    embedder = open_embedder(Settings(variables))
    try:
        return await embedder.embed(texts, query=query)
    finally:
        await embedder.close()


@pytest.mark.parametrize(
    ("name", "variable", "header", "sent"),
    [
        ("openai", "OPENAI_API_KEY", "authorization", "Bearer sesame"),
        ("gemini", "GEMINI_API_KEY", "x-goog-api-key", "sesame"),
        ("ollama:all-minilm", "OPENAI_API_KEY", "authorization", None),
    ],
)
async def test_each_provider_gets_its_own_key_and_gives_unit_rows_in_order(
    embedder, name, variable, header, sent
):
    url = embedder.url + "/v1" * (name != "gemini")
    texts = ["car", *["soup"] * 70, "automobile"]
    vectors = await embed(texts, SYNAPSE_EMBEDDER=name, SYNAPSE_EMBEDDER_URL=url, **{variable: "sesame"})
    assert np.allclose(vectors @ vectors[0], [1, *[0] * 70, 1])
    assert [request.headers.get(header) for request in embedder.requests] == [sent] * 3


async def test_another_providers_key_is_not_sent(embedder):
    await embed(["a"], LLM_PROVIDER="groq", LLM_API_KEY="for-groq-only")
    assert "authorization" not in embedder.requests[0].headers


async def test_queries_are_marked_for_models_that_care(embedder):
    await embed(["oil"], True, SYNAPSE_EMBEDDER="gemini", SYNAPSE_EMBEDDER_URL=embedder.url)
    assert embedder.requests[0].json["requests"][0]["taskType"] == "RETRIEVAL_QUERY"
    await embed(["oil"], True, SYNAPSE_EMBEDDER="ollama")
    assert embedder.texts[-1] == "search_query: oil"


async def test_a_rate_limit_is_waited_out(embedder):
    embedder.before = lambda _: len(embedder.requests) < 3 and Reply("", 429, {"Retry-After": "0"})
    assert (await embed(["a"])).shape == (1, 64)


@pytest.mark.parametrize(
    "reply",
    ["<html>", {"data": []}, {"data": [{"index": 0, "embedding": [None]}]}, [], Reply("bad sesame", 400)],
    ids=str,
)
async def test_a_wrong_reply_is_an_error_without_the_key(embedder, reply):
    embedder.before = lambda _: reply if isinstance(reply, Reply) else Reply(reply)
    with pytest.raises(Unavailable, match="openai:small") as raised:
        await embed(["a"], SYNAPSE_EMBEDDER_API_KEY="sesame")
    assert "sesame" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "variables", "shared"),
    [
        ("gemini", {}, True),
        ("gemini", {"LLM_MODEL": "claude-sonnet-5-5"}, False),
        ("gemini", {"GROQ_API_KEY": "another"}, False),
        ("gemini", {"LLM_PROVIDER": "antropic"}, False),
        ("openai", {"LLM_MODEL": "gpt-4o"}, True),
    ],
)
async def test_llm_api_key_goes_only_to_the_main_provider(embedder, name, variables, shared):
    url = embedder.url + "/v1" * (name != "gemini")
    await embed(["a"], SYNAPSE_EMBEDDER=name, SYNAPSE_EMBEDDER_URL=url, LLM_API_KEY="sesame", **variables)
    assert any("sesame" in value for value in embedder.requests[0].headers.values()) == shared


async def test_a_server_that_takes_fewer_texts_gets_smaller_batches_from_then_on(embedder):
    embedder.max_batch = 10
    texts = [f"word{number}" for number in range(40)]
    assert np.allclose(await embed(texts), np.eye(40, 64))
    assert [len(request.json["input"]) for request in embedder.requests] == [32, 16, 8, 8, 8, 8, 8]


async def test_a_text_that_is_too_long_for_the_server_is_cut_to_fit(embedder):
    embedder.max_chars = 1000
    assert (await embed(["car", "oil " * 900, ""])).shape == (3, 64)
    assert embedder.texts[::2] == ["car", " "]
    assert 600 < len(embedder.texts[1]) <= 1000


async def test_geminis_retry_delay_is_waited_out(embedder):
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.1s"}
    limited = {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Slow.", "details": [delay]}}
    embedder.before = lambda _: len(embedder.requests) < 3 and Reply(limited, 429)
    assert (await embed(["a"], SYNAPSE_EMBEDDER="gemini", SYNAPSE_EMBEDDER_URL=embedder.url)).shape == (1, 64)


async def test_batches_that_are_done_are_kept_when_a_later_one_fails(embedder, base, write):
    folder = write({f"{number}.md": f"word{number}" for number in range(70)})
    embedder.before = lambda _: len(embedder.requests) > 1 and Reply("", 429, {"Retry-After": "3600"})
    await base.ingest(str(folder))
    embedder.before = lambda _: None
    await base.catch_up()
    assert len(embedder.texts) == len(set(embedder.texts)) == 70


async def test_a_first_row_with_no_index(embedder):
    embedder.before = lambda _: Reply({"data": [{"index": 1, "embedding": [0, 1]}, {"embedding": [1, 0]}]})
    assert (await embed(["a", "b"])).tolist() == [[1, 0], [0, 1]]
