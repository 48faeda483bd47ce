import contextlib

import pytest

from synapse.core import LOCAL, RunRequest
from tests.fakes.model import Paused
from tests.fakes.runtimes import working


@pytest.fixture
async def streaming(ledger, model):
    """A worker, and a run whose reply has stopped halfway."""
    model.script(reply := Paused("Once upon| a time."))
    async with working() as runtime:
        await runtime.submit(run := RunRequest("tell a story"))
        async with contextlib.aclosing(runtime.follow(run.id)) as events:
            await anext(event async for event in events if event.type == "text")
        yield runtime, run, reply
        reply.release()


async def test_a_follower_that_joins_mid_reply_gets_the_whole_text_once(streaming):
    runtime, run, reply = streaming
    pieces = []
    async for event in runtime.follow(run.id):
        if event.type == "text":
            pieces.append(event.text)
            reply.release()
    assert "".join(pieces) == "Once upon a time."


async def test_a_cancelled_reply_is_kept_for_the_user_and_the_model(streaming, model):
    runtime, run, _ = streaming
    await runtime.cancel(run.id, LOCAL)
    result = await runtime.result(run.id)
    assert (result.status, result.answer) == ("incomplete", "Once upon")
    model.script("The end.")
    await runtime.ask(RunRequest("go on with it", session_id=run.session_id))
    assert model.requests[-1]["messages"][-2]["content"].startswith("Once upon\n")
