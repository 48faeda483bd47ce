import gzip
import os
import random
import subprocess
import time

import pytest

from synapse.cartridges.system.logs import matching, reader
from tests.fakes.calls import open_tools
from tests.fakes.model import define
from tests.needs import need_program

LAST_INSTALLED = '''
def last_installed(count: int = 5) -> str:
    """The packages that dpkg installed last."""
    lines = search_log(pattern=" install ", path="dpkg.log", limit=count, rotated=True)["lines"]
    return ", ".join([line.split()[3].split(":")[0] for line in reversed(lines)])
'''


def installs(*names):
    return "".join(
        f"2025-01-01 10:00:00 install {name}:amd64 <none> 1\n2025-01-01 10:00:01 status installed {name}:amd64 1\n"
        for name in names
    )


async def test_a_learned_function_reads_dpkgs_log_through_its_rotations(model, system, logs):
    (logs / "dpkg.log.10.gz").write_bytes(gzip.compress(installs("oldest").encode()))
    (logs / "dpkg.log.2.gz").write_bytes(gzip.compress(installs("bash", "curl").encode()))
    (logs / "dpkg.log.1").write_text(installs("git", "jq"))
    (logs / "dpkg.log").write_text(installs("vim"))
    model.script(define(LAST_INSTALLED, count=5))
    first = await system.synapse.ask("which 5 packages did dpkg install last?")
    assert first.answer == "vim, jq, git, curl, bash"
    (logs / "dpkg.log").write_text(installs("vim", "zsh"))
    assert await system.answer("which 3 packages did dpkg install last") == "zsh, vim, jq"


@pytest.mark.parametrize(
    "content",
    [
        "one\ncafé error\n".encode(),
        "one\r\ncafé error".encode("utf-8-sig"),
        "\0" * 5000 + "one\n\n\x1b[31mcafé error\x1b[0m\n\n",
    ],
    ids=["plain", "windows", "truncated and coloured"],
)
async def test_logs_read_the_same_however_they_were_written(system, logs, content):
    (logs / "app.log").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert (await system.value("tail_log", path="app"))["lines"] == ["one", "café error"]
    assert (await system.value("search_log", pattern="^CAFÉ e.*r$", path="app"))["lines"] == ["café error"]


def test_reading_backwards_gives_every_line_whatever_the_block(tmp_path, monkeypatch):
    draws = random.Random(1)
    for _ in range(200):
        lines = ["".join(draws.choices("aé日", k=draws.randint(1, 5))) for _ in range(draws.randint(0, 30))]
        (tmp_path / "log").write_text("\n".join(lines) + draws.choice(["", "\n"]))
        monkeypatch.setattr(reader, "_BACKWARD_BYTES", draws.randint(16, 80))
        batches = reader.LogFile(tmp_path / "log").lines_backward()
        assert [line for batch in batches for line in batch] == lines[::-1]


async def test_a_very_long_line_is_cut_and_keeps_its_start(system, logs):
    (logs / "app.log").write_text(f"before\nstart{'x' * 500_000}\nafter\n")
    before, long, after = (await system.value("tail_log", path="app"))["lines"]
    assert (before, long[:6], len(long), after) == ("before", "startx", 2001, "after")


async def test_a_match_at_the_end_of_a_very_long_line_is_found_and_shown(system, logs):
    (logs / "app.log").write_text(f"start{'x' * 200_000} timeout\nafter\n")
    [found] = (await system.value("search_log", pattern="timeout", path="app"))["lines"]
    assert (found[:5], found[-7:]) == ("start", "timeout")


async def test_a_latin_1_log_is_searched_and_its_encoding_named(system, logs):
    (logs / "app.log").write_bytes("café timeout\n".encode("latin-1"))
    assert "caf\ufffd timeout" in await system.answer("search app.log for timeout")
    assert "not UTF-8" in await system.answer("search app.log for café")


async def test_a_search_of_all_logs_includes_rotated_copies(system, logs):
    (logs / "syslog").write_text("fine\n")
    (logs / "syslog.1").write_text("a timeout\n")
    (logs / "access.log.2025-12-29.gz").write_bytes(gzip.compress(b"another timeout\n"))
    answer = await system.answer("search the logs for timeout")
    assert "syslog.1: a timeout" in answer
    assert "another timeout" in answer


async def test_a_search_of_one_log_names_the_copies_that_it_left_out(system, logs):
    (logs / "syslog").write_text("fine\n")
    (logs / "syslog.1").write_text("a timeout\n")
    assert (await system.answer("search syslog for timeout")).endswith("were not read: syslog.1.")


