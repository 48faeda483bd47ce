"""Against a real sshd on loopback."""

import pytest

from synapse.cartridges.ssh import doctor
from synapse.cartridges.ssh.hosts import destination
from synapse.errors import Denied
from synapse.settings import Settings
from tests.fakes.calls import open_tools
from tests.fakes.monitoring import Sshd
from tests.fakes.programs import Systemctl
from tests.needs import free_port


@pytest.fixture(scope="module")
def systemd(tmp_path_factory):
    return Systemctl(tmp_path_factory.mktemp("bin"), web="failed")


@pytest.fixture(scope="module")
def sshd(systemd):
    with Sshd(path=f"{systemd.folder}:/usr/bin:/bin") as server:
        yield server


@pytest.fixture
def settings(sshd, tmp_path, monkeypatch):
    (tmp_path / "ssh_config").write_text(sshd.config.read_text())
    (tmp_path / "log").mkdir()
    monkeypatch.setenv("SYNAPSE_SSH_CONFIG", str(tmp_path / "ssh_config"))
    monkeypatch.setenv("SYNAPSE_SSH_HOSTS", "web1")
    monkeypatch.setenv("SYNAPSE_SSH_LOG_ROOTS", str(tmp_path / "log"))


@pytest.fixture
async def tools(settings):
    async with open_tools("ssh") as opened:
        yield opened


async def test_a_read_runs_unasked_and_its_words_stay_words(tools, tmp_path):
    log = tmp_path / "log" / "my app.log"
    log.write_text("fine\ncost $(date); é\n")
    ran = await tools.value("ssh", host="web1:9100", command=f"grep -F -m 5 '$(date);' '{log}'")
    assert (ran["exit_code"], ran["stdout"]) == (0, "cost $(date); é\n")
    failed = await tools.value("ssh", host="web1", command=f"ls {tmp_path}/nothing")
    assert (failed["exit_code"], "No such file" in failed["stderr"]) == (2, True)
    assert not tools.asked


async def test_a_command_that_never_ends_gives_what_it_has(tools, tmp_path):
    (tmp_path / "log" / "app.log").write_text("line\n")
    ran = await tools.value("ssh", host="web1", command=f"tail -f {tmp_path}/log/app.log", timeout=1)
    assert (ran["timed_out"], ran["exit_code"]) == (True, None)


async def test_a_change_waits_for_approval_and_names_the_machine(tools, systemd):
    await tools.error("declined", "ssh", host="web1", command="systemctl restart web")
    assert systemd.units == {"web": "failed"}
    assert "runs on web1" in tools.asked[0].reason
    tools.approves = True
    await tools.value("ssh", host="web1", command="systemctl restart web")
    assert systemd.units == {"web": "active"}


async def test_a_read_that_could_show_secrets_asks(tools, tmp_path):
    for command in (
        f"cat {tmp_path}/notes",
        f"tail -n 5 {tmp_path}/log/../notes",
        "head notes",
        f"grep -e word {tmp_path}/notes",
        f"grep -r word {tmp_path}/log",
        f"du --files0-from={tmp_path}/notes",
        "systemctl show web",
    ):
        await tools.error("declined", "ssh", host="web1", command=command)


async def test_the_command_gate_and_the_list_of_hosts_hold(tools, tmp_path):
    for command in (
        f"df && touch {tmp_path}/made",
        f"rm {tmp_path}/made",
        f"cat {tmp_path}/log/.env",
        "df | wc",
    ):
        await tools.error("denied", "ssh", host="web1", command=command)
    assert "SYNAPSE_SSH_ALLOW_COMMANDS" in await tools.error(
        "denied", "ssh", host="web1", command="touch made"
    )
    assert "SYNAPSE_SSH_HOSTS" in await tools.error("denied", "ssh", host="web2", command="uptime")
    assert not tools.asked


async def test_sudo_is_used_only_for_approved_changes(settings, systemd, monkeypatch):
    (systemd.folder / "sudo").write_text('#!/bin/sh\necho sudo "$@"\n')
    (systemd.folder / "sudo").chmod(0o755)
    monkeypatch.setenv("SYNAPSE_SSH_SUDO", "true")
    async with open_tools("ssh") as tools:
        tools.approves = True
        restart = await tools.value("ssh", host="web1", command="systemctl restart web")
        assert restart["stdout"] == "sudo -n -- systemctl restart web\n"
        assert "sudo" not in (await tools.value("ssh", host="web1", command="systemctl status web"))["stdout"]


async def test_an_unknown_key_or_a_closed_port_is_an_error_not_a_prompt(tools, sshd, tmp_path):
    for first, cause in (
        ("HostKeyAlias stranger", "Host key verification"),
        (f"Port {free_port()}", "refused"),
    ):
        (tmp_path / "ssh_config").write_text(f"{first}\n{sshd.config.read_text()}")
        assert cause in await tools.error("unavailable", "ssh", host="web1", command="uptime")


def test_a_host_is_found_however_it_is_written():
    entries = ["Web1", "deploy@db1", "*.shop.test", "10.0.0.5=ops@cache", "::1=six"]
    found = {"web1:9100": "Web1", "db1": "deploy@db1", "https://a.shop.test/x": "a.shop.test"}
    found |= {"10.0.0.5:9100": "ops@cache", "[::1]:9100": "six"}
    assert {host: destination(entries, host) for host in found} == found
    for host in ("", "web2", "root@db1", "-v.shop.test", "a b.shop.test", "a.shop.test.other", "*.shop.test"):
        with pytest.raises(Denied):
            destination(entries, host)


async def test_doctor_logs_in_to_each_named_host(settings, monkeypatch):
    monkeypatch.setenv("SYNAPSE_SSH_HOSTS", "web1,db*,no-such-user@web2")
    assert [check.status for check in await doctor.check(Settings())] == ["ok", "fail"]
