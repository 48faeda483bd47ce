import asyncio
import os
from pathlib import Path

import pytest

from synapse.cartridges.coding.atomic_io import MAX_FILE_BYTES
from synapse.cartridges.coding.files import preview
from synapse.errors import ApprovalNeeded
from tests.coding import tools_with, tree, write


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        ({}, "a\nb\x0cb\nc"),
        ({"start_line": 2}, "b\x0cb\nc"),
        ({"end_line": 1}, "a\n"),
        ({"start_line": 2, "end_line": 2}, "b\x0cb\n"),
        ({"start_line": 3, "end_line": 10**30}, "c"),
    ],
)
async def test_reads_take_line_ranges(tools, lines, text):
    write({"a.txt": "\ufeffa\nb\x0cb\nc"})
    assert (await tools.read_file(path="a.txt", **lines)).value == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "mian.py"}, "Did you mean main.py?"),
        ({"path": "."}, "is a folder"),
        ({"path": "wide.txt"}, "UTF-16"),
        ({"path": "pipe"}, "not a file"),
        ({"path": "main.py", "start_line": 5}, "only 1 lines"),
        ({"path": "a\0b"}, "not a valid path"),
    ],
)
async def test_a_read_that_cannot_be_done_says_why(tools, arguments, message):
    write({"main.py": "x\n", "wide.txt": "text".encode("utf-16")})
    os.mkfifo("pipe")
    outcome = await tools.read_file(**arguments)
    assert outcome.status == "invalid" and message in outcome.error


async def test_a_huge_file_is_read_in_parts(tools):
    write({"big.log": b"first\n" + b"x" * MAX_FILE_BYTES})
    assert "range of lines" in (await tools.read_file(path="big.log")).error
    assert (await tools.read_file(path="big.log", end_line=1)).value == "first\n"


async def test_deleting_more_than_undo_can_keep_asks():
    write({"build/a": "x" * 20_000})
    async with tools_with(SYNAPSE_UNDO_LIMIT_MB=0.01) as tools:
        with pytest.raises(ApprovalNeeded):
            await tools.delete_file(path="build")


async def test_a_folder_is_deleted_whole_and_can_be_brought_back(tools):
    write({"build/a": "a", "build/deep/b": "b", "kept/c": "c"})
    os.symlink("../kept", "build/link")
    start = tree()
    await tools.delete_file(path="build")
    assert sorted(tree()) == ["kept", "kept/c"]
    await tools.undo()
    assert tree() == start


@pytest.mark.parametrize("path", ["config", "."])
async def test_a_folder_with_a_secret_or_the_working_directory_is_not_deleted(tools, path):
    write({"config/.env": "A=1", "config/a": "a"})
    assert not (await tools.delete_file(path=path)).ok
    assert Path("config/a").exists()


@pytest.mark.parametrize(
    ("tool", "arguments", "line"),
    [
        ("write_file", {"path": "a", "content": "2\n"}, "+2"),
        ("edit_file", {"path": "a", "old_string": "1", "new_string": "2"}, "+2"),
        ("multi_edit", {"path": "a", "edits": [{"old_string": "1", "new_string": "2"}]}, "+2"),
        ("delete_file", {"path": "a"}, "-1"),
        ("move_file", {"source": "a", "destination": "b"}, "rename to b"),
    ],
)
async def test_a_pending_write_can_be_previewed(tools, tool, arguments, line):
    write({"a": "1\n"})
    (found,) = await preview(tools.synapse.scope, tools.synapse.secrets, tool, arguments)
    assert line in found.diff.splitlines()
    assert Path("a").read_text() == "1\n"


async def test_a_refused_file_has_no_preview(tools):
    write({".env": "A=1"})
    assert await preview(tools.synapse.scope, tools.synapse.secrets, "delete_file", {"path": ".env"}) == []


@pytest.mark.parametrize("tool", ["write_file", "edit_file"])
async def test_a_masked_secret_is_written_back_intact(tools, tool):
    tools.synapse.secrets.add("correct-horse-battery")
    write({"config.yml": "key: correct-horse-battery\nport: 1\n"})
    old = (await tools.read_file(path="config.yml")).value
    new = old.replace("port: 1", "port: 2")
    arguments = {"content": new} if tool == "write_file" else {"old_string": old, "new_string": new}
    await tools.context.call(tool, {"path": "config.yml", **arguments})
    assert Path("config.yml").read_text() == "key: correct-horse-battery\nport: 2\n"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"caf\xe9 = 1\n", "= 1", "= 2", b"caf\xe9 = 2\n"),
        (b"\xef\xbb\xbfa = 1", "a = 1", "a = \\1", b"\xef\xbb\xbfa = \\1"),
        (b"", "", "text", b"text"),
    ],
)
async def test_an_edit_keeps_the_other_bytes_and_the_mode(tools, before, old, new, after):
    write({"run.sh": before})
    os.chmod("run.sh", 0o751)
    outcome = await tools.edit_file(path="run.sh", old_string=old, new_string=new)
    assert Path("run.sh").read_bytes() == after
    assert os.stat("run.sh").st_mode & 0o777 == 0o751
    assert os.listdir() == ["run.sh"]
    assert outcome.value.startswith("--- a/run.sh\n+++ b/run.sh\n@@")
    assert [event.diff for event in tools.events if event.type == "diff"] == [outcome.value]


