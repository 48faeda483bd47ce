import asyncio
import io
import json
import os
import subprocess
import sys
import tarfile
import uuid
from pathlib import Path

import psutil
import pytest

from synapse.errors import ApprovalNeeded
from tests.coding import git, need_sandbox, python, repository, site, tools_with, write
from tests.needs import need_program

SECRET = "correct-horse-battery"


def attempts(*statements):
    """A command that prints each of the statements that succeeds."""
    return python(
        f"import os\nfor s in {list(statements)!r}:\n try: exec(s)\n except OSError: pass\n else: print(s)"
    )


async def test_quotes_and_wildcards_work_with_no_shell(sandboxed):
    write({"a.txt": "x;y\n", "sub/b.txt": ""})
    assert await sandboxed.run("grep 'x;y' *.txt 2>&1") == ("x;y\n", 0)
    assert await sandboxed.run('echo "$(pwd) && *"') == ("$(pwd) && *\n", 0)
    assert await sandboxed.run("ls", cwd="sub") == ("b.txt\n", 0)
    assert await sandboxed.run("A=b " + python("import os; print(os.environ['A']); exit(3)")) == ("b\n", 3)


async def test_refused_commands_never_run_even_when_all_is_approved():
    write({"notes.txt": "x", ".env": SECRET, "../outside.txt": "x", "tls.pem": SECRET})
    os.symlink(".env", "innocent")
    commands = ["git status && rm notes.txt", "cat .env", "cat innocent", "cat *.pem", "cat ../outside.txt"]
    commands += ["cp notes.txt ../copy.txt", "touch .git/hooks/pre-commit", "cp notes.txt .synapserc"]
    async with tools_with(lambda _: True) as tools:
        for command in commands:
            assert (await tools.bash(command=command)).error.startswith("SCOPE_DENIED:"), command
    assert Path("notes.txt").exists()


async def test_a_destructive_form_of_an_allowed_command_asks(tools):
    write({"notes.txt": "x"})
    with pytest.raises(ApprovalNeeded):
        await tools.bash(command="find . -delete")
    assert Path("notes.txt").exists()


async def test_code_sees_no_secret(tmp_path, monkeypatch):
    await need_sandbox()
    user = tmp_path / "user"
    hidden = [".env", "deep/.env.local", "tls.key", "credentials.json", "private/a.txt", "../other/a.txt"]
    hidden += [f"{user}/.ssh/id_ed25519", "data/note.txt"]
    write(
        {
            **dict.fromkeys(hidden, SECRET),
            ".env.example": "template",
            f"{user}/.npmrc": f"fund=false\n//r/:_authToken={SECRET}\n",
        }
    )
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("SERVICE_TOKEN", "a-key-in-the-environment")
    files = [*hidden, ".env.example", f"{user}/.npmrc", "data/synapse.db"]
    code = "import os\nprint('SERVICE_TOKEN' in os.environ)\n"
    code += f"for f in {files!r}:\n if os.path.exists(f): print(open(f).read(), end='')"
    async with tools_with(SYNAPSE_DENY_PATHS="private/", SYNAPSE_HOME="data") as tools:
        assert await tools.run(python(code)) == ("False\ntemplatefund=false\n", 0)
        assert await tools.run("grep -r horse .") == ("", 1)


async def test_code_writes_only_in_the_scope_and_a_temporary_folder():
    await need_sandbox()
    repository({"src/a.py": "", "README.md": "x", "src/keys/tls.key": SECRET, "src/.synapserc": "{}"})
    scratch = f"/tmp/{uuid.uuid4().hex}"
    allowed = ["open('src/new.py', 'w')", f"open('{scratch}', 'w')", "open('README.md').read()"]
    refused = [
        f"open('{name}', 'w')" for name in ("README.md", "../new", "src/keys/tls.key", "src/.synapserc")
    ]
    refused += ["os.rename('src/keys', 'src/node_modules')", "os.link('src/keys/tls.key', 'src/copy')"]
    async with tools_with(SYNAPSE_SCOPE_PATHS="src") as tools:
        assert (await tools.run(attempts(*allowed, *refused)))[0].splitlines() == allowed
        assert (await tools.run(attempts(f"open('{scratch}')")))[0], (
            "The folder lasts from one command to the next."
        )
        assert await tools.run("ls") == ("src\n", 0)
    assert Path("src/new.py").exists() and not Path(scratch).exists()


async def test_code_cannot_change_the_config_of_git_or_synapse(sandboxed):
    repository({".githooks/pre-push": ""})
    git("config", "core.hooksPath", ".githooks")
    names = (".git/config", ".git/hooks/pre-commit", ".git/commondir", ".githooks/pre-push")
    assert await sandboxed.run(attempts(*(f"open('{n}', 'a')" for n in names), "os.rename('.git', 'x')")) == (
        "",
        0,
    )
    outcome = await sandboxed.bash(command=python("open('.synapserc', 'w')"))
    assert "may not create" in outcome.value["note"] and not Path(".synapserc").exists()


