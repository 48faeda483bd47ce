"""Models as the whole application uses them."""

import pytest

from synapse import Synapse
from tests.fakes import wires
from tests.fakes.wires import chat, error, piece

THINKING = {"type": "thinking", "thinking": "I should read it.", "signature": "c2lnbmVk"}


@pytest.fixture
def use(wire, workspace, monkeypatch):
    (workspace / "a.txt").write_text("tangerine")

    def provider(name):
        for variable, value in {"PROVIDER": name, "API_KEY": "key", "API_BASE_URL": wire.url}.items():
            monkeypatch.setenv(f"LLM_{variable}", value)

    return provider


async def ask(request, **options):
    async with Synapse() as synapse:
        return await synapse.ask(request, **options)


async def test_thinking_survives_the_store_into_a_continued_session(use, wire):
    use("anthropic")
    read = {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": '{"path": "a.txt"}'}
    wire.script(
        wires.anthropic(THINKING, read, stop="tool_use"),
        wires.anthropic("A fruit."),
        wires.anthropic("Orange."),
    )
    first = await ask("Which fruit is in a.txt?")
    assert (await ask("And its colour?", session=first.session_id)).answer == "Orange."
    assert wire.sent["messages"][1]["content"][0] == THINKING and first.cost_usd > 0


async def test_the_built_in_tools_go_to_gemini(use, wire):
    use("gemini")
    wire.script(
        wires.gemini({"functionCall": {"name": "read_file", "args": {"path": "a.txt"}}}), wires.gemini("Ok.")
    )
    assert (await ask("Which fruit is in a.txt?")).answer == "Ok."
    assert "tangerine" in str(wire.sent["contents"][-1])


async def test_a_cut_off_call_is_not_run_and_the_model_is_told(use, wire, workspace):
    use("openai")
    cut = piece("write_file", '{"path": "a.txt", "content": "ha', index=0, id="x")
    wire.script(chat(cut, finish="length"), chat("I gave up."))
    assert (await ask("Overwrite a.txt")).status == "done"
    assert (
        "cut off" in wire.sent["messages"][-1]["content"] and (workspace / "a.txt").read_text() == "tangerine"
    )


def test_a_wrong_key_is_one_line_and_exit_1(use, wire, cli):
    use("openai")
    wire.script(error(401, "Incorrect API key provided."))
    done = cli("write a haiku")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "") and "Check LLM_API_KEY" in line


@pytest.fixture
def stock_ollama(use, wire):
    use("ollama")
    wire.pages["/api/ps"] = {"models": [{"name": "qwen3.5:4b", "context_length": 4096}]}


async def test_a_plan_is_asked_for_within_a_small_context(stock_ollama, wire):
    wire.script(chat("Nothing does."))
    assert (await ask("What fills my disk?", plan=True)).answer == "Nothing does."
