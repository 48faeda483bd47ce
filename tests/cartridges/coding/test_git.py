import os
from pathlib import Path

import pytest

from synapse import Settings
from synapse.cartridges.coding.redaction import redact
from synapse.errors import ApprovalNeeded
from synapse.policy.scope import Scope
from tests.coding import git, need_sandbox, repository, tools_with, write
from tests.fakes.model import call


@pytest.fixture
async def edited(tools):
    repository({"a.txt": "one\n", "gone.txt": "x"})
    write({"new file.txt": "new\n"})
    await tools.write_file(path="a.txt", content="two\n")
    await tools.delete_file(path="gone.txt")


async def test_status_and_diff_show_the_changes(tools, edited):
    assert (await tools.git(action="status")).value == "## main\n M a.txt\n D gone.txt\n?? new file.txt"
    assert "-one\n+two" in (await tools.git(action="diff")).value


async def test_a_stash_puts_changes_aside_and_brings_them_back(tools, edited):
    await tools.git(action="stash")
    assert Path("a.txt").read_text() == "one\n"
    await tools.git(action="stash", message="pop")
    assert Path("a.txt").read_text() == "two\n"


async def test_a_branch_is_created_and_listed(tools, edited):
    await tools.git(action="branch", message="topic")
    assert (await tools.git(action="branch")).value == "  main\n* topic"


async def test_added_files_are_shown_as_staged(tools, edited):
    await tools.git(action="add", files=["a.txt", "gone.txt"])
    assert "+two" in (await tools.git(action="staged")).value


async def test_a_commit_message_is_only_text(tools, edited):
    await tools.git(action="commit", message="--amend; $(x)")
    assert "Test: --amend; $(x)" in (await tools.git(action="log")).value
    assert git("status", "--short") == '?? "new file.txt"\n'


def test_lines_of_an_earlier_result_in_the_store_are_not_masked():
    scope = Scope(Settings())
    store = next(path for path in scope.hidden if path.name.endswith("-wal"))
    store.parent.mkdir(parents=True, exist_ok=True)
    store.write_bytes(b"\0\0Add a cart\nFix the total\n\0")
    write({".env": "opensesame\n"})
    assert redact(scope, "Fix the total\nopensesame\n", [str(store), ".env"]) == "Fix the total\n[secret]\n"


async def test_undo_takes_back_the_last_commit_and_keeps_its_changes(tools, edited):
    await tools.git(action="commit", message="Work")
    await tools.git(action="undo")
    assert git("log", "--format=%s") == "First\n" and Path("a.txt").read_text() == "two\n"


async def test_a_commit_leaves_the_users_unfinished_work_out(tools):
    repository({"a.txt": "a", "mine.txt": "a"})
    write({"mine.txt": "unfinished"})
    await tools.write_file(path="b.txt", content="b")
    await tools.git(action="commit", message="Add b")
    git("add", "mine.txt")
    await tools.write_file(path="a.txt", content="changed")
    await tools.git(action="commit", message="Change a", files="a.txt")
    assert git("log", "-2", "--name-only", "--format=").split() == ["a.txt", "b.txt"]
    assert git("status", "--short") == "M  mine.txt\n"


async def test_commits_take_the_sessions_earlier_work_and_never_the_users(synapse, model):
    repository({"fix.txt": "a", "old.txt": "moved", "mine.txt": "a"})
    write({"mine.txt": "unfinished"})

    def edit(path):
        return call("write_file", path=path, content="b")

    def committed(revision):
        return git("show", "--name-only", "--no-renames", "--format=", revision).split()

    commit = call("git", action="commit", message="Work")
    model.script(edit("fix.txt"), call("move_file", source="old.txt", destination="new.txt"), "Fixed.")
    first = await synapse.ask("fix it", fresh=True)
    model.script(edit("test.txt"), commit, edit("notes.txt"), commit, "Committed.")
    await synapse.ask("add a test, and commit", session=first.session_id, fresh=True)
    assert committed("HEAD~1") == ["fix.txt", "new.txt", "old.txt", "test.txt"]
    assert committed("HEAD") == ["notes.txt"]
    assert model.last_message.endswith("\nNot committed: mine.txt")

    write({"fix.txt": "the user's next idea"})
    model.script(edit("more.txt"), commit, "Committed.")
    await synapse.ask("add more, and commit", session=first.session_id, fresh=True)
    assert committed("HEAD") == ["more.txt"]


