import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synapse.server.check_conditions import condition, difference, has_verdict, kind_of, watched_subject


@pytest.mark.parametrize(
    ("request_", "kind"),
    [
        ("is any disk over 90%?", "check"),
        ("email me when the disk is full", "check"),
        ("warn me before the certificate expires", "check"),
        ("alert on 5xx bursts", "check"),
        ("tell me about the disks", "report"),
        ("Are there failed services", "check"),
        ("alert me if the load is above 4", "check"),
        ("check whether nginx is down", "check"),
        ("how full is the disk?", "report"),
        ("can you list the biggest files?", "report"),
        ("do a summary of the logs", "report"),
        ("issues opened today", "report"),
    ],
)
def test_checks_are_told_from_reports(request_, kind):
    assert kind_of(request_) == kind


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        ("**Yes**: / is at 93%", "holds"),
        ("No disk is over 90%.", "clear"),
        ("Nothing found.", "clear"),
        ("0 services failed", "clear"),
        ("- **over**: yes\n- **percent**: 93", "holds"),
    ],
)
def test_an_answer_says_whether_the_condition_holds(answer, state):
    assert condition(answer) == state


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.floats(0, 1e6), st.sampled_from(["MB", "GiB", "B"]))
def test_moving_figures_change_no_condition_but_other_words_do(figure, unit):
    same = condition(f"/dev/sda1 is at {figure:.1f}% with {figure:,.0f} {unit} left at 2026-01-02 03:04")
    assert same == condition("/dev/sda1 is at 5% with 3 TB left at 2027-11-12 13:14")
    assert same != condition("/dev/sda2 is at 5% with 3 TB left at 2027-11-12 13:14")


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "No tool is available for disks.",
        "No, I cannot check that.",
        "No data.",
        "The check could not be made.",
    ],
)
def test_an_answer_that_could_not_measure_has_no_verdict(answer):
    assert not has_verdict(answer)


@pytest.mark.parametrize(
    ("request_", "subject"),
    [
        ("tell me when the listening ports change", "the listening ports"),
        ("Please notify me if /etc/hosts is modified.", "/etc/hosts"),
        ("let me know whenever my IP address changes", "my IP address"),
        ("alert me about changes to the crontab", "the crontab"),
        ("watch the running containers for changes", "the running containers"),
        ("has the certificate changed since last time?", "the certificate"),
        ("any changes in the users?", "the users"),
        ("when the kernel version changes, tell me", "the kernel version"),
        ("tell me when the status changes to down", None),
        ("tell me if the disk is full or the load changes", None),
        ("tell me when the backup hasn't changed", None),
        ("list the changes in the repository", None),
    ],
)
def test_a_request_to_watch_names_its_subject(request_, subject):
    assert watched_subject(request_) == subject


def test_a_difference_has_the_lines_that_went_and_came():
    assert difference("22\n80\n443", "443\n22\n8080") == "- 80\n+ 8080"


def test_a_long_difference_says_how_much_is_left_out():
    assert difference("", "\n".join(map(str, range(100)))).endswith("+ 39\n+ … and 60 more lines")
