"""Identify a process, so that another can tell whether it still runs."""

from __future__ import annotations

import functools
import os
import socket

import psutil


def this_process() -> str:
    """Identify this process by its PID, start time and host, because PIDs are reused."""
    return _own(os.getpid()) or ""


def is_alive(process: str) -> bool:
    """Return whether an identified process still runs. One on another host is taken to."""
    pid, _, host = process.split(" ", 2)
    return host != socket.gethostname() or process == _identify(int(pid))


def _identify(pid: int) -> str | None:
    try:
        found = psutil.Process(pid)
        ended = found.status() == psutil.STATUS_ZOMBIE
        return None if ended else f"{pid} {found.create_time():.0f} {socket.gethostname()}"
    except psutil.Error:
        return None


_own = functools.cache(_identify)
