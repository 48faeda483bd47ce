"""Run a server, and end its process group when it or Synapse ends: `supervisor.py PARENT_PID PROGRAM ...`.

This is a separate process because a wrapper script's children outlive the script, and Synapse cannot clean up
after a SIGKILL. It is run by path with `-I -S`, so it uses only the standard library.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time

_GRACE_SECONDS = 1.0


def main(parent: int, command: list[str]) -> None:
    stopping: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: stopping.append(received))
    try:
        server = subprocess.Popen(command, process_group=0)
    except OSError as error:
        sys.exit(f"Cannot run {command[0]}: {error.strerror}.")
    # The server alone holds the protocol's pipes, so that they close when it does.
    os.close(0)
    os.close(1)
    while not stopping and os.getppid() == parent:
        with contextlib.suppress(subprocess.TimeoutExpired):
            if code := server.wait(0.2):
                with contextlib.suppress(OSError):
                    os.write(2, f"\n(exit status {code})\n".encode())
            break
    os.close(2)
    deadline = time.monotonic() + _GRACE_SECONDS
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(server.pid, signal.SIGTERM)
        while time.monotonic() < deadline:
            server.poll()
            os.killpg(server.pid, 0)
            time.sleep(0.01)
        os.killpg(server.pid, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
