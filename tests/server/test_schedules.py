import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synapse.core import Caller
from synapse.errors import Denied, NotFound, RequestError
from synapse.server.check_conditions import condition, kind_of
from synapse.server.schedules import next_time
from synapse.server.webhooks import payload
from synapse.store.tables.server import schedules
from tests.fakes.model import define
from tests.fakes.runtimes import client, settled, until, working

YEARLY = "0 0 1 1 *"
FULL = '''
def disk_is_full() -> str:
    """Whether the disk is nearly full."""
    used = look(item="disk")
    if used == "broken":
        raise ValueError("no reading")
    return ("Yes" if int(used) > 90 else "No") + f": {used}%"
'''


async def tick(runtime):
    """Makes every schedule due, and waits until the tick has reported."""
    await runtime.synapse.db.execute(schedules.update().values(next_at=1))
    await runtime.schedules.start_due()
    await settled(runtime)


async def test_a_check_notifies_on_changes_of_its_condition_and_needs_no_model_once_learned(
    either_database, ledger, model, webhook
):
    model.script(define(FULL))
    model.otherwise = None
    webhook.refusals.append(503)
    async with working() as runtime:
        await runtime.schedules.add(YEARLY, "is the disk nearly full?")
        for used in ("50", "60", "95", "97", "40", "41"):
            ledger.put("disk", used)
            await tick(runtime)
        assert len(model.requests) == 1
        assert 'must begin with "Yes"' in model.requests[0]["messages"][0]["content"]
        ledger.put("disk", "broken")
        await tick(runtime)
        await tick(runtime)
        await runtime.synapse.db.write(lambda connection: runtime.webhooks.add(connection, "end", None))
        await until(lambda: "end" in webhook.texts)
    assert [text.split(":")[0] for text in webhook.texts] == ["Alert", "Resolved", "Failed", "end"]
    assert webhook.texts[0].endswith("\nYes: 95%") and webhook.bodies[0]["state"] == "holds"


async def test_a_report_notifies_each_time_until_its_creator_is_revoked(ledger, webhook):
    async with working() as runtime:
        mo = await runtime.tokens.holder(await runtime.tokens.create("mo", "admin"))
        await runtime.schedules.add(YEARLY, "machine name", mo)
        await tick(runtime)
        await tick(runtime)
        await runtime.tokens.revoke("mo")
        await runtime.tokens.create("mo", "moderator")
        await tick(runtime)
        await runtime.tokens.revoke("mo")
        await tick(runtime)
        await until(lambda: len(webhook.texts) == 4)
    assert ledger.lines == ["machine name"] * 2
    assert webhook.texts[0] == webhook.texts[1] and webhook.texts[0].startswith("Report")
    assert "needs the admin role" in webhook.texts[2] and "revoked" in webhook.texts[3]


async def test_a_tick_that_waits_for_approval_says_so_and_holds_later_ticks_back(ledger, webhook):
    async with working() as runtime:
        await runtime.schedules.add("* * * * * *", "pay rent")
        await until(lambda: webhook.texts)
        await runtime.synapse.db.execute(schedules.update().values(next_at=1))
        await runtime.schedules.start_due()
        (approval,) = await runtime.approvals.pending()
        assert len(await runtime.synapse.sessions.list_runs()) == 1
    assert f"synapse approvals approve {approval.id}" in webhook.texts[0]


async def test_a_tick_that_many_workers_see_starts_once(either_database, ledger):
    async with client() as one, client() as other:
        await one.schedules.add("@yearly", "book a")
        await one.synapse.db.execute(schedules.update().values(next_at=0))
        await asyncio.gather(*(runtime.schedules.start_due() for runtime in (one, other) * 5))
        assert len(await one.synapse.sessions.list_runs()) == 1


async def test_schedules_belong_to_their_creators(ledger):
    mo, other = Caller("mo", "moderator"), Caller("other", "moderator")
    async with client() as runtime:
        added = await runtime.schedules.add("@daily", "look a", mo)
        assert "Nothing is running" in (await runtime.schedules.warnings(added))[0]
        assert await runtime.schedules.list(other) == []
        with pytest.raises(NotFound):
            await runtime.schedules.remove(added.id, other)
        with pytest.raises(Denied):
            await runtime.schedules.add("@daily", "look a", mo, webhook="http://127.0.0.1/")
        await runtime.schedules.pause(added.id, True, mo)
        await tick(runtime)
        assert await runtime.synapse.sessions.list_runs() == []


def test_a_schedule_keeps_to_local_time_across_a_clock_change():
    saturday_nine = 1774684800  # 2026-03-28 09:00 in Paris, the day before summer time.
    assert next_time("0 9 * * *", "Europe/Paris", saturday_nine) == saturday_nine + 23 * 3600


@pytest.mark.parametrize("cron", ["", "every minute", "* * * *", "61 * * * *", "0 0 30 2 *", "*/0 * * * *"])
def test_a_wrong_cron_line_is_refused(cron):
    with pytest.raises(RequestError, match="not a cron schedule"):
        next_time(cron, "UTC", 0)


@pytest.mark.parametrize(
    ("request_", "kind"),
    [
        ("is any disk over 90%?", "check"),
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


def test_webhook_text_stays_text_and_within_limits():
    text = "<!channel> @everyone & ```" + "🙂" * 3000
    slack = payload("https://hooks.slack.com/services/T/B/x", "auto", text, {"a": 1})
    assert list(slack) == ["text"] and slack["text"].startswith("&lt;!channel&gt; @everyone &amp;")
    discord = payload("https://discord.com/api/webhooks/1/x", "auto", text, None)
    assert discord["allowed_mentions"] == {"parse": []}
    assert len(discord["content"].encode("utf-16-le")) <= 4000 and discord["content"].endswith("```")
