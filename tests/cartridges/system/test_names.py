import contextlib
import os
import shutil
import subprocess

import pytest

from synapse.cartridges.system.names import is_named

NAME = f"zq{os.getpid()}db"


@pytest.fixture
def run(tmp_path):
    """Start a process with the given name."""
    with contextlib.ExitStack() as stack:

        def start(name):
            (tmp_path / name).symlink_to(shutil.which("sh"))
            process = stack.enter_context(
                subprocess.Popen([tmp_path / name, "-c", "echo; read x"], stdin=-1, stdout=-1)
            )
            process.stdout.readline()

        yield start


@pytest.mark.parametrize(
    ("wanted", "name", "same"),
    [
        ("ssh", "sshd", True),
        ("redis", "redis-server", True),
        ("python", "python3.11", True),
        ("NGINX.service", "nginx", True),
        ("R", "rsyslogd", False),
        ("web", "web2", False),
        ("prometheus", "prometheus-alertmanager", False),
        ("prometheus-node-exporter2", "prometheus-node", False),
    ],
)
def test_names_match_whole(wanted, name, same):
    assert is_named(wanted, [name]) == same


async def test_a_name_that_is_part_of_another_gives_that_one(system, run):
    run(f"prometheus-{NAME}")
    answer = await system.answer(f"is {NAME} running")
    assert f"`prometheus-{NAME}`: running" in answer
    assert "not running" not in answer


async def test_an_exporter_does_not_stand_for_its_service(system, run):
    run(f"{NAME}-exporter")
    result = await system.synapse.ask(f"is the {NAME} service down")
    assert result.status != "done"
    assert f"{NAME}-exporter" in result.error


async def test_an_unknown_name_is_declined(system):
    assert (await system.synapse.ask("is replication running?")).status != "done"


async def test_processes_are_counted_by_whole_name(system, run):
    run(NAME)
    run(f"{NAME}-helper")
    assert "**1 process**" in await system.answer(f"how much memory is {NAME} using")
    assert (await system.value("list_processes", command=NAME))["count"] == 2


async def test_a_service_that_runs_outside_its_inactive_unit_is_not_down(system, systemd, run):
    systemd.units = {NAME: "inactive"}
    assert (await system.answer(f"is the {NAME} service down")).startswith("Yes")
    run(NAME)
    assert (await system.answer(f"is the {NAME} service down")).startswith("No")
