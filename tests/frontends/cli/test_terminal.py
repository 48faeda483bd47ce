"""The chat, as a person at a terminal meets it."""

import os
import pty
import select
import subprocess
import sys
import threading

from tests.fakes.model import call

TOOLS = '''
from pathlib import Path
from synapse import Cartridge

box = Cartridge("box")

@box.tool(effect="destructive")
def wipe() -> None:
    """Wipes the box."""
    Path("wiped").touch()
'''


def test_approvals_ctrl_c_and_history_in_a_chat(model, workspace):
    (workspace / "box.py").write_text(TOOLS)
    ours, theirs = pty.openpty()
    screen = bytearray()

    def see(*texts):
        for text in map(str.encode, texts):
            while text not in screen:
                assert select.select([ours], [], [], 120)[0], screen.decode()
                screen.extend(os.read(ours, 65536))
            del screen[: screen.index(text) + len(text)]

    def keys(text):
        os.write(ours, text.encode())

    thinking, typed = threading.Event(), threading.Event()

    def slowly(_body):
        thinking.set()
        typed.wait(120)
        return call("wipe")

    model.script(slowly, "Left alone.", call("wipe"), call("wipe"), "Wiped.")
    # Opening the terminal by name makes it the new session's own, so that Ctrl-C is a signal.
    start = f"exec {sys.executable} -m synapse chat --cartridge box.py <>{os.ttyname(theirs)} >&0 2>&0"
    environment = {**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with subprocess.Popen(["sh", "-c", start], env=environment, start_new_session=True) as chat:
        try:
            see("›")
            keys("clear the box\r")
            assert thinking.wait(120)
            keys("yes\r")
            see("yes")
            typed.set()
            see("[y/N]")
            keys("n\r")
            see("model calls", "›")
            assert "was not approved" in model.last_message
            keys("\x1b[A\r")
            see("[y/N]")
            assert model.last_message.endswith("clear the box")
            keys("\x03")
            see("Interrupted.", "›")
            assert not (workspace / "wiped").exists()
            keys("clear the box now\r")
            see("[y/N]")
            keys("y\r")
            see("model calls", "›")
            keys("exit\r")
            assert (chat.wait(120), (workspace / "wiped").exists()) == (0, True)
        finally:
            chat.kill()
            os.close(ours)
            os.close(theirs)
