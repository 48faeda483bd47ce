"""How much of a conversation a model is given, and what survives a summary."""

import pytest

from synapse import Cartridge, Settings, Synapse
from synapse.core import RunRequest
from synapse.models.history import exchanges
from synapse.models.messages import Message, ToolCall
from tests.fakes.model import call


@pytest.fixture
def open_app(model):
    tools = Cartridge("t")

    @tools.tool(effect="read")
    def look(n: int, words: int = 1) -> str:
        return f"seen {n} " * words

    return lambda **variables: Synapse([tools], builtins=False, settings=Settings(variables))


def sent(model):
    return "\n".join(message["content"] or "" for message in model.requests[-1]["messages"])


async def test_a_rule_outlasts_a_turn_of_many_reads(model, open_app):
    model.script("Noted.", *(call("look", n=n) for n in range(60)), "Read.", "Next.")
    async with open_app() as app:
        for request in ("never touch func.py", "read everything", "go on"):
            assert (await app.ask(request, session="s")).status == "done"
    assert "never touch func.py" in sent(model)
    assert "seen 0 " in sent(model)


async def test_the_users_own_words_survive_summaries_that_leave_them_out(model, open_app):
    steps = iter([call("look", n=n, words=200) for n in range(14)] + ["Read.", "Next."])
    model.script("Noted.")
    model.otherwise = lambda body: next(steps) if "tools" in body else "Things were read."
    async with open_app(SYNAPSE_COMPACT_TOKENS="3000") as app:
        for request in ("Hello. Never touch func.py.", "read everything", "go on"):
            assert (await app.ask(request, session="s")).status == "done"
    assert sum("tools" not in body for body in model.requests) >= 2
    assert "seen 0 " not in sent(model)
    assert "Never touch func.py." in sent(model)


async def test_a_pasted_log_does_not_crowd_out_a_rule(model, open_app):
    log = "\n".join(f"no file {n}" for n in range(300))
    steps = iter([call("look", n=n, words=200) for n in range(6)] + ["Read."])
    model.script("Noted.", "Seen.")
    model.otherwise = lambda body: next(steps) if "tools" in body else "Things were read."
    async with open_app(SYNAPSE_COMPACT_TOKENS="3000") as app:
        for request in ("Never touch func.py.", log, "read everything"):
            assert (await app.ask(request, session="s")).status == "done"
    assert "no file 0\n" not in sent(model)
    assert "Never touch func.py." in sent(model)


@pytest.mark.parametrize("limit", [10, 11, 12, 13])
async def test_a_summary_never_takes_the_place_of_the_last_turns_warning(model, open_app, limit):
    steps = (call("look", n=n, words=200) for n in range(limit))

    def reply(body):
        if "tools" not in body:
            return "Things were read."
        return "Some are left." if "last turn" in body["messages"][-1]["content"] else next(steps)

    model.otherwise = reply
    async with open_app(SYNAPSE_COMPACT_TOKENS="3000", SYNAPSE_MAX_ITERATIONS=str(limit)) as app:
        assert (await app.ask("read everything")).answer == "Some are left."


async def test_the_limit_counts_requests_and_answers_but_not_tool_results(model, open_app):
    model.script("one", *(call("look", n=n) for n in range(5)), "two", "three")
    async with open_app(SYNAPSE_HISTORY_LIMIT="2") as app:
        for request in ("first request", "second request", "third request"):
            await app.ask(request, session="s")
    assert "first request" not in sent(model)
    assert "second request" in sent(model)
    assert "seen 0" in sent(model)


@pytest.mark.parametrize(("shared", "kept"), [(True, False), (False, True)])
async def test_only_a_shared_conversation_is_limited_by_default(model, open_app, shared, kept):
    model.otherwise = "Yes."
    async with open_app() as app:
        for n in range(12):
            await app.execute(RunRequest(f"remark {n}.", session_id="s", shared_session=shared))
    assert ("remark 0." in sent(model)) is kept
    assert "remark 1." in sent(model)


def test_a_call_whose_result_was_never_recorded_gets_one():
    calls = (ToolCall("a", "look", {}), ToolCall("b", "look", {}))
    ((_, first, second),) = exchanges(
        [Message("assistant", calls=calls), Message("tool", "seen", call_id="a")]
    )
    assert (first.failed, second.failed, second.call_id) == (False, True, "b")


async def test_near_the_step_limit_the_model_is_warned_and_the_user_gets_its_summary(model, open_app):
    model.script(*(call("look", n=n) for n in range(9)), "Nine are read; three are left.", "All read.")
    async with open_app(SYNAPSE_MAX_ITERATIONS="10") as app:
        stopped = await app.ask("read twelve", session="s")
        assert "4 turns left" in sent(model)
        assert "last turn" in model.last_message
        assert (stopped.status, stopped.answer) == ("incomplete", "Nine are read; three are left.")
        assert (await app.ask("go on", session="s")).status == "done"
    assert "seen 0" in sent(model)
