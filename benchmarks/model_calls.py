"""Client CPU for each model call of a 20-step run with 50 tools, against a pydantic-ai Agent.

python -m benchmarks.model_calls

The scripted model runs in another process, so only the client's work is counted.
"""

import asyncio
import multiprocessing
import statistics
import tempfile
import time

from synapse.models import ModelRegistry
from synapse.models.messages import Message, Prompt, ToolSpec
from synapse.settings import Settings
from tests.fakes.model import ScriptedModel, call

STEPS, TOOLS, ROUNDS = 20, 50, 7
SYSTEM = "You are a careful assistant. " * 40
RESULT = "a line of a tool's output\n" * 30


def serve(connection):
    def reply(body):
        done = sum(message["role"] == "tool" for message in body["messages"])
        return "All done." if done == STEPS - 1 else call(f"tool_{done}", path=f"file{done}", limit=3)

    with ScriptedModel(otherwise=reply) as model:
        connection.send(model.env)
        connection.recv()


async def look(path: str, limit: int = 10, pattern: str | None = None, tags: list[str] | None = None) -> str:
    """Look at a path and return the lines that match a pattern."""
    return RESULT


async def compare(variables):
    from pydantic_ai import Agent, Tool
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    tools = [Tool(look, name=f"tool_{number}") for number in range(TOOLS)]
    specs = [ToolSpec(tool.name, tool.description, tool.function_schema.json_schema) for tool in tools]
    provider = OpenAIProvider(base_url=variables["LLM_API_BASE_URL"], api_key="key")
    agent = Agent(
        OpenAIChatModel(variables["LLM_MODEL"], provider=provider), tools=tools, instructions=SYSTEM
    )
    models = ModelRegistry(Settings(environ=variables, cwd=variables["SYNAPSE_HOME"]))
    model = await models.get()

    async def ours():
        messages = [Message("user", "Look at everything.")]
        while True:
            said = (await model.complete(Prompt(messages, SYSTEM, specs), lambda _: None)).message
            if not said.calls:
                return said.text
            (made,) = said.calls
            messages += [said, Message("tool", await look(**made.arguments), call_id=made.id, tool=made.name)]

    async def peer():
        return (await agent.run("Look at everything.")).output

    times = {ours: [], peer: []}
    for _ in range(ROUNDS + 1):
        for run, spent in times.items():
            began = time.process_time()
            assert await run() == "All done."
            spent.append((time.process_time() - began) / STEPS * 1000)
    await models.close()
    return [statistics.median(spent[1:]) for spent in times.values()]


def main():
    here, there = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(there,), daemon=True)
    server.start()
    with tempfile.TemporaryDirectory() as home:
        ours, peer = asyncio.run(compare({**here.recv(), "SYNAPSE_HOME": home}))
    here.send(None)
    server.join()
    print(f"CPU a step: Synapse {ours:.1f} ms, pydantic-ai Agent {peer:.1f} ms, ratio {ours / peer:.2f}")


if __name__ == "__main__":
    main()
