import asyncio
import time

import pytest

from synapse import Synapse
from synapse.core import LOCAL, Caller
from synapse.errors import Denied, NotFound, RequestError
from synapse.server.runtime import Runtime
from synapse.store.tables.server import notices, schedules
from tests.fakes.model import call, define
from tests.fakes.runtimes import client, rows, settled, until, working
from tests.fakes.webhook import Webhook

YEARLY = "0 0 1 1 *"
MO = Caller("mo", "moderator")
FULL = '''
def disk_is_full() -> str:
    """Whether the disk is nearly full."""
    used = look(item="disk")
    if used == "broken":
        raise ValueError("no reading")
    return ("Yes" if int(used) > 90 else "No") + f": {used}%"
'''
GUESTS = '''
def guests() -> str:
    """The guests."""
    return look(item="guests")
'''
GREW = '''
def queue_grew() -> str:
    """Whether the queue has grown since the last check."""
    now, before = int(look(item="queue")), previous_result().rpartition(" ")[2]
    return f"{'Yes' if before and now > int(before) else 'No'}: {now}"
'''


async def tick(runtime):
    """Make every schedule due, and wait until the tick has reported."""
    await runtime.synapse.db.execute(schedules.update().values(next_at=1))
    await runtime.schedules.start_due()
    await settled(runtime)


async def tick_with(runtime, ledger, item, *values):
    for value in values:
        ledger.put(item, value)
        await tick(runtime)


async def messages(runtime):
    return [row.text for row in sorted(await rows(runtime, notices), key=lambda row: row.id)]


async def headings(runtime):
    return [text.split(":")[0] for text in await messages(runtime)]


async def only(runtime):
    (schedule,) = await runtime.schedules.list()
    return schedule


async def test_a_check_notifies_when_its_status_changes(either_database, ledger, model, webhook):
    model.script(define(FULL))
    model.otherwise = None
    ledger.put("disk", "50")
    async with working() as runtime:
        await runtime.schedules.add(YEARLY, "is the disk nearly full?")
        await tick_with(runtime, ledger, "disk", "95", "97", "40")
        assert len(model.requests) == 1
        await tick_with(runtime, ledger, "disk", "broken", "broken")
        assert await headings(runtime) == ["Alert", "Resolved", "Unknown"]
        await until(lambda: len(webhook.bodies) == 3)
        schedule = await only(runtime)
    assert [body["status"] for body in webhook.bodies] == ["alerting", "ok", "unknown"]
    assert webhook.bodies[0]["state"] == "holds"
    assert (schedule.status, schedule.answer) == ("unknown", "No: 40%")


async def test_a_watch_notifies_with_each_difference(ledger, model, webhook):
    model.script(define(GUESTS))
    ledger.put("guests", "ann\nbob")
    async with working() as runtime:
        await runtime.schedules.add(YEARLY, "tell me when the guests change")
        await tick_with(runtime, ledger, "guests", "bob\nann", "ann\ncat", "ann\ncat\ndan")
        assert (await only(runtime)).status == "alerting"
        await tick(runtime)
        assert (await only(runtime)).status == "ok"
        first, second = await messages(runtime)
    assert first.endswith("```diff\n- bob\n+ cat\n```")
    assert second.endswith("```diff\n+ dan\n```")
    assert len(model.requests) == 1


async def test_a_watch_does_not_compare_a_models_own_words(ledger, model, webhook):
    model.script(call("look", item="guests"), "Ann is here.", call("look", item="guests"), "There is Ann.")
    ledger.put("guests", "ann")
    async with working() as runtime:
        added = await runtime.schedules.add(YEARLY, "tell me when the guests change")
        assert "cannot be compared" in added.error
        await tick(runtime)
        assert "Changed" not in await headings(runtime)


async def test_a_watch_is_quiet_when_only_the_notes_change(workspace, webhook):
    log, stamp = workspace / "app.log", "2025-03-14T10:20:30Z"
    log.touch()
    async with Synapse() as synapse, Runtime(synapse) as runtime:
        await runtime.schedules.add(YEARLY, "tell me when the number of errors in app.log changes")
        (workspace / "app.log.1").write_text(f"{stamp} INFO old\n")
        log.write_text(f"{stamp} INFO up\n{stamp} WARNING slow\n{stamp} no level\n")
        await tick(runtime)
        assert await messages(runtime) == []
        assert "app.log.1" in (await only(runtime)).answer
        log.write_text(f"{stamp} ERROR down\n")
        await tick(runtime)
        (message,) = await messages(runtime)
    assert [line[:7] for line in message.splitlines()[2:-1]] == ["- **0**", "+ **1**"]


