"""The real Ollama and llama-server, on one thread. docs/models.md says how to opt in."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import httpx2
import pytest

from synapse.embeddings.embedders import open_embedder
from synapse.errors import ModelError
from synapse.models.doctor import check
from synapse.models.messages import Message, Prompt, ToolSpec
from synapse.settings import Settings
from tests.models.prompts import ASK, READ, answered
from tests.needs import free_port

GGUF, FOLDERS = (os.environ.get(f"SYNAPSE_TEST_{name}", "") for name in ("GGUF", "MODEL_SERVERS"))
pytestmark = pytest.mark.skipif(
    not (GGUF and FOLDERS), reason="SYNAPSE_TEST_GGUF and SYNAPSE_TEST_MODEL_SERVERS are not both set"
)
GGUF = Path(GGUF).resolve()
OLLAMA, LLAMA_SERVER = (shutil.which(name, path=FOLDERS) for name in ("ollama", "llama-server"))
CONTEXT = 2048
#: Each part of this was refused, or silently lost, when sent as it is.
AWKWARD = ToolSpec(
    "lookup",
    "Look up a row.",
    {
        "oneOf": [
            {
                "properties": {"$id": {"type": "string", "pattern": r"\d+", "maxLength": 5}},
                "required": ["$id"],
            }
        ],
        "properties": {"any": True},
    },
)


@contextlib.contextmanager
def running(command, url, **variables):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*map(str, command)], env=os.environ | variables, **quiet) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(httpx2.HTTPError):
                    if httpx2.get(f"{url}/v1/models").is_success:
                        break
                time.sleep(0.2)
            yield
        finally:
            process.terminate()


@contextlib.contextmanager
def llama_server(*options):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [
        LLAMA_SERVER,
        "-m",
        GGUF,
        "--port",
        port,
        "-c",
        CONTEXT,
        "-t",
        1,
        "-np",
        1,
        *options,
    ]
    with running([*command, "--no-warmup"], url):
        yield url


@contextlib.contextmanager
def ollama(home):
    url = f"http://127.0.0.1:{free_port()}"
    variables = {
        "HOME": str(home),
        "OLLAMA_HOST": url,
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": str(CONTEXT),
    }
    (home / "Modelfile").write_text(f"FROM {GGUF}\nPARAMETER num_thread 1\nPARAMETER temperature 0\n")
    with running([OLLAMA, "serve"], url, **variables):
        create = [OLLAMA, "create", "smol", "-f", home / "Modelfile"]
        subprocess.run(create, env=os.environ | variables, check=True, capture_output=True)
        yield url


@pytest.fixture(scope="module", params=["llamacpp", "ollama"])
def server(request, tmp_path_factory):
    """The settings that reach a running server."""
    is_ollama = request.param == "ollama"
    with ollama(tmp_path_factory.mktemp("ollama")) if is_ollama else llama_server() as url:
        yield {"LLM_PROVIDER": request.param, "LLM_API_BASE_URL": url, "LLM_MODEL": "smol" * is_ollama}


@pytest.fixture
async def real(server, models):
    return await models(**server).get()


async def test_the_context_and_size_are_read_from_the_server(real, server, models):
    assert (real.context_window, real.is_small) == (CONTEXT, True)
    (found,) = await check(models(**server).settings)
    assert "holds only 2,048 tokens" in found.detail


async def test_a_reply_streams_and_one_at_its_limit_is_marked(real):
    heard = []
    prompt = Prompt([Message("user", "Write a long story about a cat.")], max_tokens=8, temperature=0)
    reply = await real.complete(prompt, heard.append)
    assert "".join(heard) == reply.message.text != ""
    assert (reply.truncated, reply.usage.output_tokens) == (True, 8)


async def test_a_forced_call_and_a_second_turn(real):
    short = replace(READ, schema={**READ.schema, "properties": {"path": {"type": "string", "maxLength": 8}}})
    reply = await real.complete(
        Prompt([ASK], tools=[short], force_tool="read_file", max_tokens=60, temperature=0)
    )
    assert [(call.name, call.error) for call in reply.message.calls] == [("read_file", "")]
    second = await real.complete(replace(answered(reply), tools=[short, AWKWARD], max_tokens=8))
    assert second.usage.input_tokens > reply.usage.input_tokens
    assert second.notes == ()


async def test_native_tools_with_an_awkward_schema_are_parsed(server, models):
    model = await models(**server, SYNAPSE_MODE="native").get()
    try:
        assert (await model.complete(Prompt([ASK], tools=[AWKWARD], max_tokens=4))).notes == ()
    except ModelError as error:
        # Ollama says this of SmolLM2's template only after it has parsed the request.
        assert "does not support tools" in str(error)


async def test_a_reply_is_held_to_a_schema(real):
    schema = {"type": "object", "properties": {"colour": {"enum": ["red", "blue"]}}, "required": ["colour"]}
    prompt = Prompt(
        [Message("user", "Pick a colour.")], schema=schema | {"additionalProperties": False}, max_tokens=40
    )
    assert json.loads((await real.complete(prompt)).message.text)["colour"] in ("red", "blue")


async def test_a_prompt_that_is_too_long_names_the_setting(real):
    with pytest.raises(ModelError, match=r"too long.*(--ctx-size|OLLAMA_CONTEXT_LENGTH)"):
        await real.complete(Prompt([Message("user", "word " * 3000)]))


async def test_llama_server_embeds_a_text_that_is_longer_than_its_batch():
    with llama_server("--embeddings", "--pooling", "mean", "-b", 64, "-ub", 64) as url:
        embedder = open_embedder(
            Settings({"SYNAPSE_EMBEDDER": "openai:any", "SYNAPSE_EMBEDDER_URL": f"{url}/v1"})
        )
        vectors = await embedder.embed(["a cat", "word " * 100, "a cat"])
        await embedder.close()
    assert vectors[0] @ vectors[2] > 0.999 > vectors[0] @ vectors[1]
