import pytest

from synapse.models import ModelRegistry
from synapse.settings import Settings
from tests.fakes.wires import Wire


@pytest.fixture
def wire():
    with Wire() as server:
        yield server


@pytest.fixture
async def models(tmp_path):
    """Makes a `ModelRegistry` that has only these variables set."""
    made = []

    def make(**variables):
        made.append(ModelRegistry(Settings(environ={"SYNAPSE_HOME": str(tmp_path / "home"), **variables})))
        return made[-1]

    yield make
    for each in made:
        await each.close()


@pytest.fixture
def connect(models, wire):
    """Opens a provider's model on the stand-in."""

    def open_model(provider="openai", **variables):
        given = {"LLM_PROVIDER": provider, "LLM_API_KEY": "the-users-own-key", "LLM_API_BASE_URL": wire.url}
        return models(**given | variables).get()

    return open_model
