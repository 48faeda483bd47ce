"""The real docker client against a stand-in engine."""

import json

import pytest

from synapse.cartridges.containers import doctor
from synapse.settings import Settings
from tests.fakes.calls import open_tools
from tests.fakes.containers import DockerEngine
from tests.needs import free_port, need_program


@pytest.fixture
def engine(tmp_path, monkeypatch):
    need_program("docker")
    with DockerEngine() as server:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.port}")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        yield server


@pytest.fixture
async def tools(engine):
    async with open_tools("containers") as opened:
        yield opened


async def test_containers_their_logs_events_and_usage_are_read(tools):
    await tools.check_ready("docker")
    running = await tools.answer("docker ps")
    assert "| web | shop:2 | running | Up 2 hours (unhealthy) | 127.0.0.1:8080->80/tcp |" in running
    assert "job" not in running
    assert "Exited (1)" in await tools.answer("are any containers down?")
    assert [line.split()[1] for line in await tools.value("docker_logs", container="web")] == [
        "a",
        "oops",
        "b",
    ]
    assert "oops" in await tools.answer("docker logs web")
    assert await tools.value("docker_events") == [
        {"time": "1970-01-01T00:01:00Z", "container": "web", "action": "die", "exit_code": 137}
    ]
    assert "| web | 50.0 | 256MiB / 1GiB | 25.0 |" in await tools.answer("docker stats")


async def test_events_say_how_far_back_a_full_buffer_reaches(tools, engine):
    engine.actions = ["exec_start: sh"] * 256
    [event] = await tools.value("docker_events")
    assert event["action"].startswith("unknown before 1970-01-01T00:01:00Z")


async def test_a_containers_secrets_are_masked(tools):
    found = await tools.value("docker_inspect", container="web")
    assert found["State"]["OOMKilled"]
    assert found["Config"]["Env"][:2] == ["MODE=live", "DB_PASSWORD=[secret]"]
    assert "hunter2" not in json.dumps(found)


async def test_a_restart_waits_for_approval(tools, engine):
    def restarts():
        return [path for method, path, _ in engine.requests if method == "POST"]

    await tools.error("declined", "docker_restart", container="web")
    assert "shop:2" in tools.asked[0].reason
    assert not restarts()
    tools.approves = True
    assert await tools.answer("restart the web container") == "Restarted web."
    assert restarts() == ["/containers/web/restart"]
    assert "No such container" in await tools.error("invalid", "docker_restart", container="db")
    assert "not a valid" in await tools.error("invalid", "docker_logs", container="--follow")


async def test_an_engine_that_is_down_is_no_fault_of_a_function(engine, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{free_port()}")
    async with open_tools("containers") as tools:
        assert "connect" in await tools.error("unavailable", "docker_list")


async def test_doctor_reaches_the_engine(engine, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert [(check.name, check.status) for check in await doctor.check(Settings())] == [("docker", "ok")]
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{free_port()}")
    assert (await doctor.check(Settings()))[0].status == "fail"