async def test_a_file_is_watched_with_no_model(workspace, webhook):
    (file := workspace / "shop.conf").write_text("port 80\nuser www\n")
    async with Synapse() as synapse, Runtime(synapse) as runtime:
        added = await runtime.schedules.add(YEARLY, "tell me when shop.conf changes")
        assert (added.status, added.error) == ("ok", None)
        for text in ("port 80\nuser www\n", "user www\nport 80\n", "user www\nport 81\n"):
            file.write_text(text)
            await tick(runtime)
        reordered, edited = await messages(runtime)
    assert "checksum" in reordered
    assert "+     port 81" in edited


async def test_the_listening_ports_are_watched_with_no_model(workspace):
    async with Synapse() as synapse, Runtime(synapse) as runtime:
        with Webhook() as webhook:
            added = await runtime.schedules.add(
                YEARLY, "tell me when the listening ports change", webhook=webhook.url
            )
            assert added.status == "ok"
            with Webhook() as newcomer:
                await tick(runtime)
            await until(lambda: webhook.bodies)
    assert f"+ | {newcomer.url.rpartition(':')[2]}/tcp" in webhook.texts[0]


async def test_a_check_can_read_its_previous_result(ledger, model, webhook):
    model.script(define(GREW))
    ledger.put("queue", "5")
    async with working() as runtime:
        await runtime.schedules.add(YEARLY, "tell me when the queue grows")
        await tick_with(runtime, ledger, "queue", "7", "9", "9")
        assert [text.splitlines()[1] for text in await messages(runtime)] == ["Yes: 7", "Yes: 9"]
    assert len(model.requests) == 1


async def test_adding_runs_the_request_once_even_with_no_worker(ledger, model):
    model.script(define(FULL))
    ledger.put("disk", "95")
    async with client() as runtime:
        added = await runtime.schedules.add(YEARLY, "is the disk nearly full?")
    assert (added.status, added.answer) == ("alerting", "Yes: 95%")
    assert [problem.code for problem in added.problems] == ["no_worker", "no_webhook"]


async def test_the_first_run_of_a_report_changes_nothing(ledger):
    async with client() as runtime:
        added = await runtime.schedules.add(YEARLY, "book room")
    assert "stopped before book" in added.error
    assert ledger.lines == []


@pytest.mark.parametrize("replies", [["No, all is well."], [call("machine", item="disk"), "No."]])
async def test_a_check_that_its_owner_has_no_tool_for_is_refused(ledger, model, replies):
    model.script(*replies)
    async with client() as runtime:
        with pytest.raises(RequestError, match="a moderator's rights"):
            await runtime.schedules.add(YEARLY, "is the disk nearly full?", MO)
        assert await runtime.schedules.list() == []


async def test_a_no_that_rests_on_no_data_is_unknown(ledger, model):
    model.script("No, all is well.")
    async with client() as runtime:
        added = await runtime.schedules.add(YEARLY, "is the disk nearly full?")
    assert added.status == "unknown"
    assert "measured nothing" in added.error


async def test_a_setting_opens_the_disk_tools_to_a_moderator(workspace, monkeypatch):
    monkeypatch.setenv("SYNAPSE_SYSTEM_READ_ROLE", "moderator")
    async with Synapse() as synapse:
        added = await Runtime(synapse).schedules.add(YEARLY, "is any disk over 100%?", MO)
        assert synapse.registry.tools["restart_service"].role == "admin"
    assert added.status == "ok"


async def test_a_report_notifies_each_time_but_not_for_its_first_run(ledger, webhook):
    async with working() as runtime:
        await runtime.schedules.add(YEARLY, "look sky")
        await tick(runtime)
        await tick(runtime)
        assert await headings(runtime) == ["Report", "Report"]


async def test_a_tick_has_the_role_that_its_owner_has_now(ledger, webhook):
    async with working() as runtime:
        mo = await runtime.tokens.holder(await runtime.tokens.create("mo", "admin"))
        await runtime.schedules.add(YEARLY, "machine name", mo)
        await runtime.tokens.revoke("mo")
        await runtime.tokens.create("mo", "moderator")
        await tick(runtime)
        assert "needs the admin role" in (await messages(runtime))[0]


async def test_a_revoked_owner_is_shown_at_once_and_notified_once(ledger, webhook):
    async with client() as runtime:
        mo = await runtime.tokens.holder(await runtime.tokens.create("mo", "moderator"))
        await runtime.schedules.add(YEARLY, "look sky", mo)
        await runtime.tokens.revoke("mo")
        schedule = await only(runtime)
        await tick(runtime)
        await tick(runtime)
        assert await headings(runtime) == ["Failed"]
    assert (schedule.status, schedule.problems[0].code) == ("unknown", "revoked")


