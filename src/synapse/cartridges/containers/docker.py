"""The Docker tools."""

import json
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from synapse.cartridges.containers.masking import masked
from synapse.cartridges.containers.settings import ContainerSettings
from synapse.cartridges.containers.validation import counted, named
from synapse.core import Assessment, Cartridge, Context
from synapse.errors import BadArguments, ToolError, Unavailable

if TYPE_CHECKING:
    from synapse.policy.processes import ProcessResult

#: How many past events the engine remembers.
KEPT_EVENTS = 256


class Container(TypedDict):
    name: str
    image: str
    state: str
    status: str
    ports: str


class ContainerUsage(TypedDict):
    name: str
    cpu_percent: float
    memory: str
    memory_percent: float


class DockerEvent(TypedDict):
    time: str
    container: str
    action: str
    exit_code: int | None


def docker_cartridge(settings: ContainerSettings) -> Cartridge:
    cartridge = Cartridge("docker", functions=Path(__file__).parent / "ready" / "docker", place="host")
    tools = Docker(settings.docker_host)
    for function in (
        tools.docker_list,
        tools.docker_inspect,
        tools.docker_logs,
        tools.docker_events,
        tools.docker_top,
    ):
        cartridge.tool(effect="read")(function)
    cartridge.tool(effect="write", assess=tools.assess, timeout=120)(tools.docker_restart)
    return cartridge


class Docker:
    """The tools for one Docker engine."""

    def __init__(self, host: str | None) -> None:
        self._host = host

    async def _run(self, *arguments: str) -> "ProcessResult":
        from synapse.policy.processes import run_program

        done = await run_program(
            ["docker", *arguments], env={"DOCKER_HOST": self._host} if self._host else {}
        )
        if done.code == 0:
            return done
        said = " ".join(done.stderr.split())[-1000:]
        if re.search(r"No such (container|object)", said, re.IGNORECASE):
            raise BadArguments(f"docker: {said}")
        down = re.search(r"(Cannot|failed to|during|trying to) connect", said)
        raise (Unavailable if down else ToolError)(f"docker: {said}")

    async def _records(self, *arguments: str) -> list[dict[str, Any]]:
        done = await self._run(*arguments, "--format={{json .}}")
        return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]

    async def docker_list(self, stopped: bool = True) -> list[Container]:
        """Containers with their state and health, those that have stopped too unless `stopped` is false."""
        # With `{{json .}}` the engine would work out each container's size, which is slow.
        fields = "\t".join(f"{{{{.{name}}}}}" for name in ("Names", "Image", "State", "Status", "Ports"))
        done = await self._run("ps", f"--all={str(stopped).lower()}", f"--format={fields}")
        return [
            Container(name=name, image=image, state=state, status=status, ports=ports)
            for name, image, state, status, ports in (line.split("\t") for line in done.stdout.splitlines())
        ]

    async def docker_inspect(self, container: str) -> dict[str, Any]:
        """`docker inspect`: State (ExitCode, OOMKilled, Health), RestartCount, Config, Mounts. Secrets are masked."""
        done = await self._run("container", "inspect", named("container", container))
        shown: dict[str, Any] = masked(json.loads(done.stdout)[0])
        shown.pop("GraphDriver", None)
        shown["HostConfig"] = {key: value for key, value in (shown.get("HostConfig") or {}).items() if value}
        return shown

    async def docker_logs(self, container: str, lines: int = 100, minutes: int | None = None) -> list[str]:
        """The last lines of a container's output and errors, oldest first, each after its time."""
        options = ["--timestamps", f"--tail={counted('lines', lines)}"]
        options += [f"--since={counted('minutes', minutes, 10**6)}m"] if minutes is not None else []
        done = await self._run("logs", *options, named("container", container))
        # The client separates stdout from stderr, so sort by timestamp to restore their order.
        return sorted([*done.stdout.splitlines(), *done.stderr.splitlines()], key=lambda line: line[:30])

    async def docker_events(
        self, minutes: int = 60, container: str = "", limit: int = 50
    ) -> list[DockerEvent]:
        """Containers' latest starts, deaths, restarts, OOM kills and changes of health, oldest first.

        If the engine has forgotten part of the time, the first item has no container and says how far back it saw.
        """
        counted("limit", limit)
        window = [f"--since={counted('minutes', minutes, 10**6)}m", "--until=0s"]
        # The engine's buffer is shared by events of every kind, so only an unfiltered read shows that it is full.
        records = await self._records("events", *window)
        chosen = [each for each in records if each["Type"] == "container"]
        if container:
            chosen = await self._records(
                "events",
                *window,
                "--filter=type=container",
                f"--filter=container={named('container', container)}",
            )
        # Every health check makes three exec events.
        events = [_event(each) for each in chosen if not each["Action"].startswith("exec_")]
        if len(records) < KEPT_EVENTS or len(events) >= limit:
            return events[-limit:]
        horizon = _utc(records[0]["time"])
        action = f"unknown before {horizon}: the engine keeps only its last {KEPT_EVENTS} events"
        return [DockerEvent(time=horizon, container="", action=action, exit_code=None), *events]

    async def docker_top(self) -> list[ContainerUsage]:
        """Each running container's CPU (100 is one core) and memory, busiest first."""
        found = [
            ContainerUsage(
                name=each["Name"],
                cpu_percent=_percent(each["CPUPerc"]),
                memory=each["MemUsage"],
                memory_percent=_percent(each["MemPerc"]),
            )
            for each in await self._records("stats", "--no-stream")
        ]
        return sorted(found, key=lambda usage: -usage["cpu_percent"])

    async def assess(self, context: Context, arguments: dict[str, Any]) -> Assessment:
        """Name the container and its engine in the approval."""
        found = await self.docker_inspect(arguments["container"])
        engine = f" on {self._host}" if self._host else ""
        return Assessment(
            "write", reason=f"It is {found['State']['Status']}{engine}, from {found['Config']['Image']}."
        )

    async def docker_restart(self, container: str) -> str:
        """Restarts a container, or starts it if it has stopped."""
        await self._run("restart", named("container", container))
        return f"Restarted {container}."


def _utc(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _event(record: dict[str, Any]) -> DockerEvent:
    about = record["Actor"]["Attributes"]
    return DockerEvent(
        time=_utc(record["time"]),
        container=about.get("name", ""),
        action=record["Action"],
        exit_code=int(about["exitCode"]) if "exitCode" in about else None,
    )


def _percent(text: str) -> float:
    return float(text.strip("%-") or 0)
