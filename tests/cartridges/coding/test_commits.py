from pathlib import Path

import pytest

from synapse.errors import ApprovalNeeded
from tests.coding import PAUSE, git, need_sandbox, python, repository, tools_with, write

TEXT = "1\n2\n3\n4\n5\n"


def committed():
    return git("show", "--name-only", "--no-renames", "--format=").split()


@pytest.mark.parametrize("files", [None, ["a"]])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_the_users_lines_in_the_same_file_stay_uncommitted(tools, files, end):
    repository({"a": TEXT.replace("\n", end), ".gitattributes": "a text\n"})
    git("config", "core.eol", "lf" if end == "\n" else "crlf")
    write({"a": TEXT.replace("5", "user").replace("\n", end)})
    await tools.edit_file(path="a", old_string="1", new_string="agent")
    outcome = await tools.git(action="commit", message="Work", files=files)
    assert "own lines stay uncommitted in: a" in outcome.text
    assert git("show", "HEAD:a") == TEXT.replace("1", "agent")
    assert git("status", "--short") == " M a\n"
    assert "user" in Path("a").read_text()


async def test_a_file_where_both_changed_one_line_is_left_out_and_asks_if_named(tools):
    repository({"a": TEXT})
    write({"a": TEXT.replace("1", "user")})
    await tools.edit_file(path="a", old_string="user", new_string="user agent")
    await tools.write_file(path="b", content="b")
    assert "mixed with the user's: a" in (await tools.git(action="commit", message="Work")).value
    assert committed() == ["b"]
    with pytest.raises(ApprovalNeeded):
        await tools.git(action="commit", message="Work", files=["a"])


async def test_what_the_user_has_staged_stays_staged(tools):
    repository({"mine": "1"})
    write({"mine": "2"})
    git("add", "mine")
    await tools.write_file(path="b", content="b")
    await tools.git(action="commit", message="Work")
    assert committed() == ["b"]
    assert git("status", "--short") == "M  mine\n"


async def test_committing_the_users_own_work_asks_and_names_it():
    repository({"mine": "1"})
    write({"mine": "2"})
    asked = []
    async with tools_with(lambda approval: asked.append(approval.reason) or True) as tools:
        await tools.git(action="commit", message="Theirs")
    assert asked == ["It would commit changes that this conversation did not make: mine."]
    assert committed() == ["mine"]


async def test_a_file_that_one_commit_left_out_goes_into_the_next(tools):
    repository({})
    for name in "ab":
        await tools.write_file(path=name, content=name)
    await tools.git(action="commit", message="One", files=["a"])
    await tools.git(action="commit", message="Two")
    assert committed() == ["b"]


async def test_the_first_commit_of_a_repository_can_be_made_and_undone(tools):
    repository({})
    git("update-ref", "-d", "HEAD")
    await tools.write_file(path="a", content="a")
    await tools.git(action="commit", message="First")
    assert committed() == ["a"]
    assert len((await tools.undo()).commits) == 1
    assert git("status", "--short") == ""


async def test_a_merge_is_committed_whole():
    repository({"a": "1\n"})
    git("switch", "--create", "topic")
    write({"b": "b"})
    git("add", "b")
    git("commit", "--message=Topic")
    git("switch", "main")
    git("merge", "--no-ff", "--no-commit", "topic")
    async with tools_with(lambda _: True) as tools:
        await tools.write_file(path="a", content="2\n")
        await tools.git(action="commit", message="Merge")
    assert git("diff", "--name-only", "HEAD~1").split() == ["a", "b"]
    assert git("status", "--short") == ""


@pytest.mark.parametrize(
    "command",
    [
        "git commit -am x",
        "git add -A && git commit -m x",
        "git add . ; git commit -m x",
        "git commit -m x mine",
    ],
)
async def test_a_command_that_would_commit_the_users_changes_asks(command):
    await need_sandbox()
    repository({"mine": "1"})
    write({"mine": "2"})
    async with tools_with(SYNAPSE_SHELL=True) as tools:
        with pytest.raises(ApprovalNeeded):
            await tools.bash(command=command)


async def test_a_commands_commits_of_its_own_work_need_no_approval_and_can_be_undone():
    await need_sandbox()
    repository({"mine": "1"})
    write({"mine": "2"})
    async with tools_with(SYNAPSE_SHELL=True) as tools:
        await tools.run("for n in a b; do echo $n > $n; git add $n; git commit -qm $n; done")
        assert git("log", "--format=%s") == "b\na\nFirst\n"
        await tools.undo()
    assert git("log", "--format=%s") == "First\n"
    assert git("status", "--short") == " M mine\n"


async def test_a_commit_that_swept_in_what_the_user_saved_meanwhile_is_taken_back():
    await need_sandbox()
    repository({".gitignore": ".resume\n"})
    wait = python("open('started', 'w')" + PAUSE)
    async with tools_with(SYNAPSE_SHELL=True) as tools:
        command = f"{wait} && git add -A && git commit -m x"
        outcome = await tools.run_while(command, lambda: write({"mine": "user"}), Path("started").exists)
    assert "taken back" in outcome.value["note"]
    assert git("log", "--format=%s") == "First\n"
    assert Path("mine").read_text() == "user"


async def test_what_a_hook_overwrites_can_be_undone(sandboxed):
    repository({".gitignore": "dev.db\n"})
    write({"dev.db": "rows", ".git/hooks/pre-commit": "#!/bin/sh\necho > dev.db\n"})
    Path(".git/hooks/pre-commit").chmod(0o755)
    await sandboxed.write_file(path="a", content="a")
    await sandboxed.git(action="commit", message="Work")
    await sandboxed.undo()
    assert Path("dev.db").read_text() == "rows"


async def test_a_branch_switch_does_not_destroy_an_ignored_file(sandboxed):
    repository({"dev.db": "seed"})
    git("switch", "--create", "topic")
    git("rm", "dev.db")
    git("commit", "--message=Untrack")
    write({"dev.db": "rows", ".git/info/exclude": "dev.db\n"})
    assert not (await sandboxed.git(action="branch", message="main")).ok
    await sandboxed.run("git switch main")
    await sandboxed.undo()
    assert Path("dev.db").read_text() == "rows"


@pytest.mark.parametrize("command", ["git restore a", "git checkout -- .", "git checkout HEAD -- a"])
async def test_the_model_reverts_its_own_changes_unasked(sandboxed, command):
    repository({"a": TEXT})
    await sandboxed.edit_file(path="a", old_string="1", new_string="agent")
    await sandboxed.run(command)
    assert Path("a").read_text() == TEXT


@pytest.mark.parametrize(
    "command",
    ["git restore b", "git checkout .", "git restore a both", "git restore a '[b]'", "git checkout -f a"],
)
async def test_reverting_what_could_be_the_users_changes_asks(sandboxed, command):
    repository(dict.fromkeys(("a", "b", "both"), TEXT))
    write(dict.fromkeys(("b", "both"), TEXT.replace("5", "user")))
    for name in ("a", "both"):
        await sandboxed.edit_file(path=name, old_string="1", new_string="agent")
    with pytest.raises(ApprovalNeeded):
        await sandboxed.bash(command=command)