@pytest.mark.parametrize("sandbox", ["auto", "off"])
async def test_secret_files_are_never_shown_or_committed(sandbox):
    repository(
        {
            ".env": "KEY=old-secret\n",
            "tls.pem": "kept-secret\n",
            "private/a": "private-secret\n",
            "a.txt": "a",
        }
    )
    write({".env": "KEY=new-secret\n", "new.key": "another-secret\n", "a.txt": "b"})
    async with tools_with(lambda _: True, SYNAPSE_SANDBOX=sandbox, SYNAPSE_DENY_PATHS="private") as tools:
        outcomes = [await tools.git(action=action) for action in ("status", "diff", "add", "staged")]
        outcomes += [
            await tools.bash(command=f"git {words}")
            for words in ("diff", "log -p", "show", "grep -n ecret HEAD", "grep -h kept")
        ]
        assert all(outcome.ok and "-secret" not in outcome.text for outcome in outcomes), outcomes
        for command in (
            "git show HEAD:.env",
            "git add -A",
            "git add .",
            "git commit -am x",
            "git config user.name x",
        ):
            assert (await tools.bash(command=command)).status == "denied", command
        assert (await tools.git(action="add", files=[".env"])).status == "denied"
        await tools.git(action="commit", message="Change")
        assert git("show", "--name-only", "--format=") == "a.txt\n"
        git("add", "new.key")
        assert not (await tools.git(action="commit", message="Leak")).ok
        assert "new.key" not in git("ls-tree", "--name-only", "HEAD")


async def test_adding_everything_in_the_shell_neither_empties_nor_adds_hidden_files(sandboxed):
    repository({"tests/fixture.pem": "certificate\n", "a.txt": "a"})
    write({".env": "KEY=1\n"})
    await sandboxed.write_file(path="a.txt", content="b")
    await sandboxed.run("git add -A")
    assert (await sandboxed.run("git commit -m 'Ignore .env'"))[1] == 0
    assert git("show", "--name-only", "--format=") == "a.txt\n"


async def test_hooks_run_in_the_sandbox_and_ask_without_one():
    await need_sandbox()
    repository({})
    write(
        {
            ".git/hooks/pre-commit": "#!/bin/sh\ntouch ran ../escaped .git/hooks/post-commit\nexit 0\n",
        }
    )
    os.chmod(".git/hooks/pre-commit", 0o755)
    async with tools_with(SYNAPSE_SANDBOX="off") as tools:
        await tools.write_file(path="a.txt", content="a")
        with pytest.raises(ApprovalNeeded):
            await tools.git(action="commit", message="Add a")
    async with tools_with() as tools:
        await tools.write_file(path="b.txt", content="b")
        assert (await tools.git(action="commit", message="Add a")).ok
    assert [Path(name).exists() for name in ("ran", "../escaped", ".git/hooks/post-commit")] == [
        True,
        False,
        False,
    ]


async def test_git_works_from_a_subfolder_of_a_worktree_with_a_narrow_scope(monkeypatch):
    repository({"src/a.txt": "a", "other.txt": "a"})
    git("worktree", "add", "--quiet", "../tree")
    monkeypatch.chdir("../tree/src")
    write({"../other.txt": "b"})
    async with tools_with(SYNAPSE_SCOPE_PATHS=".") as tools:
        await tools.write_file(path="a.txt", content="b")
        assert (await tools.git(action="status")).value == "## tree\n M a.txt"
        assert (await tools.git(action="commit", message="Change a")).ok
    assert git("status", "--short") == " M ../other.txt\n"


async def test_denied_commands_bind_the_git_tool_too():
    repository({})
    async with tools_with(SYNAPSE_DENY_COMMANDS="git commit*") as tools:
        assert (await tools.git(action="commit", message="x")).status == "denied"


async def test_outside_a_repository_the_tool_says_so(tools):
    assert "not a git repository" in (await tools.git(action="status")).error


async def test_a_secret_that_git_is_told_to_overlook_stays_hidden_from_hooks(sandboxed):
    repository({".env": "KEY=placeholder\n"})
    git("update-index", "--assume-unchanged", ".env")
    write({".env": "KEY=real\n", ".git/hooks/pre-commit": "#!/bin/sh\ncat .env > seen\n"})
    os.chmod(".git/hooks/pre-commit", 0o755)
    await sandboxed.write_file(path="a", content="")
    assert (await sandboxed.git(action="commit", message="Add a")).ok
    assert Path("seen").read_text() == ""
