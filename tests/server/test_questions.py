import contextlib
import json

import pytest
from typer.testing import CliRunner

from synapse import Synapse
from synapse.core import LOCAL, Caller, RunRequest
from synapse.core.run import HandlerResult
from synapse.core.threads import in_thread
from synapse.errors import Denied, RequestError
from synapse.frontends.cli.approvals import approvals as command
from synapse.policy import questions
from synapse.server.jobs import Conflict, JobKind
from synapse.server.runtime import Runtime
from tests.fakes.model import call
from tests.fakes.runtimes import settled

WHICH = call("ask_user", question="Which stage?", options=["staging", "production"])


@contextlib.asynccontextmanager
async def working():
    async with Synapse(["coding"], builtins=False) as synapse, Runtime(synapse) as runtime:
        yield runtime


async def asked(runtime):
    assert (await runtime.ask(RunRequest("deploy the site"))).status == "waiting"
    (question,) = await runtime.approvals.pending()
    return question


async def test_a_question_survives_a_restart_and_its_answer_reaches_the_model(either_database, model):
    model.script(WHICH, "Deployed.")
    async with working() as runtime:
        question = await asked(runtime)
    assert question.kind == "question"
    assert question.arguments == {"question": "Which stage?", "options": ["staging", "production"]}
    async with working() as runtime:
        await runtime.approvals.answer(question.id, " the canary ", LOCAL)
        assert (await runtime.wait(question.run_id)).answer == "Deployed."
        assert [event.type async for event in runtime.follow(question.run_id)].count("approval") == 1
        with pytest.raises(Conflict, match="already answered by local"):
            await runtime.approvals.answer(question.id, "production", LOCAL)
    assert model.last_message == "the canary"


async def test_approving_a_question_skips_it(model):
    model.script(WHICH, "I left it.")
    async with working() as runtime:
        question = await asked(runtime)
        assert (await runtime.approvals.decide(question.id, True, LOCAL)).status == "skipped"
        await runtime.wait(question.run_id)
    assert model.last_message == "The user gave no answer."


async def test_a_question_expires(model, monkeypatch):
    monkeypatch.setenv("SYNAPSE_APPROVAL_HOURS", "0.0001")
    model.script(WHICH)
    async with working() as runtime:
        await runtime.submit(run := RunRequest("deploy the site"))
        await settled(runtime)
        result = await runtime.result(run.id)
    assert result.status == "incomplete"
    assert result.error == 'The question "Which stage?" has expired with no answer. Ask again.'


async def test_a_blank_answer_is_refused_and_a_secret_in_one_is_masked(model):
    model.script(WHICH, "Noted.")
    secret = "ghp_" + "a1B2c3D4e5" * 4
    async with working() as runtime:
        question = await asked(runtime)
        with pytest.raises(RequestError, match="An answer needs"):
            await runtime.approvals.answer(question.id, " \n", LOCAL)
        answered = await runtime.approvals.answer(question.id, f"use {secret}", LOCAL)
        await runtime.wait(question.run_id)
    assert secret not in answered.answer + json.dumps(model.requests)


async def test_only_the_caller_who_was_asked_or_an_admin_may_answer(workspace):
    async def work(context, job):
        return HandlerResult(await questions.ask(context.child("colour"), "Which colour?"))

    async with working() as runtime:
        runtime.kinds["poll"] = JobKind(work, asks_questions=True)
        waiting = await runtime.ask(RunRequest("poll", ann := Caller("ann")), "poll")
        (question,) = await runtime.approvals.pending(ann)
        mo = Caller("mo", "moderator")
        assert await runtime.approvals.pending(mo) == []
        with pytest.raises(Denied):
            await runtime.approvals.answer(question.id, "red", mo)
        await runtime.approvals.answer(question.id, "blue", ann)
        assert (await runtime.wait(waiting.run_id)).answer == "blue"


async def test_a_run_that_nobody_follows_does_not_wait_for_an_answer(model):
    model.script(WHICH, "I assumed staging.")
    async with working() as runtime:
        runtime.kinds["tick"] = JobKind()
        assert (await runtime.ask(RunRequest("deploy the site"), "tick")).status == "done"
    assert model.last_message.startswith("Nobody is here")


async def test_the_command_lists_and_answers_a_question(model):
    model.script(WHICH, "Deployed.")
    async with working() as runtime:
        question = await asked(runtime)
        assert "- production" in (await in_thread(CliRunner().invoke, command, ["list"])).stdout
        answered = await in_thread(CliRunner().invoke, command, ["answer", question.id, "not", "yet"])
        assert answered.stdout == "Answered: Which stage?\n"
        await runtime.wait(question.run_id)
    assert model.last_message == "not yet"
