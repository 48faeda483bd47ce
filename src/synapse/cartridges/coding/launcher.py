"""A script that joins a network namespace, installs a seccomp filter, and then becomes a command.

Usage: python -IS launcher.py NAMESPACE_FDS SOCKET_FD SECCOMP_SYSCALL FILTER_HEX PROGRAM ARGUMENT...

An empty NAMESPACE_FDS or SOCKET_FD skips that step. The filter's listener is sent through the socket. This runs
before every watched command, so it imports nothing of Synapse and little of the standard library.
"""

import _socket
import ctypes
import os
import struct
import sys

_SET_NO_NEW_PRIVS = 38
_SET_MODE_FILTER = 1
_NEW_LISTENER = 8
#: Since Linux 5.19. With it, a signal does not interrupt a call while its file is being copied.
_WAIT_KILLABLE = 32
_SIGPIPE, _SIGXFSZ = 13, 25


def _fail(step: str) -> None:
    sys.exit(f"launcher: {step}: {os.strerror(ctypes.get_errno())}")


def _install_filter(libc: ctypes.CDLL, channel_fd: int, syscall: int, code: bytes) -> None:
    instructions = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(instructions))
    libc.prctl(_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    for flags in (_NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER):
        listener = libc.syscall(*map(ctypes.c_long, (syscall, _SET_MODE_FILTER, flags)), program)
        if listener >= 0:
            channel = _socket.socket(fileno=channel_fd)
            channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))])
            channel.close()
            os.close(listener)
            return
    _fail("seccomp")


def main() -> None:
    namespaces, channel, syscall, code, *command = sys.argv[1:]
    libc = ctypes.CDLL(None, use_errno=True)
    for descriptor in map(int, namespaces.split()):
        if libc.setns(descriptor, 0):
            _fail("setns")
        os.close(descriptor)
    if channel:
        _install_filter(libc, int(channel), int(syscall), bytes.fromhex(code))
    for number in (_SIGPIPE, _SIGXFSZ):  # Python ignores these, and the command would inherit that.
        libc.signal(number, None)
    try:
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"launcher: {command[0]}: {error.strerror}")


if __name__ == "__main__":
    main()
