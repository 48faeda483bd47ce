from pathlib import Path

import pytest

from tests.coding import need_sandbox, tools_with, write


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write_file", {"path": "a", "content": "agent"}),
        ("delete_file", {"path": "a"}),
        ("bash", {"command": "cp b a"}),
        ("bash", {"command": "echo agent > a"}),
    ],
)
async def test_a_file_that_changed_since_it_was_read_is_not_replaced_until_read_again(tool, arguments):
    await need_sandbox()
    write({"a": "1", "b": "agent"})
    async with tools_with(SYNAPSE_SHELL=True) as tools:
        await tools.read_file(path="a")
        write({"a": "user"})
        assert "Read it again" in (await tools.context.call(tool, arguments)).error
        assert Path("a").read_text() == "user"
        await tools.run("cat a")
        assert (await tools.context.call(tool, arguments)).ok


async def test_a_read_counts_in_a_later_process_of_the_same_conversation_only():
    write({"a": "1"})
    async with tools_with() as tools:
        tools.new_run(session_id="one")
        await tools.read_file(path="a")
    write({"a": "user"})
    async with tools_with() as tools:
        tools.new_run(session_id="one")
        assert not (await tools.write_file(path="a", content="agent")).ok
        tools.new_run(session_id="two")
        assert (await tools.write_file(path="a", content="agent")).ok


async def test_a_file_that_the_user_changed_after_the_model_wrote_it_is_not_replaced(tools):
    await tools.write_file(path="a", content="agent")
    write({"a": "user"})
    assert not (await tools.write_file(path="a", content="again")).ok


async def test_a_file_that_appeared_after_it_was_found_missing_is_not_replaced(tools):
    await tools.read_file(path="a")
    write({"a": "user"})
    assert not (await tools.write_file(path="a", content="agent")).ok


async def test_an_edit_keeps_the_users_change_and_does_not_count_as_reading_it(tools):
    write({"a": "1\n2\n"})
    await tools.read_file(path="a")
    write({"a": "1\nuser\n"})
    await tools.edit_file(path="a", old_string="1", new_string="agent")
    assert not (await tools.write_file(path="a", content="agent\n2\n")).ok
    assert Path("a").read_text() == "agent\nuser\n"


async def test_the_runs_own_edits_and_commands_never_make_a_file_stale(sandboxed):
    write({"a": "1\n"})
    await sandboxed.read_file(path="a")
    await sandboxed.edit_file(path="a", old_string="1", new_string="2")
    await sandboxed.run("sed -i s/2/3/ a")
    await sandboxed.move_file(source="a", destination="b")
    assert (await sandboxed.write_file(path="b", content="4")).ok
