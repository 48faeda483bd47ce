"""Records the README's demo: types requests into bash on a pseudo-terminal, and saves the screen as a GIF.

    scripts/setup bench && .venv/bin/python scripts/record_demo.py docs/images/demo.gif

The model is the one that the environment sets up. While a command runs, each change of the screen is one
frame of at most 60 ms, so waiting is shortened. The times that Synapse prints are the real ones.
"""

import os
import pty
import select
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

import pyte
from PIL import Image, ImageDraw, ImageFont

COLUMNS, ROWS, CELL, MARGIN = 104, 22, (9, 20), 14
FONT = ImageFont.truetype("DejaVuSansMono.ttf", 15)
COLOURS = {"default": "#e6edf3", "green": "#7ee787", "red": "#ff7b72", "brown": "#e3b341", "cyan": "#79c0ff"}
#: Seconds between the frames that are kept of a command that keeps drawing.
SAMPLE = 1.0

ORDERS = "id,city,price\n1,Oslo,10.5\n2,Rome,20\n3,Oslo,4.5\n4,Lima,100\n5,Oslo,1\n6,Rome,7\n"
COMMANDS = [
    'synapse "how many rows of orders.csv have city Oslo?"',
    'synapse "how many rows in orders.csv have the city Rome"',
    "echo 7,Rome,12 >> orders.csv",
    'synapse "how many rows in orders.csv have the city Rome"',
]


def picture(screen: pyte.Screen) -> Image.Image:
    image = Image.new("RGB", (COLUMNS * CELL[0] + 2 * MARGIN, ROWS * CELL[1] + 2 * MARGIN), "#0d1117")
    draw = ImageDraw.Draw(image)
    for row, line in screen.buffer.items():
        for column, cell in line.items():
            place = (MARGIN + column * CELL[0], MARGIN + row * CELL[1])
            draw.text(place, cell.data, COLOURS.get(cell.fg, COLOURS["default"]), FONT)
    return image


def record(terminal: int) -> list[tuple[Image.Image, int]]:
    """Type each command, and return the frames with their lengths in milliseconds."""
    screen = pyte.Screen(COLUMNS, ROWS)
    stream, frames = pyte.ByteStream(screen), []

    def wait_for_prompt() -> None:
        kept = time.monotonic()
        while True:
            stream.feed(os.read(terminal, 65536))
            if screen.display[screen.cursor.y].rstrip() == "$":
                return
            if time.monotonic() - kept > SAMPLE:
                frames.append((picture(screen), 60))
                kept = time.monotonic()

    wait_for_prompt()
    for command in COMMANDS:
        for start in range(0, len(command), 2):
            os.write(terminal, command[start : start + 2].encode())
            while select.select([terminal], [], [], 0.05)[0]:
                stream.feed(os.read(terminal, 65536))
            frames.append((picture(screen), 50))
        os.write(terminal, b"\n")
        wait_for_prompt()
        frames.append((picture(screen), 6000 if command is COMMANDS[-1] else 1500))
    print("\n".join(line.rstrip() for line in screen.display))
    return frames


def main() -> None:
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as home:
        Path(work, "orders.csv").write_text(ORDERS)
        terminal, inside = pty.openpty()
        termios.tcsetwinsize(inside, (ROWS, COLUMNS))
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = os.environ | {
            "PS1": r"\[\e[32m\]$\[\e[0m\] ",
            "TERM": "xterm",
            "SYNAPSE_HOME": home,
            "PATH": path,
        }
        shell = subprocess.Popen(
            ["bash", "--norc"], cwd=work, env=env, preexec_fn=lambda: os.login_tty(inside)
        )
        try:
            images, lengths = zip(*record(terminal), strict=True)
        finally:
            shell.kill()
    # The finished screen comes first, for viewers that show only one frame.
    images[-1].save(sys.argv[1], save_all=True, append_images=images, duration=[2000, *lengths], loop=0)


if __name__ == "__main__":
    main()
