import os

import pytest

from tests.fakes.calls import open_tools
from tests.fakes.programs import Systemctl


@pytest.fixture
def logs(tmp_path):
    """The only log root."""
    (tmp_path / "log").mkdir()
    return tmp_path / "log"


@pytest.fixture
def systemd(tmp_path, monkeypatch):
    fake = Systemctl(tmp_path / "bin", web="active", queue="failed")
    monkeypatch.setenv("PATH", f"{fake.folder}:{os.environ['PATH']}")
    return fake


@pytest.fixture
async def system(logs, systemd, tmp_path, monkeypatch):
    (tmp_path / "journal").mkdir()
    monkeypatch.setenv("SYNAPSE_HOST_NAME", "atlas")
    monkeypatch.setenv("SYNAPSE_LOG_ROOTS", str(logs))
    monkeypatch.setenv("SYNAPSE_JOURNAL_DIRECTORY", str(tmp_path / "journal"))
    async with open_tools("system") as tools:
        yield tools
