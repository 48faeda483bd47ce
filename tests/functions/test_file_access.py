"""`open`, `os` and `pathlib` read with the present caller's rights and scope."""

import pytest

from synapse import Synapse
from synapse.core import RunRequest
from synapse.core.registry import may_call
from tests.functions.teaching import ALICE, execute, function, refusal, reused, teach

LINES = function("return str(len(open(path).readlines()))", "line_count(path: str)")


async def test_a_function_that_opens_files_reads_and_belongs_to_its_workspace(synapse, model, workspace):
    (workspace / "a.txt").write_text("1\n")
    (workspace / "b.txt").write_text("1\n2\n")
    await teach(synapse, model, "tally a.txt", LINES, path="a.txt")
    assert await reused(synapse, model, "tally b.txt") == "2"
    version = (await synapse.functions.get("line_count")).versions[0]
    assert (version.effect, version.tools, version.workspace) == (
        "read",
        ["os_read"],
        synapse.scope.workspace.id,
    )
    assert "os_read" not in str(model.requests)


async def test_a_missing_file_goes_to_the_model_and_is_no_failure(synapse, model, workspace):
    (workspace / "a.txt").write_text("1\n")
    await teach(synapse, model, "tally a.txt", LINES, path="a.txt")
    assert await reused(synapse, model, "tally c.txt") is None
    assert (await synapse.functions.get("line_count")).versions[0].failures == 0


async def test_what_the_scope_denies_cannot_be_read_or_caught(synapse, workspace):
    (workspace / ".env").write_text("A=1")
    (workspace.parent / "outside.txt").write_text("outside")
    (workspace / "link.txt").symlink_to("../outside.txt")
    for attempt in [
        "open('.env')",
        "open('../outside.txt')",
        "Path('link.txt').read_bytes()",
        "os.listdir('..')",
        "list(Path('.').glob('../*'))",
        "os.path.exists('../outside.txt')",
        "os.stat('.env')",
    ]:
        execution = await execute(
            synapse, function(f"try:\n        {attempt}\n    except:\n        return ''")
        )
        assert execution.error.startswith("SCOPE_DENIED:"), attempt
    assert (await execute(synapse, function("return os.listdir()"))).value == []


async def test_a_requester_cannot_open_files(synapse, model, workspace):
    (workspace / "a.txt").write_text("private")
    assert "admin role" in await refusal(
        synapse, model, function("return open('a.txt').read()"), caller=ALICE
    )


@pytest.mark.parametrize(("tools", "allowed"), [(("system",), True), (("system", "!search_log"), False)])
async def test_a_run_without_the_log_tools_cannot_open_files(synapse, tools, allowed):
    assert may_call(RunRequest("a", tools=tools), synapse.registry.tools["os_read"]) == allowed


async def test_a_known_secret_is_masked_in_text_and_refused_as_bytes(model, workspace, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "k-0123456789abcdef")
    (workspace / "a.txt").write_text("it is k-0123456789abcdef")
    async with Synapse() as synapse:
        text = await execute(synapse, function("return open('a.txt').read()[::-1]"))
        data = await execute(synapse, function("return len(open('a.txt', 'rb').read())"))
    assert text.value[::-1].startswith("it is [secret")
    assert "exact bytes cannot be read" in data.error


async def test_the_sizes_of_many_files_take_one_call(synapse, workspace):
    for number in range(300):
        (workspace / f"{number}.txt").write_text("ab")
    execution = await execute(synapse, function("return sum(map(os.path.getsize, os.listdir()))"))
    assert (execution.value, len(execution.calls)) == (600, 1)


async def test_a_loop_of_links_ends(synapse, workspace):
    (workspace / "again").symlink_to(".")
    execution = await execute(synapse, function("return len(list(os.walk('.', followlinks=True)))"))
    assert 1 < execution.value <= 101
