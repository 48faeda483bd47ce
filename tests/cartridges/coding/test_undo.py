import asyncio
import json
import os
import random
import shlex
from pathlib import Path

import pytest

from synapse.cartridges.coding import seccomp
from synapse.cartridges.coding.changes import changed_files
from synapse.cartridges.coding.undo import undo
from synapse.errors import ApprovalNeeded
from tests.coding import BUGGY, PAUSE, git, need_sandbox, python, repository, tools_with, tree, write
from tests.fakes.model import call


@pytest.mark.parametrize("mode", ["native", "proxy"])
async def test_a_model_fixes_a_bug_tests_and_commits_and_undo_restores_it(cli, model, mode):
    await need_sandbox()
    repository(BUGGY)
    model.script(
        call("bash", command="python3 -m unittest"),
        [call("search", query="def add"), call("read_file", path="calc.py")],
        call("edit_file", path="calc.py", old_string="a - b", new_string="a + b"),
        call("bash", command="python3 -m unittest"),
        call("git", action="commit", message="Fix add"),
        call("done", message="Fixed add."),
    )

    ran = cli("fix the failing test", "--mode", mode, "--done-exit-code")

    assert (ran.returncode, ran.stdout) == (100, "Fixed add.\n"), ran.stderr
    assert "+    return a + b" in ran.stderr and "6 model calls" in ran.stderr and "$0.0" in ran.stderr
    assert ran.stderr.count("exit code") == 1 and 'unittest")\n  exit code 1\n' in ran.stderr
    assert ("tools" in model.requests[0]) == (mode == "native")
    results = [json.dumps(request["messages"][-1]) for request in model.requests]
    assert "FAILED" in results[1] and "OK" in results[4]
    assert git("log", "--format=%s") == "Fix add\nFirst\n" and git("status", "--short") == ""

    assert "restored calc.py" in cli("undo").stdout
    assert Path("calc.py").read_text() == BUGGY["calc.py"]
    assert git("log", "--format=%s") == "First\n" and git("status", "--short") == ""


async def test_any_sequence_of_file_tools_is_undone_exactly(tools):
    rng = random.Random(5)
    write({"a": b"caf\xe9\r\n1", "b": "1", "d/c": "1"})
    os.chmod("b", 0o700)
    os.symlink("b", "link")
    start, names = tree(), ["a", "b", "link", "d", "d/c", "e", "e/f", "e/g/h"]
    for _ in range(12):
        tools.new_run()
        for number in range(10):
            path, other = rng.sample(names, 2)
            tool, arguments = rng.choice(
                [
                    ("write_file", {"path": path, "content": f"1 {number}"}),
                    ("edit_file", {"path": path, "old_string": "1", "new_string": "1."}),
                    ("delete_file", {"path": path}),
                    ("move_file", {"source": path, "destination": other}),
                    ("mkdir", {"path": path}),
                ]
            )
            await tools.context.call(tool, arguments)
        end, planned = tree(), await tools.undo(dry_run=True)
        assert end != start and tree() == end
        undone = await tools.undo()
        assert (undone.kept, tree()) == ({}, start)
        assert (planned.restored, planned.removed, planned.kept) == (undone.restored, undone.removed, {})
        assert ((await tools.redo()).kept, tree()) == ({}, end)
        await tools.undo()


async def test_the_users_own_edits_stay(tools):
    write({"apart": "1\n2\n3\n4\n", "same": "1\n", "other": "1\n"})
    for name in ("apart", "same"):
        await tools.edit_file(path=name, old_string="1", new_string="agent")
    await tools.write_file(path="new/made", content="agent")
    edited = {"apart": "agent\n2\n3\nuser\n", "same": "user\n", "other": "user\n", "new/made": "user"}
    write(edited)

    undone = await tools.undo()

    assert {name: Path(name).read_text() for name in edited} == {**edited, "apart": "1\n2\n3\nuser\n"}
    assert (undone.restored, sorted(undone.kept)) == (["apart"], ["new/made", "same"])
    assert await tools.undo() is None


async def test_redo_brings_back_what_a_forced_undo_overwrote(tools):
    write({"a": "1"})
    await tools.write_file(path="a", content="agent")
    write({"a": "user"})
    await tools.undo(force=True)
    assert Path("a").read_text() == "1"
    await tools.redo()
    assert Path("a").read_text() == "user"
    assert list((await tools.undo()).kept) == ["a"]


async def test_redo_brings_back_a_commit(tools):
    repository({"a": "1"})
    await tools.write_file(path="a", content="2")
    await tools.git(action="commit", message="Agent")
    await tools.undo()
    await tools.redo()
    assert git("log", "--format=%s") == "Agent\nFirst\n"
    assert git("status", "--short") == ""


async def test_a_dry_run_shows_no_carriage_return_as_a_replacement_character(tools, cli):
    Path("crlf").write_bytes(b"1\r\n")
    Path("cr").write_bytes(b"1\r2\n")
    for name in ("crlf", "cr"):
        await tools.write_file(path=name, content="agent\n")
    shown = cli("undo", "--dry-run").stdout
    assert "+1\n" in shown
    assert "\ufffd" not in shown