@pytest.mark.parametrize(
    ("before", "old", "new", "message"),
    [
        (b"x = 1\ny\nx = 1\n", "x = 1", "z", "occurs 2 times (lines 1, 3)"),
        (b"a\n\ndef total(items):\n", "def totl(items):", "z", "line 3:\ndef total(items):"),
        (b"if a:\n\tb()\n", "if a:\n    b()", "z", "only in white space"),
        (b"caf\xe9\n", "caf", "thé", "not UTF-8"),
        (b"a\n", "", "z", "is empty"),
        (b"a\n", "a", "\ud800", "a.txt|surrogate|unicode"),
    ],
)
async def test_an_edit_that_misses_writes_nothing_and_says_why(tools, before, old, new, message):
    write({"a.txt": before})
    outcome = await tools.edit_file(path="a.txt", old_string=old, new_string=new)
    assert any(part in outcome.error for part in message.split("|"))
    assert Path("a.txt").read_bytes() == before


async def test_multi_edit_is_all_or_nothing(tools):
    write({"a.txt": "a a b"})
    edits = [
        {"old_string": "a", "new_string": "c", "replace_all": True},
        {"old_string": "c b", "new_string": "d"},
    ]
    failed = await tools.multi_edit(path="a.txt", edits=[*edits, {"old_string": "zzz", "new_string": ""}])
    assert "edit 3 of 3" in failed.error and Path("a.txt").read_text() == "a a b"
    await tools.multi_edit(path="a.txt", edits=edits)
    assert Path("a.txt").read_text() == "c d"


async def test_edits_made_at_once_all_land(tools):
    write({"a.txt": "".join(f"<{n}>" for n in range(10))})
    await asyncio.gather(
        *(tools.edit_file(path="a.txt", old_string=f"<{n}>", new_string=f"{n}") for n in range(10))
    )
    assert Path("a.txt").read_text() == "0123456789"


async def test_write_file_makes_folders_follows_links_and_keeps_line_ends(tools):
    await tools.write_file(path="new/deep/a.txt", content="a\r\nb\r\n")
    os.symlink("new/deep/a.txt", "link")
    await tools.write_file(path="link", content="a\nc\n")
    assert Path("link").is_symlink() and Path("new/deep/a.txt").read_bytes() == b"a\r\nc\r\n"


async def test_a_read_only_file_is_not_replaced(tools):
    write({"a.txt": "a"})
    os.chmod("a.txt", 0o444)
    assert "read-only" in (await tools.write_file(path="a.txt", content="b")).error


async def test_moving_and_deleting_act_on_a_link_and_overwrite_nothing(tools):
    write({"a.txt": "a", "b.txt": "b", "folder/c.txt": "c"})
    os.symlink("a.txt", "link")
    assert "already exists" in (await tools.move_file(source="a.txt", destination="b.txt")).error
    await tools.move_file(source="b.txt", destination="folder")
    await tools.delete_file(path="link")
    assert sorted(map(str, Path().rglob("*"))) == ["a.txt", "folder", "folder/b.txt", "folder/c.txt"]


@pytest.mark.parametrize(
    "path", [".env", "../outside.txt", "to-secret", ".git/hooks/pre-commit", ".synapserc", "private/a"]
)
async def test_no_file_tool_changes_what_is_refused_even_when_all_is_approved(path):
    write({".env": "A=1", "../outside.txt": "A=1", "a.txt": "A=1", ".synapserc": "{}", "private/a": "A=1"})
    os.symlink(".env", "to-secret")
    async with tools_with(lambda _: True, SYNAPSE_DENY_PATHS="private/") as tools:
        outcomes = [
            await tools.write_file(path=path, content="x"),
            await tools.edit_file(path=path, old_string="A", new_string="x"),
            await tools.mkdir(path=path),
        ]
        if path != "to-secret":
            outcomes += [
                await tools.delete_file(path=path),
                await tools.move_file(source=path, destination="moved"),
                await tools.move_file(source="a.txt", destination=path),
            ]
    assert all(outcome.error.startswith("SCOPE_DENIED:") for outcome in outcomes)


async def test_a_folder_cannot_be_moved_out_from_under_a_denial():
    write({"config/prod.yml": "x"})
    async with tools_with(SYNAPSE_DENY_PATHS="config/prod.yml") as tools:
        assert (await tools.move_file(source="config", destination="open")).status == "denied"