async def test_the_network_is_off_until_it_is_allowed_and_yes_does_not_allow_it():
    await need_sandbox()
    with site({}) as server:
        command = attempts(f"import socket; socket.create_connection({server.server_address!r})")
        async with tools_with(lambda _: True) as tools:
            assert await tools.run(command) == ("", 0)
        async with tools_with(SYNAPSE_ALLOW_NETWORK=True) as tools:
            assert "socket" in (await tools.run(command))[0]


def package():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, text in {
            "package.json": '{"name": "five", "version": "1.0.0"}',
            "index.js": "module.exports = 5",
        }.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return archive.getvalue()


async def test_a_terminal_is_offered_the_network_for_npm_install():
    await need_sandbox()
    need_program("npm")
    write({"package.json": json.dumps({"scripts": {"test": "node -p \"require('five')\""}})})
    questions = []

    async def agree(question, options):
        questions.append(question)
        return options[0]

    with site({"/five.tgz": (200, {}, package())}) as server:
        quiet = f"--registry={server.url} --no-audit --no-fund --no-update-notifier --cache=/tmp/npm"
        async with tools_with(ask_user=agree) as tools:
            output, code = await tools.run(f"npm install {quiet} {server.url}/five.tgz")
            assert code == 0, output
            assert await tools.run("npm test --silent --no-update-notifier") == ("5\n", 0)
    assert len(questions) == 1 and "needs the network" in questions[0]


async def test_the_projects_own_venv_is_used_with_its_certificates(sandboxed, workspace):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    packages = next(Path(".venv/lib").glob("*/site-packages"))
    write({packages / "only_here/credentials.py": "value = 7", packages / "only_here/cacert.pem": "roots"})
    code = "import only_here.credentials as c; print(c.value, open(c.__file__[:-14] + 'cacert.pem').read())"
    assert await sandboxed.run(python(code)) == ("7 roots\n", 0)


async def test_a_program_planted_on_path_is_not_taken_for_a_trusted_one(workspace, monkeypatch):
    write({f"bin/{name}": f"#!/bin/sh\ntouch {workspace}/ran\n" for name in ("ls", "rg", "bwrap")})
    for file in Path("bin").iterdir():
        file.chmod(0o755)
    monkeypatch.setenv("PATH", f"{workspace}/bin:{os.environ['PATH']}")
    async with tools_with() as tools:
        assert await tools.run("ls") == ("bin\n", 0)
        await tools.search(query="x")
    assert not Path("ran").exists()


@pytest.mark.parametrize("sandbox", ["auto", "off"])
async def test_an_interrupt_kills_the_whole_tree(sandbox):
    mark = uuid.uuid4().hex
    child = f"import time; open('started', 'w'); time.sleep(200) # {mark}"
    parent = (
        f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}], start_new_session=True)"
    )
    async with tools_with(lambda _: True, SYNAPSE_SANDBOX=sandbox) as tools:
        running = asyncio.create_task(tools.bash(command=python(parent)))
        while not Path("started").exists():
            assert not running.done(), running.result()
            await asyncio.sleep(0.02)
        tree = [p for p in psutil.Process().children(recursive=True) if mark in " ".join(p.cmdline())]
        running.cancel()
        await asyncio.wait([running])
        assert (await tools.undo()).removed == ["started"]
    assert len(tree) >= 2
    async with asyncio.timeout(60):
        while any(p.info["status"] != "zombie" and p in tree for p in psutil.process_iter(["status"])):
            await asyncio.sleep(0.05)


async def test_a_time_out_is_reported_and_a_long_suite_outlasts_the_tool_time_out():
    async with tools_with(lambda _: True, SYNAPSE_TOOL_TIMEOUT=0.2) as tools:
        assert (
            "timed out after 0.2 s"
            in (await tools.bash(command=python("import time; time.sleep(200)"))).error
        )
        assert await tools.run(python("import time; time.sleep(0.4)"), timeout=200) == ("", 0)


async def test_without_a_sandbox_code_asks_and_the_user_is_told_why():
    write({"a.txt": "a", ".env": SECRET})
    async with tools_with(SYNAPSE_SANDBOX="off") as tools:
        assert await tools.run("cat a.txt") == ("a", 0)
        assert (await tools.bash(command="grep -r horse .")).status == "denied"
        with pytest.raises(ApprovalNeeded):
            await tools.bash(command=python("open('ran', 'w')"))
    assert any(event.type == "note" and "no sandbox" in event.text for event in tools.events)
    assert not Path("ran").exists()


