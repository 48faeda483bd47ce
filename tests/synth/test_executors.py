"""Each executor, through its provider's real SDK."""

import json

import pytest

from tests.fakes import wires
from tests.synth.machines import events, one

pytestmark = pytest.mark.filterwarnings("ignore:Sampling parameters")

IDEA = {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}
IDEAS = {"type": "array", "items": IDEA, "minItems": 2}
SAYS = {"anthropic": wires.anthropic, "google": wires.gemini}
#: Where a request holds the schema that binds its reply.
BINDS = {"anthropic": "output_config", "google": "generationConfig"}


@pytest.mark.parametrize("executor", ["openai", "togetherai", "anthropic", "google", "vllm", "llamacpp"])
async def test_an_array_is_bound_by_its_schema_retried_and_previewed(executor, monkeypatch):
    ideas = [{"title": "Anvils"}, {"title": "Rockets"}]
    name = "claude-haiku-4-5" if executor == "anthropic" else "their-model"
    settings = {"executor": executor, "llm_name": name, "max_tokens": 777}
    replies = [{"value": each} if executor == "openai" else each for each in (ideas[:1], ideas)]
    ask = {"key": "ideas", "prompt": "Two ideas", "schema": IDEAS, "model_config": settings}
    with wires.Wire() as wire:
        for key, text in {"PROVIDER": executor, "API_KEY": "a-key", "API_BASE_URL": wire.url}.items():
            monkeypatch.setenv(f"LLM_{key}", text)
        wire.script(*(SAYS.get(executor, wires.chat)(json.dumps(reply)) for reply in replies))
        synth = one(ask, {"key": "titles", "jq": ".ideas[].title"})
        seen = await events(synth)
    assert synth.memory == {"ideas": ideas, "titles": ["Anvils", "Rockets"]}, seen[-1]
    assert seen.index(["jq", "titles", ["Anvils", "Rockets"]]) < seen.index(["SET_MEMORY", "ideas", ideas])
    assert '"title"' in json.dumps(wire.sent[BINDS.get(executor, "response_format")])
    if executor == "openai":  # It takes no other root.
        assert wire.sent["response_format"]["json_schema"]["schema"]["type"] == "object"
    for expected in (name, "777", "is too short"):
        assert expected in wire.requests[-1].path + json.dumps(wire.sent)
