import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synapse.server.figures import figures_in, main_figure, show_value


def values(answer):
    return [(figure.value, figure.unit) for figure in figures_in(answer)]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("2.0 GiB used, so `/dev/sda1` is **43.5% full**.", [(43.5, "%"), (2 * 2**30, "bytes")]),
        ("There are 15,249 errors.", [(15249, "")]),
        ("Up for 3 days, 4 hours.", [(273600, "seconds")]),
        ("p95 is 250ms", [(0.25, "seconds")]),
        ("It is -4.5 outside", [(-4.5, "")]),
        ("17", [(17, "")]),
        ("3/5 pods are ready", []),
        ("web-01 at 10.0.0.5:8080 runs v1.2.3 on port 80 since 2026-12-31 08:15:00 (Dec 31, 2026)", []),
        ("1. nginx\n2. redis", []),
        ("```\n42\n```", []),
        ("| Name | PID | CPU |\n|---|---|---|\n| nginx | 12 | 3.5% |", [(1, ""), (3.5, "%")]),
    ],
)
def test_the_figures_of_an_answer_are_found_with_the_main_one_first(answer, expected):
    assert values(answer) == expected


TWO_ROWS = "| Name | CPU |\n|---|---|\n| nginx | 3% |\n| redis | 4% |"


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("The top 3 paths had 120 hits.", 120),
        ("| count |\n|---|\n| 4,012 |", 4012),
        ("| Port | Process |\n|---|---|\n| 80 | nginx |\n| 22 | sshd |", 2),
        (f"The top 2 of 239 processes:\n\n{TWO_ROWS}", None),
        (f"**7%** in all:\n\n{TWO_ROWS}", 7),
        ("All is well.", None),
    ],
)
def test_only_a_figure_that_sums_up_the_answer_is_charted_unasked(answer, expected):
    main = main_figure(answer, figures_in(answer))
    assert (main and main.value) == expected


def test_a_label_has_the_words_around_its_own_figure():
    figures = figures_in("`/` is **37% full**: 38 GiB used of 252 GiB, 63 GiB free.")
    assert [figure.label for figure in figures] == ["/ is … full", "full … used of", "used of …", "… free"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("There is 1 error in the log.", "There are 12 errors in the log."),
        ("No: the queue has 5 entries.", "**Yes**: the queue has 1 entry."),
        ("900 MiB free", "1.5 GiB free"),
    ],
)
def test_a_figure_keeps_its_key_as_it_moves(before, after):
    assert figures_in(before)[0].key == figures_in(after)[0].key


@pytest.mark.parametrize(
    "form", ["`{}` is {}% full; `{}` is {}% full", "| Mount | Used |\n|---|---|\n| {} | {}% |\n| {} | {}% |"]
)
def test_a_figure_follows_its_subject_when_the_order_changes(form):
    one, other = (
        {figure.key: figure.value for figure in figures_in(form.format(*parts))}
        for parts in (("/", 10, "/var", 20), ("/var", 20, "/", 10))
    )
    assert one == other
    assert {10, 20} <= set(one.values())


def test_figures_that_cannot_be_told_apart_are_left_out():
    assert values("- python: 5\n- python: 7\n- redis: 9") == [(9, "")]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("0123456789 ,.%-|*`:\nGiBsdx", max_size=80))
def test_any_text_gives_distinct_finite_figures(text):
    figures = figures_in(text)
    assert len({figure.key for figure in figures}) == len(figures)
    assert all(abs(figure.value) < 1e40 for figure in figures)


@pytest.mark.parametrize(
    ("value", "unit", "text"), [(90, "%", "90%"), (1.5 * 2**30, "bytes", "1.5 GiB"), (15249, "", "15,249")]
)
def test_a_value_is_shown_with_its_unit(value, unit, text):
    assert show_value(value, unit) == text
