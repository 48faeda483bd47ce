"""CPU, memory, load, addresses, and what machine this is."""

import os
import socket
import time
from typing import TypedDict

from synapse.cartridges.system.formatting import moment, size, span
from synapse.core import Context

SAMPLE_SECONDS = 0.25


class Cpu(TypedDict):
    host: str
    percent: float
    cores: int
    per_core: list[float]
    iowait_percent: float
    steal_percent: float


def get_cpu_usage(context: Context) -> Cpu:
    """How busy the CPU is, sampled for a moment. 100 is every core fully busy."""
    import psutil

    before = psutil.cpu_times(percpu=True)
    time.sleep(SAMPLE_SECONDS)
    cores = []
    for old, new in zip(before, psutil.cpu_times(percpu=True), strict=False):
        # Linux counts a guest's time under `user` too.
        spent = {k: max(v - getattr(old, k), 0) for k, v in new._asdict().items() if "guest" not in k}
        total = sum(spent.values())
        cores.append({k: 100 * v / total for k, v in spent.items()} if total else {"idle": 100.0})
    busy = [max(100 - core["idle"] - core.get("iowait", 0), 0) for core in cores]
    return Cpu(
        host=context.scope.workspace.host,
        percent=round(sum(busy) / len(cores), 1),
        cores=len(cores),
        per_core=[round(share, 1) for share in busy],
        iowait_percent=round(sum(core.get("iowait", 0) for core in cores) / len(cores), 1),
        steal_percent=round(sum(core.get("steal", 0) for core in cores) / len(cores), 1),
    )


class Memory(TypedDict):
    host: str
    percent: float
    total: str
    used: str
    available: str
    total_bytes: int
    available_bytes: int
    swap_percent: float
    swap_total: str
    swap_used: str
    swap_total_bytes: int


def get_memory_usage(context: Context) -> Memory:
    """Memory and swap. Caches that the kernel can give back count as available."""
    import psutil

    memory, swap = psutil.virtual_memory(), psutil.swap_memory()
    return Memory(
        host=context.scope.workspace.host,
        percent=memory.percent,
        total=size(memory.total),
        used=size(memory.total - memory.available),
        available=size(memory.available),
        total_bytes=memory.total,
        available_bytes=memory.available,
        swap_percent=swap.percent,
        swap_total=size(swap.total),
        swap_used=size(swap.used),
        swap_total_bytes=swap.total,
    )


class Load(TypedDict):
    host: str
    load1: float
    load5: float
    load15: float
    cores: int


def get_load_average(context: Context) -> Load:
    """The load averages over 1, 5 and 15 minutes."""
    one, five, fifteen = (round(load, 2) for load in os.getloadavg())
    return Load(
        host=context.scope.workspace.host, load1=one, load5=five, load15=fifteen, cores=os.cpu_count() or 1
    )


class Login(TypedDict):
    user: str
    terminal: str
    origin: str
    since: str


class SystemInfo(TypedDict):
    host: str
    os: str
    kernel: str
    architecture: str
    cores: int
    booted: str
    uptime: str
    uptime_seconds: int
    logins: list[Login]


def get_system_info(context: Context) -> SystemInfo:
    """The operating system, kernel, uptime, and who is logged in."""
    import platform

    import psutil

    try:
        name = platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        name = platform.platform(terse=True)
    booted = psutil.boot_time()
    uptime = int(time.time() - booted)
    return SystemInfo(
        host=context.scope.workspace.host,
        os=name,
        kernel=f"{platform.system()} {platform.release()}",
        architecture=platform.machine(),
        cores=os.cpu_count() or 1,
        booted=moment(booted),
        uptime=span(uptime),
        uptime_seconds=uptime,
        logins=[
            Login(user=u.name, terminal=u.terminal or "", origin=u.host or "", since=moment(u.started))
            for u in psutil.users()
        ],
    )


class Interface(TypedDict):
    name: str
    up: bool
    addresses: list[str]
    received: str
    sent: str
    errors: int


class Interfaces(TypedDict):
    host: str
    interfaces: list[Interface]


def list_network_interfaces(context: Context) -> Interfaces:
    """Network interfaces, with their IP addresses and their traffic since boot."""
    import psutil

    states, counters = psutil.net_if_stats(), psutil.net_io_counters(pernic=True)
    found = []
    for name, addresses in psutil.net_if_addrs().items():
        traffic = counters.get(name)
        found.append(
            Interface(
                name=name,
                up=name in states and states[name].isup,
                addresses=[a.address for a in addresses if a.family in (socket.AF_INET, socket.AF_INET6)],
                received=size(traffic.bytes_recv if traffic else 0),
                sent=size(traffic.bytes_sent if traffic else 0),
                errors=traffic.errin + traffic.errout if traffic else 0,
            )
        )
    return Interfaces(host=context.scope.workspace.host, interfaces=found)
