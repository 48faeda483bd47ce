"""Calls tools through the gate, and checks a cartridge's ready-made functions, with no model."""

import contextlib

from synapse import Synapse
from synapse.core import RunRequest
from synapse.functions.file_format import read_function
from synapse.functions.linker import refuse_faults, stubs


class Tools:
    """`asked` holds the approvals that were put to it, and `approves` is its answer to them."""

    def __init__(self, synapse):
        self.synapse = synapse
        self.asked = []
        self.approves = False
        synapse.approve = self._decide

    def _decide(self, approval):
        self.asked.append(approval)
        return self.approves

    async def outcome(self, tool, /, **arguments):
        return await self.synapse.runner.root_context(RunRequest("a test")).call(tool, arguments)

    async def value(self, tool, /, **arguments):
        outcome = await self.outcome(tool, **arguments)
        assert outcome.ok, outcome.error
        return outcome.value

    async def error(self, status, tool, /, **arguments):
        outcome = await self.outcome(tool, **arguments)
        assert outcome.status == status, outcome
        return outcome.error

    async def answer(self, request):
        """What a ready-made function says to the request."""
        result = await self.synapse.ask(request)
        assert (result.status, result.source) == ("done", "function"), result
        return result.answer

    async def check_ready(self, name):
        """Each function type-checks, and each example finds it and no other. Nothing is run."""
        [cartridge] = [each for each in self.synapse.registry.cartridges if each.name == name]
        files = sorted(cartridge.functions.glob("*.py"))
        stored = {version.name: version for version in await self.synapse.functions.list()}
        for file in files:
            definition, examples = read_function(file.read_text())
            signatures = stubs(definition, self.synapse.registry.tools, stored)
            refuse_faults(await self.synapse.functions.runner.sandbox.check(definition.code, signatures))
            assert examples
            for example in examples:
                match = await self.synapse.match(RunRequest(example.request))
                assert (match.version.name, match.arguments) == (file.stem, example.arguments), example
        return len(files)


@contextlib.asynccontextmanager
async def open_tools(*cartridges):
    """Synapse with only these cartridges."""
    async with Synapse(cartridges, builtins=False) as synapse:
        yield Tools(synapse)
