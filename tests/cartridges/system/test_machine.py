import os
import platform
import shutil
import socket
import subprocess
import sys

import pytest

from synapse.cartridges.system.processes import show_command
from synapse.policy.secrets import Secrets
from tests.fakes.calls import open_tools


@pytest.fixture
def daemon(tmp_path):
    """A process of the test's own, with a name that no other has."""
    program = tmp_path / f"idle{os.getpid()}d"
    program.symlink_to(shutil.which("sh"))
    process = subprocess.Popen([program, "-c", "echo; read line", "--password=hunter2"], stdin=-1, stdout=-1)
    process.stdout.readline()
    process.name = program.name
    yield process
    process.kill()
    process.communicate()


async def test_ready_made_functions_are_sound_and_their_examples_find_them(system):
    assert await system.check_ready("system") >= 15


async def test_questions_about_the_machine_are_answered_with_no_model_and_name_it(system):
    for request, expected in {
        "How full is the disk?": "% full",
        "df -h": "| / |",
        "is any disk over 0%?": "Yes. ",
        "is /tmp over 100% full?": "No. ",
        "is memory over 0.01%?": "Yes. ",
        "is the web service down?": "No. ",
        "is the queue service down?": "Yes. ",
        "what's my CPU usage": "% busy",
        "how much RAM is free?": "available",
        "load average please": "over 15",
        "how long has this machine been up": "has been up for",
        "what kernel am I running?": platform.release(),
        "who's logged in": "ogged in",
        "how's the server?": "- Memory: ",
        "what's my IP?": "127.0.0.1",
        "top three processes by memory": "The top 3 of",
        "any zombies?": "ombie processes",
    }.items():
        answer = await system.answer(request)
        assert expected in answer
        assert "atlas" in answer


async def test_disk_space_agrees_with_df(system, workspace):
    total, percent = subprocess.check_output(["df", "-Pk", workspace], text=True).split()[-5:-1:3]
    disk = await system.value("check_disk_space", path=".")
    assert (disk["path"], disk["total_bytes"]) == (str(workspace), int(total) * 1024)
    assert abs(disk["percent"] - int(percent.rstrip("%"))) < 2
    assert "No such file" in await system.error("invalid", "check_disk_space", path="nowhere")


async def test_largest_files_are_counted_as_du_counts_them(system, workspace):
    (workspace / "a/b").mkdir(parents=True)
    for name, length in {"a/b/big é.bin": 30_000, "a/small": 2000, "middle": 9000, "id.key": 90_000}.items():
        (workspace / name).write_bytes(os.urandom(length))
    (workspace / "a/again").hardlink_to(workspace / "a/small")
    (workspace / "loop").symlink_to(workspace)
    with (workspace / "sparse").open("wb") as sparse:
        sparse.truncate(10**9)
    found = await system.value("find_largest_files", path=".", limit=2)
    assert [(os.path.basename(f["path"]), f["bytes"]) for f in found["files"]] == [
        ("big é.bin", 30_000),
        ("middle", 9000),
    ]
    assert [(f["path"], f["bytes"]) for f in found["folders"]] == [(str(workspace / "a"), 32_000)]
    assert "**31.2 KiB**" in await system.answer(f"how big is {workspace}/a?")
    assert "big é.bin" in await system.answer("largest files in this directory")


async def test_a_scope_that_the_user_draws_hides_other_files(workspace, monkeypatch):
    monkeypatch.setenv("SYNAPSE_SCOPE_PATHS", str(workspace))
    async with open_tools("system") as system:
        assert "outside the scope" in await system.error("denied", "find_largest_files", path="..")


async def test_a_port_is_traced_to_its_process(system):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert f"| {os.getpid()} |" in await system.answer(f"what's using port {port}?")
        assert f"| {os.getpid()} |" in await system.answer(f"who holds port {port}?")
    assert "Nothing is listening" in await system.answer(f"is port {port} free")
    assert "65,535" in await system.error("invalid", "list_listening_ports", port=70000)


async def test_a_process_is_found_without_its_password(system, daemon):
    answer = await system.answer(f"how much memory is {daemon.name} using")
    assert "**1 process**" in answer
    assert f"{daemon.pid}" in answer
    assert "--password=[secret]" in answer


@pytest.mark.parametrize(
    "words",
    [
        ["app", "--api-key", "hunter2", "-v"],
        ["app", "DB_PASSWORD=hunter2", "-v"],
        ["app --token hunter2", "-v"],
        ["psql", "postgres://me:hunter2@db/shop", "-v"],
        ["curl", "-H", "Authorization: Bearer hunter2", "-v"],
        ["mysqldump", "-u", "root", "-phunter2", "-v"],
        ["app", '{"client_secret": "hunter2"}', "-v"],
    ],
)
def test_passwords_on_command_lines_are_masked(words):
    shown = show_command(words, Secrets())
    assert "hunter2" not in shown
    assert shown.endswith(" -v")


async def test_stopping_a_process_asks_and_says_which_it_is(system, daemon):
    await system.error("declined", "stop_process", pid=daemon.pid)
    assert daemon.poll() is None
    assert daemon.name in system.asked[0].reason
    assert str(system.asked[0]).endswith("on atlas")
    system.approves = True
    assert await system.answer(f"kill {daemon.pid}") == f"Stopped {daemon.name} ({daemon.pid}) on atlas."
    assert daemon.wait() == -15
    assert "no process" in await system.error("invalid", "stop_process", pid=daemon.pid)


async def test_services_are_read_from_systemd(system):
    assert "web.service is **running** on atlas: active (running), PID 4242" in await system.answer(
        "is web running?"
    )
    assert "**not running**" in await system.answer("systemctl status queue")
    assert await system.answer("any failed services?") == (
        "Failed services on atlas:\n\n- **queue.service**: The queue daemon"
    )


async def test_without_systemd_a_service_is_its_process(system, systemd, daemon):
    systemd.units = None
    assert f"PID {daemon.pid}" in await system.answer(f"is {daemon.name[:-1]} running")
    assert "systemd is not running" in await system.error("unavailable", "list_services")


async def test_a_script_is_found_behind_its_interpreter(system, workspace):
    (script := workspace / f"worker{os.getpid()}.py").write_text("print(flush=True); input()")
    with subprocess.Popen([sys.executable, "-I", script], stdin=-1, stdout=-1, stderr=-1) as worker:
        worker.stdout.readline()
        assert f"PID {worker.pid}" in await system.answer(f"is {script.name} running")


async def test_a_restart_waits_for_approval(system, systemd):
    assert (await system.synapse.ask("restart queue")).status == "incomplete"
    assert systemd.units["queue"] == "failed"
    system.approves = True
    assert "active (running)" in await system.answer("restart queue")
    assert "no service named cache" in await system.error("invalid", "restart_service", name="cache")


async def test_only_a_service_can_be_restarted(system):
    for name in ("--force", "web queue", "*", "../web", "reboot.target", "systemd-poweroff"):
        await system.error("invalid", "restart_service", name=name)
    assert not system.asked


def test_loading_the_cartridges_imports_nothing_heavy():
    packages = ", ".join(
        f"synapse.cartridges.{name}" for name in ("system", "prometheus", "containers", "ssh")
    )
    heavy = "{'psutil', 'httpx2', 'regex', 'cryptography', 'numpy'}"
    code = f"import sys, {packages}; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
