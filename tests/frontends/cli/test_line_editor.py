"""The chat on a pseudo-terminal, read through a terminal emulator. The tests share one chat process."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import threading
import time

import pyte
import pytest

from tests.coding import PAUSE, need_sandbox, python
from tests.fakes.model import ScriptedModel, call

ROWS, COLUMNS = 50, 100
TOOLS = '''
from pathlib import Path
from synapse import Cartridge

box = Cartridge("box")

@box.tool(effect="destructive")
def wipe() -> None:
    """Wipes the box."""
    Path("wiped").touch()
'''


class Terminal:
    def __init__(self, descriptor, folder, model):
        self.descriptor, self.folder, self.model = descriptor, folder, model
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.screen.write_process_input = self.type
        self.stream = pyte.ByteStream(self.screen)

    def type(self, text):
        os.write(self.descriptor, text.encode())

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, self.text
            if select.select([self.descriptor], [], [], 0.05)[0]:
                self.stream.feed(os.read(self.descriptor, 65536))

    def see(self, text):
        self.until(lambda: text in self.text)

    def cursor_after(self, text):
        """Waits until the cursor's line has this text before the cursor."""
        cursor = self.screen.cursor
        self.until(lambda: self.screen.display[cursor.y][: cursor.x].rstrip().endswith(text))

    def idle_after(self, text):
        self.see(text)
        self.cursor_after("›")


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    home, folder = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("chat")
    for name, text in {"box.py": TOOLS, "src/shop/totals.py": "TOTAL = 41\n", ".env.local": "A=1\n"}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    # Opening the terminal by name makes it the new session's own, so that Ctrl-C is a signal.
    start = f"exec {sys.executable} -m synapse chat --cartridge box.py <>{os.ttyname(theirs)} >&0 2>&0"
    with ScriptedModel() as model:
        environment = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TERM": "xterm", **model.env}
        environment |= {
            "SYNAPSE_HOME": str(home),
            "SYNAPSE_EMBEDDER": "none",
            "SYNAPSE_GENERATE_HINTS": "false",
        }
        with subprocess.Popen(
            ["sh", "-c", start], cwd=folder, env=environment, start_new_session=True
        ) as process:
            try:
                terminal = Terminal(ours, folder, model)
                terminal.cursor_after("›")
                yield terminal
                terminal.type("\x15\x04")
                terminal.until(lambda: process.poll() is not None)
                assert process.returncode == 0
            finally:
                process.kill()
                os.close(ours)
                os.close(theirs)


@pytest.fixture
def chat(opened):
    opened.model.replies.clear()
    opened.type("\x15\x0c")  # Clears the line and the screen.
    opened.until(lambda: opened.text == "›")
    opened.type("/new\r")
    opened.idle_after("New session.")
    yield opened
    (opened.folder / "wiped").unlink(missing_ok=True)
    (opened.folder / ".resume").unlink(missing_ok=True)


def held(reply):
    """A reply that is sent once its `release` is set."""

    def answer(_body):
        answer.release.wait(90)
        return reply

    answer.release = threading.Event()
    return answer


def test_tab_completes_a_file_at_any_depth_and_the_model_gets_it(chat):
    chat.model.script("It is a constant.")
    chat.type("explain @tot\t")
    chat.cursor_after("@src/shop/totals.py")
    chat.type("\r")
    chat.idle_after("model call")
    assert "TOTAL = 41" in chat.model.last_message


async def test_output_is_live_and_typed_text_steers_the_next_step(chat):
    await need_sandbox()
    code = f"for n in range(40): print('line', n){PAUSE}"
    chat.model.script(call("bash", command=python(code)), "As you wish.")
    chat.type("run the build\r")
    chat.see("│ paused")
    chat.type("skip the docs\r")
    chat.see("» skip the docs\n")
    (chat.folder / ".resume").touch()
    chat.idle_after("model calls")
    assert chat.model.last_message.endswith("skip the docs")
    assert "│ line 9\n» skip the docs\n  │ … 23 more lines\n  │ line 33" in chat.text
    assert chat.text.count("As you wish.") == 1
    assert "Type to steer" not in chat.text


def test_text_that_misses_the_run_is_the_next_request_and_half_a_line_is_kept(chat):
    chat.model.script(first := held("One."), second := held("Two."))
    chat.type("say one\r")
    chat.see("Type to steer")
    chat.type("then say two\r")
    chat.see("» then say two\n")
    first.release.set()
    chat.until(lambda: chat.model.last_message.endswith("then say two"))
    chat.type("and thr")
    chat.see("and thr")
    second.release.set()
    chat.cursor_after("› and thr")


def test_a_yes_typed_before_the_question_approves_nothing(chat):
    chat.model.script(reply := held(call("wipe")), "Left alone.")
    chat.type("clear the box\r")
    chat.see("Type to steer")
    chat.type("yes\r")
    chat.see("» yes\n")
    reply.release.set()
    chat.cursor_after("[y/N]")
    chat.type("n\r")
    chat.idle_after("model calls")
    assert not (chat.folder / "wiped").exists()


def test_an_approved_call_runs(chat):
    chat.model.script(call("wipe"), "Wiped.")
    chat.type("clear the box\r")
    chat.cursor_after("[y/N]")
    chat.type("y\r")
    chat.idle_after("model calls")
    assert (chat.folder / "wiped").exists()


def test_ctrl_c_at_a_question_ends_the_run_and_up_recalls_it(chat):
    chat.model.script(call("wipe"))
    chat.type("empty the box\r")
    chat.cursor_after("[y/N]")
    chat.type("\x03")
    chat.idle_after("Interrupted.")
    assert not (chat.folder / "wiped").exists()
    chat.type("\x1b[A")
    chat.cursor_after("› empty the box")


def test_ctrl_c_during_a_run_gives_unread_text_back(chat):
    chat.model.script(reply := held("Late."))
    chat.type("think hard\r")
    chat.until(lambda: not chat.model.replies)
    chat.type("not that\r\x03")
    chat.cursor_after("› not that")
    reply.release.set()


def test_a_plan_waits_and_can_be_revised(chat):
    chat.model.script(
        "Plan:\n1. Write two files",
        "Plan:\n1. Write one file",
        call("write_file", path="a", content="a"),
        "Written.",
    )
    chat.type("/plan add files\r")
    chat.cursor_after("[y/N]")
    assert chat.text.count("Write two files") == 1
    chat.type("one is enough\r")
    chat.see("Write one file")
    chat.cursor_after("[y/N]")
    assert chat.model.last_message.endswith("one is enough")
    assert not (chat.folder / "a").exists()
    chat.type("y\r")
    chat.idle_after("model calls")
    assert (chat.folder / "a").exists()
