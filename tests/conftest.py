"""Every test gets an empty home and workspace, and none of the user's settings or keys."""

import os
import signal
import subprocess
import sys

import pytest

from synapse.settings import trust
from tests.fakes.model import ScriptedModel
from tests.fakes.servers import either_database, postgres, postgres_url, redis, serve  # noqa: F401


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """The working directory."""
    for name in list(os.environ):
        if (trust.OURS.fullmatch(name) or trust.HARMLESS.fullmatch(name)) and "_TEST_" not in name:
            monkeypatch.delenv(name)
    folder = tmp_path / "work"
    folder.mkdir(exist_ok=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("SYNAPSE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SYNAPSE_EMBEDDER", "none")
    monkeypatch.setenv("SYNAPSE_GENERATE_HINTS", "false")  # The call would take a reply from a script.
    for name in ("KUBECONFIG", "DOCKER_HOST"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def model(workspace, monkeypatch):
    """A scripted model that this process and its children are set to use."""
    with ScriptedModel() as scripted:
        for name, value in scripted.env.items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture
async def synapse(model):
    """The application with its built-in cartridges, on the scripted model."""
    from synapse import Synapse

    async with Synapse() as opened:
        yield opened


@pytest.fixture
def cli(workspace):
    """Runs the real command in a new process."""

    def run(*arguments, stdin="", **options):
        command = [sys.executable, "-m", "synapse", *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=240, **options)

    return run


@pytest.fixture
def shop():
    from tests.shop import Shop

    return Shop()


@pytest.fixture
async def app(model, shop):
    """The application with only the shop's tools, on the scripted model."""
    from synapse import Synapse

    async with Synapse([shop.cartridge], builtins=False) as opened:
        yield opened
