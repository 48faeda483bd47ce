"""Which provider, model, key and URL the settings mean, and where the router sends a request."""

import subprocess
import sys

import pytest

from synapse.models.providers import PROVIDERS
from synapse.models.router import classify

URL = "http://127.0.0.1:1/v1"


@pytest.mark.parametrize(
    ("variables", "provider", "key"),
    [
        ({}, "local", None),
        ({"LLM_API_KEY": "k"}, "google", "k"),
        ({"GEMINI_API_KEY": "g", "GROQ_API_KEY": "q"}, "google", "g"),
        ({"OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a"}, "anthropic", "a"),
        ({"ANTHROPIC_API_KEY": "", "TOGETHER_API_KEY": "t"}, "togetherai", "t"),
        ({"MISTRAL_API_KEY": "m", "LLM_API_KEY": "k"}, "mistral", "m"),
        ({"LLM_PROVIDER": " Gemini ", "LLM_API_KEY": "k", "GOOGLE_API_KEY": "g"}, "google", "k"),
        ({"LLM_PROVIDER": "groq", "LLM_MODEL": "openai/gpt-oss-20b", "GROQ_API_KEY": "q"}, "groq", "q"),
        ({"LLM_MODEL": "claude-haiku-5-5", "LLM_API_KEY": "k"}, "anthropic", "k"),
        ({"CHAT_MODEL_ID": "o3", "ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "o"}, "openai", "o"),
        ({"GEMINI_MODEL": "gemini-3.8-flash", "ANTHROPIC_API_KEY": "a"}, "google", None),
        ({"LLM_MODEL": "unheard-of", "GROQ_API_KEY": "q"}, "groq", "q"),
        ({"LLM_MODEL": "meta/llama", "OPENAI_API_KEY": "o", "LLM_API_BASE_URL": URL}, "openai", "o"),
        ({"LLM_API_BASE_URL": URL}, "openai", None),
        ({"OLLAMA_URL": URL}, "ollama", None),
    ],
)
def test_the_main_provider(variables, provider, key, models):
    target = models(**variables).targets.resolve()
    assert (target.provider.name, target.key) == (provider, key)


@pytest.mark.parametrize(
    ("name", "provider"),
    [
        ("deepseek/deepseek-chat", "openrouter"),
        ("anthropic/claude-sonnet-5.5:batch", "openrouter"),
        ("gpt-4o", "openai"),
        ("ft:gpt-4o-mini:acme::1", "openai"),
        ("models/gemini-3.8-flash", "google"),
        ("codestral-latest", "mistral"),
        ("mistral-small-latest", "mistral"),
        ("gpt-oss:20b", "ollama"),
        ("~/models/small.gguf", "local"),
        ("unsloth/Qwen3.5-4B-GGUF:Q8_0", "local"),
    ],
)
def test_a_name_gives_the_provider_unless_one_is_set(name, provider, models):
    assert models(ANTHROPIC_API_KEY="a").route("hi", name).provider == provider
    assert models(LLM_PROVIDER="anthropic").route("hi", name).provider == "anthropic"


def test_the_main_key_and_url_go_to_no_other_provider(models):
    targets = models(LLM_MODEL="gpt-4o", LLM_API_KEY="k", LLM_API_BASE_URL=URL).targets
    for other in (targets.resolve("claude-x"), targets.resolve(None, "groq"), targets.for_task("a/b")):
        assert (other.key, other.base_url) == (None, None)
    assert models(LLM_API_KEY="k").targets.for_task("gpt-4o").key is None


def test_settings_that_name_one_provider_leave_the_others_alone(models):
    variables = {"OLLAMA_URL": URL, "GEMINI_API_BASE_URL": URL, "GEMINI_MODEL": "gemini-3.8-flash"}
    target = models(LLM_PROVIDER="anthropic", **variables).targets.resolve()
    assert (target.base_url, target.model) == (None, PROVIDERS["anthropic"].default_model)


@pytest.mark.parametrize(
    ("request_", "kind"),
    [
        ("Design a caching layer for the API", "architect"),
        ("how should we structure the plugin system?", "architect"),
        ("Write a function that parses dates", "codegen"),
        ("please add a --json flag to the export command", "codegen"),
        ("Refactor the login handler", "codegen"),
        ("Fix the failing test in auth.py", "fix"),
        ("I get a TypeError when I save", "fix"),
        ("Could you review my changes?", "review"),
        ("Review the fix for the parser bug", "review"),
        ("Write unit tests for the parser module", "test"),
        ("add a regression test", "test"),
        ("how full is the disk?", "general"),
        ("what is the latest prefix?", "general"),
        ("", "general"),
    ],
)
def test_types_of_task(request_, kind):
    found, confidence = classify(request_)
    assert found == kind and 0 < confidence <= 1


ROUTED = {
    "ANTHROPIC_API_KEY": "a",
    "LLM_MODEL": "claude-x",
    "SYNAPSE_TASK_MODEL_FIX": "deepseek/deepseek-chat",
}


@pytest.mark.parametrize(
    ("variables", "name", "model", "provider"),
    [
        ({}, None, "deepseek/deepseek-chat", "openrouter"),
        ({"LLM_PROVIDER": "anthropic"}, None, "deepseek/deepseek-chat", "openrouter"),
        ({"LLM_PROVIDER": "openai", "LLM_API_BASE_URL": URL}, None, "deepseek/deepseek-chat", "openai"),
        ({"LLM_PROVIDER": "ollama"}, None, "deepseek/deepseek-chat", "ollama"),
        ({"SYNAPSE_AUTO_ROUTE": "false"}, None, "claude-x", "anthropic"),
        ({}, "claude-y", "claude-y", "anthropic"),
    ],
)
def test_a_task_goes_to_its_model(variables, name, model, provider, models):
    route = models(**ROUTED, OPENROUTER_API_KEY="r", **variables).route("fix the bug", name)
    assert (route.type, route.model, route.provider, route.note) == ("fix", model, provider, "")


def test_a_route_with_no_key_falls_back_with_a_note(models):
    route = models(**ROUTED).route("fix the bug")
    assert (route.model, route.provider) == ("claude-x", "anthropic") and "OPENROUTER_API_KEY" in route.note


def test_routing_and_the_lack_of_a_model_import_no_sdk():
    code = """
import asyncio, sys
from synapse.errors import NoModel
from synapse.models import ModelRegistry
from synapse.settings import Settings
models = ModelRegistry(Settings())
models.route("fix it")
try:
    asyncio.run(models.get("nobody/Nothing-GGUF"))
except NoModel:
    print({"pydantic_ai", "openai", "httpx2", "xllamacpp", "numpy"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
