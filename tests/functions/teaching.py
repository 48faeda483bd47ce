"""Teaches functions through the scripted model, and checks whether a request reuses one."""

from synapse import Caller
from synapse.core import LOCAL, RunRequest
from synapse.functions.linker import link, refuse_faults, stubs
from synapse.functions.parser import parse
from tests.fakes.model import define

ALICE, BOB, MOD = Caller("alice"), Caller("bob"), Caller("mod", "moderator")


def function(body, signature="f()"):
    return f'def {signature} -> str:\n    """Answers."""\n    {body}\n'


async def execute(app, code, **arguments):
    """Check and run code as `define_function` does, without storing it."""
    definition, executor = parse(code), app.functions.runner
    version = link(definition, app.registry, {}, LOCAL, app.scope.workspace.id)
    refuse_faults(await executor.sandbox.check(version.code, stubs(definition, app.registry.tools, {})))
    return await executor.execute(app.runner.root_context(RunRequest("test")), version, arguments)


async def teach(app, model, request, code, caller=LOCAL, **arguments):
    model.script(define(code, **arguments))
    result = await app.ask(request, caller=caller)
    assert (result.status, result.source) == ("done", "model"), result
    return result


async def reused(app, model, request, **options):
    """Return a function's answer to the request, or None if it reaches the model."""
    model.replies[:] = ["from the model"]
    result = await app.ask(request, **options)
    model.replies.clear()
    assert result.status == "done", result
    return None if result.model_calls else result.answer


async def refusal(app, model, code, *before, request="do it", **options):
    """Return what the model is told about code that is refused."""
    model.script(*before, define(code), "gave up")
    stored = await app.functions.list()
    assert (await app.ask(request, **options)).answer == "gave up"
    assert [version.id for version in await app.functions.list()] == [version.id for version in stored]
    return model.last_message
