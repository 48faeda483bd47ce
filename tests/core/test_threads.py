import subprocess
import sys

PROGRAM = """
import asyncio, atexit, hashlib, threading, time

atexit.register(lambda: print(threading.active_count()))
from synapse.core.threads import in_thread

def compute():
    while True:
        hashlib.pbkdf2_hmac("sha256", b"a", b"b", 200_000)

async def main():
    task = asyncio.create_task(in_thread({work}))
    await asyncio.sleep(0.05)

asyncio.run(main())
"""


def threads_at_exit(work):
    command = [sys.executable, "-c", PROGRAM.format(work=work)]
    return int(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout)


def test_abandoned_work_ends_before_the_interpreter_does():
    assert threads_at_exit("compute") == 1


def test_work_that_hangs_does_not_block_the_exit():
    assert threads_at_exit("time.sleep, 600") == 2
