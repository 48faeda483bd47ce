"""What a test needs from the machine. Users get a skip with the reason; in CI a lack is a failure."""

import os
import shutil
import socket
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("SYNAPSE_TEST_DATA", ROOT.parent / "shared" / "data"))
# Debian keeps servers off PATH, and .ci/run installs what Debian lacks under .tools.
_FOLDERS = [ROOT / ".tools" / "bin", "/usr/sbin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))]


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def need_program(name):
    """The program's path."""
    found = shutil.which(name, path=os.pathsep.join(map(str, [*_FOLDERS, os.environ["PATH"]])))
    return found or unavailable(f"{name} is not installed")


def need_data(path):
    """A file or folder of the public data, which is not part of the repository."""
    return DATA / path if (DATA / path).exists() else unavailable(f"{path} is not under SYNAPSE_TEST_DATA")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
