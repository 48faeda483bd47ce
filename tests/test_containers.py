"""What can be checked of the image and the compose files without a Docker engine."""

import json
import os
import re
import shutil
import subprocess
import tomllib

import pytest

from synapse.frontends import cli
from synapse.server.settings import ServerSettings
from synapse.settings import Settings
from synapse.settings.reference import groups
from tests.needs import ROOT, need_program

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def instruction(name):
    """The last one of its kind."""
    return re.findall(rf"(?m)^{name} (.*)", DOCKERFILE)[-1]


def check_service(command, variables, extras):
    cli.build(command[:1]).commands[command[0]].make_context(command[0], command[1:])
    declared = {name for group in groups().values() for setting in group for name in setting.names}
    assert {name for name in variables if name.startswith(("SYNAPSE_", "REDIS_"))} <= declared
    assert set(extras.split(",")) <= set(EXTRAS)


def test_the_image_runs_a_real_command_and_not_as_root():
    assert int(instruction("USER").partition(":")[0]) > 0
    variables = [pair.partition("=")[0] for pair in instruction("ENV").split()]
    check_service(json.loads(instruction("CMD")), variables, instruction("ARG").removeprefix("EXTRAS="))
    sent = {line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line.startswith("!")}
    copied = {
        name for line in re.findall(r"(?m)^COPY (?!--from)(.*) \S+$", DOCKERFILE) for name in line.split()
    }
    assert copied == sent and all((ROOT / name).exists() for name in copied)


@pytest.mark.parametrize("file", sorted(ROOT.glob("compose*.yaml")), ids=lambda file: file.name)
def test_a_compose_file_is_valid_and_its_services_stop_gently(file, workspace):
    shutil.copy(file, workspace)
    required = re.findall(r"\$\{(\w+):?\?", file.read_text())
    (workspace / ".env").write_text("".join(f"{name}=/given\n" for name in required))
    command = [need_program("docker-compose"), "--file", file.name, "config", "--format", "json"]
    shown = subprocess.run(command, capture_output=True, text=True, env={"PATH": os.defpath})
    assert shown.returncode == 0, shown.stderr
    ours = [service for service in json.loads(shown.stdout)["services"].values() if "build" in service]
    assert ours
    for service in ours:
        check_service(
            service["command"] or json.loads(instruction("CMD")),
            service.get("environment", {}),
            service["build"].get("args", {}).get("EXTRAS", "redis"),
        )
        assert (
            int(service["stop_grace_period"].removesuffix("s"))
            > Settings().section(ServerSettings).shutdown_timeout
        )
