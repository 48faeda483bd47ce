import pytest

from synapse.models.doctor import check
from tests.fakes.wires import error
from tests.needs import free_port

LISTED = {"data": [{"id": "qwen3.5:4b"}]}


@pytest.mark.parametrize(
    ("provider", "pages", "status", "expected"),
    [
        ("anthropic", {"/v1/models": LISTED}, "ok", "claude"),
        ("anthropic", {"/v1/models": error(401, "No.")}, "fail", "Check LLM_API_KEY"),
        (
            "google",
            {"/v1beta/models": error(400, "No.", reason="API_KEY_INVALID")},
            "fail",
            "refused the key",
        ),
        ("openai", {}, "warn", "untested"),
        ("vllm", {"/v1/models": LISTED}, "ok", "qwen3.5:4b"),
        ("ollama", {"/v1/models": {"data": []}}, "fail", "ollama pull"),
        ("ollama", {"/v1/models": {"data": [{"id": "qwen3.5:4b-q8_0"}]}}, "fail", "ollama pull"),
        ("ollama", {"/v1/models": {"data": [{"id": "Qwen3.5:4B"}]}}, "ok", "qwen3.5:4b"),
        ("ollama", {"/v1/models": LISTED, "/api/show": {"parameters": "num_ctx  4096"}}, "warn", "4,096"),
    ],
)
async def test_the_server_is_tried_at_no_cost(provider, pages, status, expected, models, wire):
    wire.pages = pages
    (found,) = await check(models(LLM_PROVIDER=provider, LLM_API_KEY="k", LLM_API_BASE_URL=wire.url).settings)
    assert found.status == status and expected in found.detail and not wire.requests


async def test_a_dead_server_and_a_route_with_no_key(models):
    settings = models(OLLAMA_URL=f"http://127.0.0.1:{free_port()}", SYNAPSE_TASK_MODEL_FIX="gpt-4o").settings
    main, fix = await check(settings)
    assert (main.status, fix.status) == ("fail", "warn")
    assert "OLLAMA_URL" in main.detail and "OPENAI_API_KEY" in fix.detail


async def test_a_model_that_is_not_here_is_a_warning_and_a_wrong_setting_a_failure(models):
    assert (await check(models(LLM_MODEL="nobody/Nothing-GGUF").settings))[0].status == "warn"
    assert (await check(models(LLM_PROVIDER="nobody").settings))[0].status == "fail"
