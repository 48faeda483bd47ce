"""The `local` provider: finding and downloading weights, and with SYNAPSE_TEST_GGUF set, running them."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from synapse.errors import ConfigError, ModelError, NoModel
from synapse.models import gguf
from synapse.models.messages import Message, Prompt
from tests.fakes.wires import Http
from tests.models.prompts import READ, answered

COMMIT = "a" * 40
FILES = ["Tiny-Q4_K_M.gguf", "Tiny-UD-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf", "README.md"]
FILES += [f"Q8_0/Tiny-Q8_0-0000{part}-of-00002.gguf" for part in (1, 2)]
GGUF = os.environ.get("SYNAPSE_TEST_GGUF") and os.path.abspath(os.environ["SYNAPSE_TEST_GGUF"])
real = pytest.mark.skipif(not GGUF, reason="SYNAPSE_TEST_GGUF names no model")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


@pytest.fixture
def fetch(wire, cache):
    """Asks for a hub model in a new process, with this answer to the question, and returns what it printed."""
    siblings = [{"rfilename": name, "size": 100_000_000} for name in FILES]
    wire.pages["/api/models/acme/Tiny-GGUF"] = {"id": "acme/Tiny-GGUF", "sha": COMMIT, "siblings": siblings}
    for name in FILES:
        headers = {"ETag": f'"{hashlib.sha1(name.encode()).hexdigest()}"', "X-Repo-Commit": COMMIT}
        for revision in ("main", COMMIT):
            wire.pages[f"/acme/Tiny-GGUF/resolve/{revision}/{name}"] = Http(name, headers=headers)
    code = """
import asyncio, sys
from synapse.errors import SynapseError
from synapse.models import ModelRegistry
from synapse.settings import Settings
async def agree(question):
    print(question)
    return sys.argv[2] == "yes"
models = ModelRegistry(Settings())
models.confirm_download = agree
try:
    asyncio.run(models.get(sys.argv[1]))
except SynapseError as error:
    print(error)
"""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
    environment |= {"HF_ENDPOINT": wire.url, "HF_HUB_CACHE": str(cache), "HF_HOME": str(cache.parent / "hf")}

    def run(name, answer):
        return subprocess.check_output([sys.executable, "-c", code, name, answer], env=environment, text=True)

    return run


async def test_with_nobody_to_ask_two_lines_say_how_to_get_a_model(models, cache):
    with pytest.raises(NoModel) as raised:
        await models().get()
    first, second = str(raised.value).splitlines()
    assert "synapse init" in first and "LLM_DOWNLOAD" in second and not cache.exists()


def test_nothing_is_downloaded_without_a_yes(fetch, cache):
    said = fetch("acme/Tiny-GGUF", "no")
    assert "Download acme/Tiny-GGUF (0.1 GB)" in said and "Nothing was downloaded" in said
    assert not list(cache.rglob("*.gguf"))


def test_every_part_is_downloaded_and_found_again_offline(fetch, cache, workspace):
    said = fetch("acme/Tiny-GGUF:q8_0", "yes")
    assert "(0.2 GB)" in said and "is not a GGUF file" in said
    first = gguf.on_disk("acme/Tiny-GGUF:q8_0", workspace)
    assert first.read_text() == "Q8_0/Tiny-Q8_0-00001-of-00002.gguf"
    assert gguf.on_disk("acme/Tiny-GGUF:Q4_K_M", workspace) is None
    first.with_name("Tiny-Q8_0-00002-of-00002.gguf").unlink()
    assert gguf.on_disk("acme/Tiny-GGUF:q8_0", workspace) is None


def test_names_that_the_hub_lacks(fetch):
    assert "has Q8_0/Tiny-Q8_0-00001" in fetch("acme/Tiny-GGUF:Q2_K", "yes")
    assert "could not be found" in fetch("acme/Other-GGUF", "yes")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("acme/Tiny-GGUF", "Tiny-Q4_K_M.gguf"),
        ("acme/Tiny-GGUF:UD-Q4_K_M", "Tiny-UD-Q4_K_M.gguf"),
        ("acme/Tiny-GGUF/Tiny-UD-Q4_K_M.gguf", "Tiny-UD-Q4_K_M.gguf"),
    ],
)
def test_the_file_that_a_hub_name_means(name, file, cache, workspace):
    snapshot = cache / "models--acme--Tiny-GGUF" / "snapshots" / COMMIT
    snapshot.mkdir(parents=True)
    for each in FILES[:4]:
        (snapshot / each).touch()
    assert gguf.on_disk(name, workspace) == snapshot / file


async def test_files_that_are_not_models(models, workspace):
    (workspace / "page.gguf").write_text("<html>")
    (workspace / "cut.gguf").write_bytes(b"GGUF\x03\0\0\0")
    for name, kind, expected in [
        ("models/missing.gguf", ConfigError, "not a file or a hub name"),
        ("page.gguf", ConfigError, "not a GGUF file"),
        ("cut.gguf", ModelError, "may be incomplete"),
    ]:
        with pytest.raises(kind, match=expected):
            await models(LLM_MODEL=name).get()


@real
async def test_a_real_model(models):
    """What decoding enforces must hold for any model, however small; only the capital takes knowledge."""
    model = await models(LLM_MODEL=GGUF, LLM_THREADS="1", LLM_CONTEXT_WINDOW="2048").get()
    assert model.context_window == 2048

    def asking(text, **wishes):
        return Prompt([Message("user", text)], temperature=0, max_tokens=80, **wishes)

    heard = []
    reply = await model.complete(
        asking("What is the capital of France?", prefill="The capital of France is", stop=["."]), heard.append
    )
    assert reply.message.text == "".join(heard) == "The capital of France is Paris"
    assert reply.usage.input_tokens > 0 and reply.usage.cost_usd == 0

    schema = {"type": "array", "items": {"enum": ["red", "blue"]}, "minItems": 2, "maxItems": 2}
    colours = json.loads((await model.complete(asking("Name two colours.", schema=schema))).message.text)
    assert len(colours) == 2 and set(colours) <= {"red", "blue"}

    first = await model.complete(asking("Read the file a.txt.", tools=[READ], force_tool="read_file"))
    (call,) = first.message.calls
    assert call.name == "read_file" and isinstance(call.arguments["path"], str)
    after = await model.complete(replace(answered(first), temperature=0, max_tokens=80))
    assert after.message.text or after.message.calls

    with pytest.raises(ModelError, match="LLM_CONTEXT_WINDOW"):
        await model.complete(asking("word " * 3000))
