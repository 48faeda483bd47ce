"""Prints the human-readable output of `synapse functions`."""

from __future__ import annotations

import datetime
import time
from collections.abc import Sequence

from synapse.core.approvals import show_call
from synapse.frontends.cli.options import print_table
from synapse.frontends.cli.terminal import printable
from synapse.functions.types import Function, Ranked, Training, Version
from synapse.reuse.stats import Stats

_MOST_EXAMPLES = 30


def print_history(versions: list[Version]) -> None:
    print_table(
        ("Function", "Version", "State", "Made", "Owner", "Runs", "Failed", "Answers"),
        [
            (
                *(v.name, v.number, "retired" if v.retired else "in use"),
                time.strftime("%Y-%m-%d %H:%M", time.localtime(v.created_at)),
                *(v.owner, v.successes, v.failures, v.description.partition("\n")[0]),
            )
            for v in versions
        ],
        "No function has been forgotten.",
    )


def print_function(found: Function) -> None:
    print(printable(found.versions[0].code))
    print_table(
        ("Version", "Effect", "Owner", "Role", "Runs", "Failed", "Last error"),
        [
            (v.number, v.effect, v.owner, v.role, v.successes, v.failures, v.last_error)
            for v in found.versions
        ],
    )
    for version in found.versions:
        if version.allowed_by:
            print(f"Version {version.number} is allowed to write without asking first.")
        if version.documents:
            print(printable(f"Version {version.number} was learned from {', '.join(version.documents)}."))
    print()
    calls = [(each.request, show_call(found.name, each.arguments)) for each in found.examples]
    print_table(("Example", "Call"), calls[-_MOST_EXAMPLES:], "It has no examples yet.")
    if len(calls) > _MOST_EXAMPLES:
        print(f"These are the newest of {len(calls):,}; --json gives all.")
    if found.executions:
        print()
        print_table(
            ("Ran", "Version", "Chosen by", "Call", "Status", "ms"),
            [
                (
                    f"{datetime.datetime.fromtimestamp(use.at):%Y-%m-%d %H:%M}",
                    *(use.version, use.how, show_call(found.name, use.arguments)),
                    *(use.status, f"{use.elapsed_ms:.1f}"),
                )
                for use in found.executions
            ],
        )


def print_ranking(found: Sequence[Ranked], *, explain: bool) -> None:
    rows = [(f"{each.score:.3f}", each.signature, each.description.splitlines()[0]) for each in found]
    print_table(("Score", "Function", "Answers"), rows, "No function is like that.")
    if not (explain and found):
        return
    for title, columns in (
        (f"Share of the {found[0].ranker} score", [each.contributions for each in found]),
        ("Feature, from 0 to 1", [each.features for each in found]),
    ):
        print()
        print_table(
            (title, *(each.name for each in found)),
            [(part, *(f"{column[part]: .3f}" for column in columns)) for part in columns[0]],
        )


def print_stats(stats: Stats) -> None:
    matches = ", ".join(f"{count:,} {how}" for how, count in stats.by_match.items())
    error = "no classifier matches are allowed yet"
    if stats.estimated_error is not None:
        error = f"{stats.estimated_error:.2%} of classifier matches"
    print_table(
        (f"Since {stats.days[0].date}", ""),
        [
            ("Requests answered", f"{stats.requests:,}"),
            ("With no model call", f"{stats.reused:,} ({stats.reuse_rate:.0%}): {matches}"),
            ("Model calls", f"{stats.model_calls:,} made, about {stats.model_calls_saved:,} saved"),
            ("Money", f"${stats.cost_usd:,.4f} spent, about ${stats.cost_saved_usd:,.4f} saved"),
            ("Time", f"about {datetime.timedelta(seconds=round(stats.seconds_saved))} saved"),
            ("Estimated error", f"{error} (budget {stats.error_budget:.2%}, {stats.checks:,} checks)"),
            ("Marked wrong", f"{stats.marked_wrong:,}"),
            ("Stored", f"{stats.functions:,} functions, {stats.examples:,} examples"),
            ("Ranker", stats.ranker),
        ],
    )


def print_training(training: Training) -> None:
    print(f"Slot taggers trained: {training.taggers:,}\nLogged requests: {training.queries:,}")
    for ranker, score in training.ndcg.items():
        print(f"NDCG@5 of {ranker}: {score:.3f}")
    print(f"LambdaMART: {training.lambdamart}")