async def test_the_commands_show_a_dry_run_and_exit_2_when_partial(tools, cli):
    write({"a": "1\n", "b": "1\n"})
    for name in "ab":
        await tools.write_file(path=name, content="agent\n")
    write({"b": "user\n"})
    planned = cli("undo", "--dry-run")
    assert "-agent\n+1\n" in planned.stdout
    assert Path("a").read_text() == "agent\n"
    undone = cli("undo")
    assert (undone.returncode, Path("a").read_text()) == (2, "1\n")
    assert "left b alone" in undone.stdout
    assert (cli("redo").returncode, Path("a").read_text()) == (0, "agent\n")


async def test_a_runs_changed_files_are_listed_with_their_net_diffs(tools):
    write({"a": "1\n", "gone": "1\n"})
    for text in ("2\n", "3\n"):
        await tools.write_file(path="a", content=text)
    await tools.delete_file(path="gone")
    found = await changed_files(
        tools.synapse.db, tools.synapse.scope, tools.synapse.secrets, tools.context.run.id
    )
    assert [(each.path, each.status) for each in found] == [("a", "modified"), ("gone", "deleted")]
    assert found[0].diff.endswith("-1\n+3\n")


async def test_what_the_user_saves_during_a_command_is_neither_committed_nor_undone(sandboxed):
    repository({"mine": "1\n", "both": "1\n2\n3\n4\n"})
    saved = {"mine": "user\n", "new": "user\n", "both": "agent\n2\n3\nuser\n", ".env": "A=1"}
    code = "open('both', 'w').write('agent\\n2\\n3\\n4\\n')" + PAUSE
    await sandboxed.run_while(python(code), lambda: write(saved))
    await sandboxed.git(action="commit", message="Agent")
    assert git("show", "--format=", "--name-only") == "both\n"
    assert git("show", "HEAD:both") == "agent\n2\n3\n4\n"
    assert (await sandboxed.undo()).kept == {}
    assert {name: Path(name).read_text() for name in saved} == {**saved, "both": "1\n2\n3\nuser\n"}


async def test_a_file_that_the_user_replaced_while_a_command_had_it_open_is_left_and_named(sandboxed):
    write({"log": "old"})

    def save():
        write({"draft": "user"})
        os.replace("draft", "log")

    await sandboxed.run_while(python("held = open('log', 'a')" + PAUSE), save)
    assert "may be yours" in (await sandboxed.undo()).kept["log"]
    assert Path("log").read_text() == "user"


async def test_without_seccomp_a_command_asks_and_its_changes_need_force(monkeypatch):
    monkeypatch.setattr(seccomp, "SUPPORTED", False)
    write({"a": "1", "b": "1"})
    async with tools_with() as tools:
        with pytest.raises(ApprovalNeeded):
            await tools.bash(command="cp a b")
    async with tools_with(lambda _: True) as tools:
        await tools.run("cp a named")
        await tools.run(python("open('b', 'w').write('2')"))
        undone = await tools.undo()
        assert (undone.removed, list(undone.kept)) == (["named"], ["b"])
        await tools.undo(force=True)
    assert Path("b").read_text() == "1"


@pytest.mark.parametrize(
    "command",
    [
        "cp seed.sql dev.db",
        "mv seed.sql dev.db",
        "cp seed.sql node_modules/patched.js",
        "sed -i s/r/x/ dev.db",
        python("import shutil; shutil.rmtree('data')"),
        python(
            "import os; os.truncate('dev.db', 0); os.rename('data', 'moved'); os.chmod('seed.sql', 0o700)"
        ),
        python("import os; os.symlink(os.path.abspath('dev.db'), '/tmp/link'); open('/tmp/link', 'w')"),
    ],
)
async def test_what_a_command_does_to_ignored_files_can_be_undone(sandboxed, command):
    repository({".gitignore": "dev.db\ndata\nnode_modules\n", "seed.sql": "seed"})
    write({"dev.db": "rows", "data/deep/a": "rows", "node_modules/patched.js": "patched"})
    start = tree()
    assert await sandboxed.run(command) == ("", 0)
    end = tree()
    await sandboxed.undo()
    assert tree() == start != end
    await sandboxed.redo()
    assert tree() == end


async def test_a_large_file_is_kept_for_undo(sandboxed):
    write({"dev.db": b"x" * 11_000_000, "seed.sql": "seed"})
    await sandboxed.run("cp seed.sql dev.db")
    await sandboxed.undo()
    assert os.stat("dev.db").st_size == 11_000_000


async def test_a_command_cannot_overwrite_a_file_that_is_too_large_to_keep():
    await need_sandbox()
    write({"dev.db": "x" * 2000, "seed.sql": "seed"})
    async with tools_with(SYNAPSE_UNDO_LIMIT_MB=0.001) as tools:
        result = (await tools.bash(command="cp seed.sql dev.db")).value
    assert result["exit_code"] == 1
    assert "stopped from changing dev.db" in result["note"]
    assert os.stat("dev.db").st_size == 2000


