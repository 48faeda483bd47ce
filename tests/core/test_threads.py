import asyncio
import subprocess
import sys
import threading

from synapse.core.threads import in_thread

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


async def test_a_spare_thread_is_reused_and_a_busy_one_is_not():
    release = threading.Event()
    busy = asyncio.create_task(in_thread(lambda: release.wait() and threading.get_ident()))
    await asyncio.sleep(0)
    used = {await in_thread(threading.current_thread) for _ in range(50)}
    release.set()
    assert await busy not in {thread.ident for thread in used}
    assert len(used) < 50