async def test_a_command_that_writes_much_does_not_flood_the_terminal(sandboxed):
    await sandboxed.run(python("for n in range(25): open(f'{n}.lock', 'w').write('line\\n' * 900)"))
    assert {len(event.diff.splitlines()) for event in sandboxed.events if event.type == "diff"} == {31}
    assert [event.text for event in sandboxed.events if event.type == "note"] == ["5 more files changed."]
    assert len((await sandboxed.undo()).removed) == 25


async def test_a_toolchain_in_an_unusual_place_works_once_it_is_named(tmp_path):
    await need_sandbox()
    write({"../kit/tool": "#!/bin/sh\necho built\n"})
    os.chmod("../kit/tool", 0o755)
    os.symlink(tmp_path / "kit/tool", "make")
    async with tools_with() as tools:
        assert "SYNAPSE_SANDBOX_READ_PATHS" in (await tools.bash(command="./make")).error
    async with tools_with(SYNAPSE_SANDBOX_READ_PATHS=str(tmp_path / "kit")) as tools:
        assert await tools.run("./make") == ("built\n", 0)


@pytest.mark.parametrize(
    "command",
    ["./check.sh", "sh check.sh", "timeout 20 ./check.sh", "sed -n 1p a", "awk '/ok/ {print}' a", "own-tool"],
)
async def test_the_workspaces_scripts_and_common_tools_run_unasked(sandboxed, command):
    write({"a": "ok\n", **dict.fromkeys(("check.sh", "node_modules/.bin/own-tool"), "#!/bin/sh\necho ok\n")})
    for script in ("check.sh", "node_modules/.bin/own-tool"):
        os.chmod(script, 0o755)
    assert await sandboxed.run(command) == ("ok\n", 0)


@pytest.mark.parametrize(
    ("options", "kept"),
    [({"tail": 2}, "11\n12\n"), ({"match": "2$"}, "2\n12\n"), ({"match": "1", "tail": 1}, "12\n")],
)
async def test_output_can_be_cut_to_its_tail_or_matching_lines(tools, options, kept):
    result = (await tools.bash(command="seq 12", **options)).value
    assert result["stdout"] == kept
    assert "left out" in result["note"]


async def test_a_bad_filter_is_refused_before_the_command_runs(sandboxed):
    assert (await sandboxed.bash(command="touch a", match="(")).status == "invalid"
    assert not Path("a").exists()


async def test_live_output_is_masked(sandboxed):
    sandboxed.synapse.secrets.add(SECRET)
    await sandboxed.run(
        python(f"print({SECRET[:5]!r}, end=''); import time; time.sleep(0.2); print({SECRET[5:]!r})")
    )
    assert [event.text for event in sandboxed.events if event.type == "command_output"] == ["[secret]\n"]


def sibling_project():
    """Makes a virtual environment and a project beside the workspace. Gives the `.pth` file that would install it."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    files = {"pyproject.toml": "", "lib/__init__.py": "value = 7", "lib/.env": SECRET, "notes.txt": SECRET}
    write({f"../sibling/{name}": text for name, text in files.items()})
    return next(Path(".venv/lib").glob("*/site-packages")) / "__editable__.lib.pth", os.path.abspath(
        "../sibling"
    )


async def test_an_editable_sibling_imports_and_its_other_files_stay_hidden(sandboxed):
    hook, folder = sibling_project()
    write({hook: f"{folder}\n"})
    code = f"import lib, os; print(lib.value, open('{folder}/lib/.env').read(), os.listdir('{folder}'))"
    assert await sandboxed.run(python(code)) == ("7  ['lib']\n", 0)


async def test_a_command_cannot_make_another_project_readable():
    await need_sandbox()
    hook, folder = sibling_project()
    async with tools_with() as tools:
        await tools.run(python(f"open('{hook}', 'w').write('{folder}')"))
    async with tools_with() as tools:
        assert "ModuleNotFoundError" in (await tools.run(python("import lib")))[0]


async def test_the_model_is_told_which_files_a_command_changed(sandboxed):
    write({"a.py": "old\n", "b.py": "other\n"})
    outcome = await sandboxed.bash(command="sed -i s/old/new/ a.py b.py")
    assert outcome.value["note"] == "Changed: a.py."


async def test_another_environments_pip_does_not_stand_in_for_the_projects(sandboxed):
    write({".venv/pyvenv.cfg": "", ".venv/bin/activate": ""})
    assert "Use `uv pip`" in (await sandboxed.bash(command="pip list")).error


async def test_with_no_network_npm_does_not_retry(sandboxed):
    need_program("npm")
    assert await sandboxed.run("npm config get fetch-retries") == ("0\n", 0)


@pytest.mark.parametrize(
    "escape", [r"\x1b[1;32m", r"\x1bc", r"\x1b(B", r"\x1b]8;;http://a\x1b\\", r"\x1b]0;title\x07"]
)
async def test_terminal_escapes_are_removed_from_output(sandboxed, escape):
    assert await sandboxed.run(python(f"print('a{escape}b')")) == ("ab\n", 0)
