import json
import os
import random
import shlex
from pathlib import Path

import pytest

from tests.coding import BUGGY, git, need_sandbox, repository, write
from tests.fakes.model import call


def tree():
    return {
        str(path): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in Path().rglob("*")
        if ".git" not in path.parts
    }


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
        assert tree() != start
        assert (await tools.undo()).kept == {}
        assert tree() == start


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
    await tools.undo(undone.run_id, force=True)
    assert Path("same").read_text() == "1\n"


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
