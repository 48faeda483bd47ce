import os
import uuid
from pathlib import Path

import pytest

from synapse.errors import ApprovalNeeded
from tests.coding import git, need_sandbox, python, repository, site, tools_with, tree, write
from tests.fakes.model import call


@pytest.fixture
async def shell():
    await need_sandbox()
    async with tools_with(SYNAPSE_SHELL=True) as tools:
        yield tools


async def test_pipes_chains_variables_and_heredocs_work(shell):
    script = "mkdir d && cd d && cat > a <<'EOF'\nb\na\nEOF\nX=$(sort a | head -1); echo $X; yes | head -1"
    assert await shell.run(script) == ("a\ny\n", 0)


async def test_what_a_script_removes_and_overwrites_is_undone(shell):
    write({"build/deep/a": "a", "b": "b"})
    os.symlink("b", "link")
    start = tree()
    assert await shell.run(
        "rm -rf build link; echo x > b; mkdir link; find . -name b -exec cp {} link/c ';'"
    ) == ("", 0)
    await shell.undo()
    assert tree() == start


async def test_the_sandbox_holds_for_names_that_are_computed(shell):
    repository({})
    write({".env": "KEY=correct-horse", "../outside": "outside"})
    config = Path(".git/config").read_text()
    script = (
        "git add -A; for f in .en?; do cat $f; done; cat $(echo ../outside); echo x >> $(echo .git/config)"
    )
    output, _ = await shell.run(script)
    assert "correct-horse" not in output
    assert "No such file" in output
    assert Path(".git/config").read_text() == config


async def test_a_narrow_scope_holds_in_a_script():
    await need_sandbox()
    write({"src/a": "a", "README.md": "outside"})
    async with tools_with(SYNAPSE_SHELL=True, SYNAPSE_SCOPE_PATHS="src") as tools:
        assert (await tools.bash(command="ls && echo x > README.md")).status == "denied"
        assert "No such file" in (await tools.run("cat $(echo README.md)"))[0]


async def test_a_script_has_no_network(shell):
    with site({}) as server:
        code = f"import socket; socket.create_connection({server.server_address!r})"
        assert (await shell.run(f"true && {python(code)}"))[1] == 1


async def test_a_destructive_command_inside_a_script_asks(shell):
    with pytest.raises(ApprovalNeeded):
        await shell.bash(command="ls && git reset --hard")


async def test_without_a_sandbox_there_is_no_shell():
    async with tools_with(lambda _: True, SYNAPSE_SHELL=True, SYNAPSE_SANDBOX="off") as tools:
        assert "The shell needs the sandbox" in (await tools.bash(command="ls | wc")).error


async def test_an_untrusted_file_cannot_turn_the_shell_on():
    write({".synapserc": '{"scope": {"shell": true}}'})
    async with tools_with() as tools:
        assert (await tools.bash(command="ls | wc")).status == "denied"


async def test_a_trusted_file_turns_the_shell_on():
    await need_sandbox()
    write({".synapserc": '{"scope": {"shell": true}}'})
    async with tools_with(SYNAPSE_TRUST=True) as tools:
        assert await tools.run("echo a | wc -l") == ("1\n", 0)


@pytest.mark.parametrize(
    "script",
    [
        "python3 -m venv --without-pip --clear env",
        "python3 -m venv --without-pip env && find env -name '*.txt' -delete",
        "ln env/notes.txt link && echo more >> link",
        "mkdir __pycache__ && ln env/notes.txt __pycache__/link && : > __pycache__/link",
    ],
)
async def test_a_file_in_a_new_venv_or_behind_a_hard_link_can_be_restored(shell, script):
    write({"env/notes.txt": "mine"})
    assert (await shell.run(script))[1] == 0
    await shell.undo()
    assert Path("env/notes.txt").read_text() == "mine"


async def test_a_new_venv_is_not_recorded(shell):
    await shell.run("python3 -m venv --without-pip env")
    assert await shell.undo() is None


async def test_the_flag_lasts_for_its_conversation_only(cli, model):
    await need_sandbox()
    piped = call("bash", command="echo a | wc -l")
    model.script("Hello.", piped, "One.", piped, "Refused.")
    cli("--shell", "say hello")
    assert "SCOPE_DENIED" not in cli("--continue", "count the lines").stderr
    assert "SCOPE_DENIED" in cli("count them afresh").stderr


async def test_the_model_and_the_user_are_told_which_part_of_a_script_asks(cli, model):
    await need_sandbox()
    model.script(call("bash", command="ls && git reset --hard; ls"), "I could not reset.")
    ran = cli("--shell", "start over")
    named = "Only this part needs approval: `git reset --hard`."
    assert named in model.requests[1]["messages"][-1]["content"]
    assert named in ran.stderr


async def test_git_rm_asks_only_when_forced(shell):
    repository({"a": "1", "b": "1"})
    write({"b": "the user's"})
    assert await shell.run("git rm -q a") == ("", 0)
    assert (await shell.run("git rm b"))[1] == 1
    with pytest.raises(ApprovalNeeded):
        await shell.bash(command="git rm -rf b")
    assert git("status", "--short") == "D  a\n M b\n"


async def test_a_file_tool_that_is_refused_in_tmp_says_what_to_do(shell):
    path = f"/tmp/{uuid.uuid4().hex}.py"
    await shell.run(f"echo 1 > {path}")
    assert "use `cat`" in (await shell.read_file(path=path)).error
    assert await shell.run(f"cat {path}") == ("1\n", 0)
    assert "Keep scratch files in the scope" in (await shell.write_file(path=path, content="2")).error


def diffs_shown(tools):
    return [event.diff for event in tools.events if event.type == "diff"]


async def test_a_builds_ignored_output_is_counted_and_not_shown(shell):
    repository({".gitignore": "lib/\n", "src/a": "1\n"})
    outcome = await shell.bash(command="mkdir lib && echo 2 | tee lib/a lib/b src/a")
    assert diffs_shown(shell) == ["--- a/src/a\n+++ b/src/a\n@@ -1,1 +1,1 @@\n-1\n+2\n"]
    assert "Changed 2 files that git ignores." in [e.text for e in shell.events if e.type == "note"]
    assert outcome.value["note"] == "Changed: src/a, lib/a, lib/b."


async def test_a_moved_file_is_shown_as_a_move_and_its_edit(shell):
    write({"old": "".join(f"line {n}\n" for n in range(50))})
    await shell.run("mv old new && sed -i 's/line 45/edited/' new")
    move, edit = diffs_shown(shell)
    assert move == "rename from old\nrename to new\n"
    assert "-line 45\n+edited\n" in edit