async def test_caches_are_not_recorded(sandboxed):
    code = "import os; os.mkdir('.pytest_cache'); open('.pytest_cache/a', 'w').write('a')"
    assert (await sandboxed.bash(command=python(code))).value["changed"] is False
    assert await sandboxed.undo() is None


async def test_a_write_that_is_interrupted_is_still_recorded(tools):
    writing = asyncio.create_task(tools.write_file(path="a", content="1"))
    while not os.path.exists("a"):
        await asyncio.sleep(0)
    writing.cancel()
    await asyncio.wait([writing])
    assert (await tools.undo()).removed == ["a"]


async def test_each_undo_goes_one_run_further_back(tools):
    for text in ("first", "second"):
        tools.new_run()
        await tools.write_file(path="a", content=text)
    await tools.undo()
    assert Path("a").read_text() == "first"
    await tools.undo()
    assert not Path("a").exists()


@pytest.mark.parametrize("in_git", [True, False])
async def test_what_a_command_changed_is_undone_too(sandboxed, in_git):
    files = {"clean": b"\xff\n", "dirty": "1", "gone": "1", "crlf.bat": "a\r\n", ".gitignore": "mine\n"}
    (repository if in_git else write)({**files, ".gitattributes": "*.bat text eol=crlf\n"})
    write({"dirty": "unsaved work", "mine": "ignored until now"})
    os.utime("mine")
    await sandboxed.run("true")
    start = tree()
    code = "import os\nfor n in ('clean', 'dirty', 'new', 'crlf.bat', '.gitignore'): open(n, 'w').write('x')"
    code += "\nos.remove('gone')"
    await sandboxed.run(shlex.join(["python3", "-c", code]))
    assert len([event for event in sandboxed.events if event.type == "diff"]) == 6
    await sandboxed.undo()
    assert tree() == start


async def test_a_commit_that_others_build_on_stays(tools):
    repository({"a": "1"})
    await tools.write_file(path="a", content="2")
    await tools.git(action="commit", message="Agent")
    git("commit", "--allow-empty", "--message=User")
    undone = await tools.undo()
    assert list(undone.kept.values()) == ["there are newer commits"]
    assert git("log", "--format=%s") == "User\nAgent\nFirst\n" and Path("a").read_text() == "1"


async def test_what_the_run_staged_is_unstaged(tools):
    repository({"a": "1"})
    await tools.write_file(path="b", content="2")
    await tools.git(action="add")
    await tools.undo()
    assert git("status", "--short") == ""


async def test_a_folder_that_a_command_moved_goes_back(sandboxed):
    repository({"src/a.py": "1"})
    await sandboxed.run("git mv src lib")
    undone = await sandboxed.undo()
    assert (undone.restored, undone.removed) == (["src/a.py"], ["lib/a.py"])
    assert git("status", "--short") == ""


@pytest.mark.parametrize(
    "script",
    [
        "git mv a c && echo 2 >> c",
        "echo 2 >> a && git add a && echo 3 >> a",
        "echo 1 > new && git add new && rm new && echo 2 > new",
        "git rm -q a && echo 2 > a",
    ],
)
async def test_a_file_that_was_changed_again_after_staging_is_unstaged(script):
    await need_sandbox()
    repository({"a": "1\n"})
    async with tools_with(SYNAPSE_SHELL=True) as tools:
        assert await tools.run(script) == ("", 0)
        await tools.undo()
    assert git("status", "--short") == ""


@pytest.mark.parametrize("stages", [False, True])
async def test_what_the_user_had_staged_is_staged_after_undo(tools, stages):
    repository({"a": "first"})
    write({"a": "staged"})
    git("add", "a")
    write({"a": "unstaged"})
    await tools.write_file(path="a", content="agent")
    if stages:
        await tools.git(action="add")
    await tools.undo()
    assert (git("show", ":a"), Path("a").read_text()) == ("staged", "unstaged")


async def test_a_run_whose_changes_cancel_out_is_passed_over(tools):
    write({"a": "1"})
    await tools.write_file(path="a", content="2")
    tools.new_run()
    await tools.write_file(path="scratch", content="x")
    await tools.delete_file(path="scratch")
    assert (await tools.undo()).restored == ["a"]


async def test_undoing_a_lock_file_says_how_to_match_the_packages_to_it(tools, cli):
    write({"web/package-lock.json": "1"})
    await tools.write_file(path="web/package-lock.json", content="2")
    assert "To match web/package-lock.json, run: npm install" in cli("undo").stdout


async def test_of_two_undos_at_once_one_finds_nothing_left(tools):
    await tools.write_file(path="a", content="agent\n")
    both = [undo(tools.synapse.db, tools.synapse.scope) for _ in range(2)]
    assert sorted(report is None for report in await asyncio.gather(*both)) == [False, True]