async def test_a_webhook_that_refuses_is_shown_until_a_message_arrives(ledger, webhook):
    async with client() as runtime:
        added = await runtime.schedules.add(YEARLY, "look sky")
        webhook.refusals.append(404)
        await runtime.synapse.db.write(lambda connection: runtime.webhooks.add(connection, "hello", None))
        await runtime.webhooks.send_due()
        assert "answered 404" in (await only(runtime)).problems[-1].text
        assert await runtime.schedules.test_webhook(added.id) is None
        assert [problem.code for problem in (await only(runtime)).problems] == ["no_worker"]


async def test_a_stored_default_webhook_gets_messages(either_database, ledger):
    async with client() as runtime:
        with Webhook() as webhook:
            await runtime.webhooks.set_default(f" {webhook.url}/hook ", LOCAL)
            await runtime.synapse.db.write(lambda connection: runtime.webhooks.add(connection, "hello", None))
            await runtime.webhooks.send_due()
        assert webhook.texts == ["hello"]
        assert (await runtime.webhooks.set_default(None, LOCAL)).source is None


@pytest.fixture
async def waiting(ledger, webhook):
    """A worker whose one schedule waits for an approval."""
    async with working() as runtime:
        await runtime.schedules.add(YEARLY, "pay rent")
        await runtime.synapse.db.execute(schedules.update().values(next_at=1))
        await until(lambda: webhook.texts)

        async def is_parked():
            return (await only(runtime)).problems

        await until(is_parked)
        yield runtime


async def test_a_tick_that_waits_for_approval_says_so_and_holds_later_ticks_back(waiting, webhook):
    await waiting.synapse.db.execute(schedules.update().values(next_at=1))
    await waiting.schedules.start_due()
    (approval,) = await waiting.approvals.pending()
    assert f"synapse approvals approve {approval.id}" in webhook.texts[0]
    assert (await only(waiting)).status == "unknown"


async def test_removing_a_schedule_withdraws_its_approval(waiting, ledger):
    (approval,) = await waiting.approvals.pending()
    await waiting.schedules.remove((await only(waiting)).id)
    with pytest.raises(RequestError, match="already cancelled"):
        await waiting.approvals.decide(approval.id, True, LOCAL)
    await settled(waiting)
    assert ledger.lines == []


async def test_a_tick_that_many_workers_see_starts_once(either_database, ledger):
    async with client() as one, client() as other:
        await one.schedules.add("@yearly", "book a", host="elsewhere")
        await one.synapse.db.execute(schedules.update().values(next_at=0))
        await asyncio.gather(*(runtime.schedules.start_due() for runtime in (one, other) * 5))
        assert len(await one.synapse.sessions.list_runs()) == 1


async def test_a_schedule_saved_while_the_clock_was_ahead_is_planned_again(ledger):
    async with client() as runtime:
        added = await runtime.schedules.add("*/5 * * * *", "look a", host="elsewhere")
        await runtime.synapse.db.execute(schedules.update().values(next_at=added.next_at + 86400))
        await runtime.schedules.start_due()
        assert (await only(runtime)).next_at <= time.time() + 300


async def test_a_paused_schedule_does_not_run(ledger):
    async with client() as runtime:
        added = await runtime.schedules.add("@daily", "look a", host="elsewhere")
        await runtime.schedules.pause(added.id, True)
        await tick(runtime)
        assert await runtime.synapse.sessions.list_runs() == []


async def test_schedules_belong_to_their_owners(ledger):
    other = Caller("other", "moderator")
    async with client() as runtime:
        added = await runtime.schedules.add("@daily", "look a", MO)
        assert await runtime.schedules.list(other) == []
        with pytest.raises(NotFound):
            await runtime.schedules.remove(added.id, other)


async def test_only_an_admin_chooses_a_webhook(ledger):
    async with client() as runtime:
        with pytest.raises(Denied):
            await runtime.schedules.add("@daily", "look a", MO, webhook="https://hooks.invalid/")


async def test_changes_to_a_schedule_are_audited_without_its_webhook(ledger, webhook):
    async with client() as runtime:
        added = await runtime.schedules.add("@daily", "look a", MO)
        await runtime.schedules.set_webhook(added.id, f"{webhook.url}/private")
        await runtime.schedules.remove(added.id, MO)
        entries = await runtime.synapse.audit.entries(phase="change")
    assert [(entry.tool, entry.caller) for entry in reversed(entries)] == [
        ("schedule.add", "mo"),
        ("schedule.webhook", "local"),
        ("schedule.remove", "mo"),
    ]
    assert "private" not in str(entries)
