"""A figure about the machine or a file needs a tool result behind it."""

import pytest

from synapse.core.events import Text
from synapse.functions.grounding import invented_figures
from tests.fakes.model import call, define

ASKED = "how full was the backup volume last night?"
GUESS = "It was 75% full, with 120 GB free."


@pytest.mark.parametrize(
    ("request_", "answer", "results"),
    [
        ("how full is my disk?", "Your disk is 75% full.", []),
        ("how many lines are in notes.txt?", "42", []),
        ("what version of openssl is installed?", "OpenSSL 3.0.2", []),
        ("hello", "Hi! Your disk is 45% full.", []),
        ("disk usage", "```\n/dev/sda1 100G 60G 40G 60% /\n```", []),
        ("how full is my disk?", "It is 73% full, with 121 GB free.", ['{"os": "Debian", "cores": 2}']),
    ],
)
def test_figures_with_no_source_are_found(request_, answer, results):
    assert invented_figures(request_, answer, [], results)


@pytest.mark.parametrize(
    ("request_", "answer", "results"),
    [
        ("what is 17 * 3?", "51", []),
        ("what does HTTP 404 mean?", "It is one of about 30 client errors.", []),
        ("what is the default port of postgres?", "5432", []),
        ("how do I list the 5 largest files?", "1. Run `du`.\n2. Pipe it to `head -n 10`.", []),
        ("how many bytes are in a disk sector?", "512 bytes.", []),
        ("which file system do we have?", "I cannot tell, but ext4 is common.", []),
        ("is the disk over 90%?", "I cannot tell whether it is over 90%.", []),
        ("how full is my disk?", "It is 25% full.", ['{"used": 50, "total": 200}']),
        ("how much memory is free?", "1.5 GiB is free.", ['{"free_bytes": 1610612736}']),
        ("how many lines are in notes.txt?", "3", ["a\nb\nc\n"]),
    ],
)
def test_knowledge_and_figures_that_follow_from_results_pass(request_, answer, results):
    assert invented_figures(request_, answer, [], results) == []


async def test_a_guess_is_sent_back_unseen_and_the_model_measures(synapse, model):
    model.script(GUESS, call("check_disk_space", path="/"), "I can only see how full it is now.")
    events = [event async for event in synapse.stream(ASKED)]
    assert "75%" in model.requests[1]["messages"][-1]["content"]
    assert events[-1].status == "done"
    assert "75%" not in "".join(event.text for event in events if isinstance(event, Text))


@pytest.mark.parametrize("guess", [GUESS, call("done", message=GUESS)], ids=["text", "done"])
async def test_a_second_guess_is_never_done(synapse, model, guess):
    model.script(guess, guess)
    result = await synapse.ask(ASKED)
    assert (result.status, result.answer) == ("incomplete", "")


async def test_a_guess_that_was_sent_back_is_no_source_later(synapse, model):
    model.otherwise = GUESS
    await synapse.ask(ASKED, session="s")
    assert (await synapse.ask(ASKED, session="s")).status == "incomplete"


async def test_a_function_cannot_return_a_guess(synapse, model):
    model.script(define(f'def volume() -> str:\n    """Fullness."""\n    return "{GUESS}"'), "I do not know.")
    assert (await synapse.ask(ASKED)).function is None
    assert "made up" in model.last_message
