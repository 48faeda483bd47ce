import contextlib

import pytest

from synapse.knowledge.knowledge_base import open_knowledge
from synapse.settings import Settings
from tests.fakes.embeddings import EmbeddingServer


@pytest.fixture
def embedder(workspace, monkeypatch):
    """A hosted embedder's stand-in. List it before `base`."""
    with EmbeddingServer() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
async def reopen(workspace):
    """Opens the knowledge base as a new process would, with these variables changed."""
    async with contextlib.AsyncExitStack() as stack:
        yield lambda **variables: stack.enter_async_context(open_knowledge(Settings(variables)))


@pytest.fixture
async def base(reopen):
    return await reopen()


@pytest.fixture
def write(workspace):
    """Writes files, given as text or bytes by name, and returns their folder."""

    def write(files, folder="docs"):
        for name, content in files.items():
            file = workspace / folder / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        return workspace / folder

    return write


@pytest.fixture
def names():
    """The file names of a search's hits."""

    async def names(base, query, *arguments, **options):
        found = await base.search(query, *arguments, **options)
        return [hit.source.rpartition("/")[2] for hit in found.hits]

    return names
