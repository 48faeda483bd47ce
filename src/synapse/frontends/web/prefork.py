"""Runs several server processes on one port, and replaces any that is killed."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from synapse.core.threads import start_thread
from synapse.errors import ConfigError, SynapseError


def listen(host: str, port: int, *, shared: bool = False) -> socket.socket:
    """Open a listening socket. The kernel spreads connections over the `shared` sockets of a port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048, reuse_port=shared)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise ConfigError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def supervise(serve: Callable[[socket.socket], None], host: str, port: int, count: int) -> int:
    """Call `serve` in `count` new processes, and return an exit code once they have all ended.

    Stop signals are passed on. A process that exits by itself, as on bad settings, stops the others.
    """
    # Otherwise a shared socket would silently join another server on this port.
    with listen(host, port) as alone:
        port = alone.getsockname()[1]
    children: dict[BaseProcess, socket.socket] = {}
    stopping, code = False, 0

    def start(listener: socket.socket) -> None:
        child = multiprocessing.get_context("spawn").Process(target=_child, args=(serve, listener))
        child.start()
        children[child] = listener

    def stop(*_: object) -> None:
        nonlocal stopping
        stopping = True
        for child in children:
            child.terminate()

    with contextlib.ExitStack() as stack:
        # prometheus-client adds up the processes' counters through files in this folder.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        for _ in range(count):
            start(stack.enter_context(listen(host, port, shared=True)))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        while children:
            ended = wait([child.sentinel for child in children])
            for child in [child for child in children if child.sentinel in ended]:
                child.join()
                listener = children.pop(child)
                if not stopping and (child.exitcode or 0) <= 0:
                    start(listener)
                elif not stopping:
                    code = 1
                    stop()
    return code


def _child(serve: Callable[[socket.socket], None], listener: socket.socket) -> None:
    os.setpgrp()  # Ctrl-C must arrive once, through the supervisor: a second signal stops a server at once.
    start_thread(_stop_with_parent)
    try:
        serve(listener)
    except SynapseError as error:
        sys.exit(f"synapse: {error}")


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
