import pytest

from tests.coding import need_sandbox, tools_with


def choosing(number, questions):
    async def answer(question, options):
        questions.append(question)
        return options[number]

    return answer


@pytest.mark.parametrize("command", ["hostname", "echo a | wc -l"])
@pytest.mark.parametrize(
    ("choice", "asked"), [(0, 3), (1, 2), (2, 1)], ids=["once", "conversation", "project"]
)
async def test_a_yes_lasts_as_long_as_the_user_chose(command, choice, asked):
    await need_sandbox()
    questions = []
    for session in ("one", "one", "two"):
        async with tools_with(ask_user=choosing(choice, questions)) as tools:
            tools.new_run(session_id=session)
            outcome = await tools.bash(command=command)
            assert outcome.ok, outcome.error
    assert len(questions) == asked


async def test_after_a_no_the_shell_is_not_offered_again_in_the_run():
    await need_sandbox()
    questions = []
    async with tools_with(ask_user=choosing(-1, questions)) as tools:
        for _ in range(2):
            assert "--shell" in (await tools.bash(command="ls | wc")).error
    assert len(questions) == 1


@pytest.mark.parametrize("command", ["sudo ls", "rm a", "ls | sudo tee a", "npm publish"])
async def test_what_is_denied_is_never_offered(command):
    questions = []
    async with tools_with(ask_user=choosing(0, questions), SYNAPSE_DENY_COMMANDS="npm publish*") as tools:
        assert (await tools.bash(command=command)).status == "denied"
    assert questions == []


async def test_yes_to_everything_does_not_allow_an_unlisted_command():
    async with tools_with(lambda _: True) as tools:
        assert "--allow-commands 'hostname *'" in (await tools.bash(command="hostname")).error