async def test_what_cannot_be_read_is_named_with_its_cause(system, logs):
    (logs / "wide.log").write_text("error", encoding="utf-16")
    (logs / "data.log").write_bytes(b"error\0\1\2")
    (logs / "good.log").write_text("an error\n")
    (logs / "good.log.1.gz").write_text("not gzip")
    os.mkfifo(logs / "pipe.log")
    for name, cause in {
        "wide": "UTF-16",
        "data": "binary",
        "pipe": "not a regular",
        "gone": "no log",
    }.items():
        assert cause in await system.error("invalid", "tail_log", path=f"{logs}/{name}.log")
    assert "cannot be unpacked" in (await system.value("tail_log", path="good", rotated=True))["notes"][0]
    everywhere = await system.value("search_log", pattern="error")
    assert (everywhere["lines"], len(everywhere["notes"])) == ([f"{logs}/good.log: an error"], 3)


async def test_only_the_scope_and_the_roots_are_read_and_secrets_nowhere(system, logs, workspace, tmp_path):
    for file in (tmp_path / "private.txt", logs / "server.key", workspace / ".env", workspace / "app.log"):
        file.write_text("MARK=1\n")
    (logs / "link.log").symlink_to(tmp_path / "private.txt")
    (workspace / "app.log.1").symlink_to(tmp_path / "private.txt")
    for path in (tmp_path / "private.txt", "server.key", ".env", "link.log", f"{logs}/../private.txt"):
        await system.error("denied", "tail_log", path=str(path))
    assert (await system.value("search_log", pattern="MARK"))["lines"] == []
    assert (await system.value("search_log", pattern="MARK", path="app.log", rotated=True))["lines"] == [
        "MARK=1"
    ]


async def test_a_bad_or_endless_pattern_is_refused(system, logs, monkeypatch):
    monkeypatch.setattr(matching, "MAX_MATCH_SECONDS", 0.05)
    (logs / "app.log").write_text("a" * 200 + "!\n")
    assert "not a regular expression" in await system.error("invalid", "search_log", pattern="(")
    assert "too long" in await system.error("invalid", "search_log", pattern="(a|aa)+$")


async def test_ready_made_functions_read_logs(system, logs):
    (logs / "app.log").write_text("ok\ninstall libgpg-error0\nValueError: cost (a+b)\nfine\n")
    assert (await system.answer(f"last 2 lines of {logs}/app.log")).endswith(
        "    ValueError: cost (a+b)\n    fine"
    )
    assert "ValueError" in await system.answer('search the logs for "(a+b)"')
    errors = await system.answer("any errors in the logs?")
    assert "ValueError" in errors
    assert "libgpg" not in errors
    assert "app.log" in await system.answer("list logs")


async def test_the_journal_is_read_by_unit_priority_time_and_pattern(system, tmp_path):
    need_program("journalctl")
    writer = need_program("/lib/systemd/systemd-journal-remote")
    entries = [
        (9000, "web", 3, "disk full"),
        (60, "web", 6, "started é"),
        (30, "db", 3, "\x1b[1mDisk\x1b[0m slow"),
    ]
    exported = "".join(
        f"__REALTIME_TIMESTAMP={(time.time() - age) * 1e6:.0f}\n__MONOTONIC_TIMESTAMP={10**6 - age}\n"
        f"_BOOT_ID={'a' * 32}\n"
        f"_SYSTEMD_UNIT={unit}.service\nSYSLOG_IDENTIFIER={unit}\nPRIORITY={priority}\nMESSAGE={text}\n\n"
        for age, unit, priority, text in entries
    )
    subprocess.run(
        [writer, "-o", tmp_path / "journal/test.journal", "-"], input=exported, text=True, check=True
    )

    async def read(**arguments):
        return [line.split(" ", 1)[1] for line in (await system.value("read_journal", **arguments))["lines"]]

    assert await read(lines=2) == await read(hours=1) == ["web: started é", "db: Disk slow"]
    assert await read(unit="web") == ["web: disk full", "web: started é"]
    assert await read(priority="err") == await read(pattern="DISK") == ["web: disk full", "db: Disk slow"]
    assert await read(pattern="absent") == []
    assert "disk full" in await system.answer("journalctl -u web")
    await system.error("invalid", "read_journal", pattern="(")


async def test_a_machine_with_no_journal_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    async with open_tools("system") as system:
        assert "journalctl is not installed" in await system.error("unavailable", "read_journal")
