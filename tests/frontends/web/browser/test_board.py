"""The board, schedules and the lists of records: by keyboard alone, 390 px wide, in both browsers."""

import re

import pytest
from playwright.sync_api import expect

from tests.fakes.model import define
from tests.fakes.webhook import Webhook
from tests.frontends.web.browser.visitor import ENGINES

LEVEL = '''
def level(tank: str) -> str:
    """How full a tank is."""
    return f"The tank is **{int(look(item=tank))}%** full."
'''


def teach(world):
    world.ledger.put("oil", "1")
    world.model.script(define(LEVEL, tank="oil"))
    assert world.server.ask("show the level of oil")["function"] == "level"


@pytest.fixture(scope="module")
def http(world):
    """A client of the server, which has learned `level`."""
    teach(world)
    return world.server.http


@pytest.fixture
def relearn(world, http):
    """For a test that makes `level` fail: a version that has failed is replayed only by chance, so it is replaced."""
    yield
    http.delete("/api/functions/level").raise_for_status()
    teach(world)
    assert [each["failures"] for each in http.get("/api/functions/level").json()["versions"]] == [0]


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def user(visit, engine, world, http):
    """A visitor to a server with no pins, schedules or webhook, whose water tank is 40% full."""
    for kind in ("pins", "schedules"):
        for each in http.get(f"/api/{kind}").json():
            http.delete(f"/api/{kind}/{each['id']}")
    http.put("/api/webhook", json={"url": None})
    world.ledger.put("water", "40")
    return visit(engine=engine, keyboard=True)


def go(user, screen):
    user.follow(screen)
    expect(user.page).to_have_title(f"{screen} · Synapse")


def poll(user):
    """Have the page ask the server now, as it does when its tab comes to the front."""
    user.page.evaluate('document.dispatchEvent(new Event("visibilitychange"))')


def test_an_answer_is_pinned_charted_and_made_a_check(user, world):
    page, calls = user.page, len(world.model.requests)
    user.ask("show the level of water")
    user.press("Pin")
    user.follow("On the board")
    expect(page.locator(".pin-value")).to_have_text("40%")
    world.ledger.put("water", "95")
    user.press("Refresh")
    expect(page.locator(".pin-figure")).to_contain_text("95%▲ 55 pt")
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuetext", re.compile("95%"))

    user.press("Alert me")
    expect(page.get_by_role("link", name="Alerts when it is above 90%")).to_be_focused()
    page.reload()
    expect(page.locator(".pin-check")).to_contain_text(re.compile("alerting.*Nobody is told"))
    user.inspect("board")
    assert len(world.model.requests) == calls


def test_a_pin_that_fails_or_is_cut_off_does_not_look_live(user, world, relearn):
    page, lamp = user.page, user.page.locator(".pin-lamp")
    go(user, "Board")
    page.get_by_label("Pin a request").fill("show the level of water")
    user.press("Pin")
    expect(lamp).to_have_text("live")
    user.unfold("Options")
    page.get_by_label("Title").fill("<b>Water</b>")
    with user.dropped():
        poll(user)
        expect(lamp).to_have_text("stale")
    poll(user)
    expect(lamp).to_have_text("live")
    user.press("Save")
    expect(page.locator(".pin h2")).to_have_text("<b>Water</b>")

    world.ledger.put("water", "dry")
    user.press("Refresh")
    expect(lamp).to_have_text("failed")
    expect(page.locator(".pin > .fault")).to_contain_text("dry")
    expect(page.locator(".pin-age")).to_contain_text("Last answer")
    user.unfold("Options")
    user.inspect("board-failure")
    user.press("Unpin")
    user.sees("Nothing is pinned")


def test_a_call_that_failed_can_be_changed(user, world, relearn):
    world.ledger.put("sand", "dry")
    user.ask("show the level of water")
    for tank, status in (("sand", "error"), ("oil", "done")):
        user.press("Change")
        user.page.get_by_label("tank", exact=True).fill(tank)
        user.press("Run")
        expect(user.turn.locator(".request")).to_contain_text(tank)
        expect(user.turn.locator(".run")).to_have_attribute("data-status", status)
        expect(user.turn.get_by_role("button", name="Change")).to_be_visible()


def test_a_schedule_shows_its_change_and_whether_anyone_is_told(user, world, http):
    page = user.page
    go(user, "Schedules")
    user.expected.append("400")
    page.get_by_label("Request").fill("tell me when the level of water changes")
    page.get_by_label("Cron").fill("* * * * * *")
    user.press("Add schedule")
    user.sees("at most once a minute")
    page.get_by_label("Cron").fill("0 3 29 2 *")
    user.press("Add schedule")
    user.sees("The tank is 40% full.")
    user.sees("There is no webhook, so nobody is told.")

    with Webhook() as webhook:
        page.get_by_label("Address", exact=True).fill(webhook.url)
        user.press("Set webhook")
        webhook.refusals.append(404)
        user.press("Send a test")
        expect(page.locator(".schedule")).to_contain_text("the webhook answered 404")
        user.reload_after_a_drop()
        expect(page.locator(".schedule")).to_contain_text("the webhook answered 404")
        user.inspect("schedules")
        user.press("Send a test")
        expect(page.locator(".schedule")).not_to_contain_text("404")
        assert webhook.texts == [
            "Test: messages about “tell me when the level of water changes” arrive here."
        ]

    user.press("Pause")
    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    user.press("Remove")
    user.sees("Nothing is scheduled")


def test_filters_live_in_the_address_and_outlast_back_and_a_reload(user, world, engine):
    page, rows = user.page, user.page.locator("tbody tr")
    world.ledger.put(engine, "7")
    world.server.ask(f"show the level of {engine}")
    go(user, "Runs")
    page.get_by_label("Search").fill(f"level {engine}")
    page.get_by_label("Status").select_option("done")
    expect(page).to_have_url(f"{user.url}/#/runs?q=level+{engine}&status=done")
    expect(rows).to_have_count(1)
    user.follow(f"show the level of {engine}")
    user.sees("7% full")
    page.go_back()
    expect(page.get_by_label("Status")).to_have_value("done")
    user.reload_after_a_drop()
    expect(page.get_by_label("Search")).to_have_value(f"level {engine}")
    expect(rows).to_have_count(1)
    user.inspect("runs-filtered")

    page.goto(f"{user.url}/#/audit?tool=loo&q={engine}")
    expect(rows).to_have_text([re.compile(f'look\\(item="{engine}"\\)')])


def test_an_alert_that_resolves_changes_under_the_focus(user, world, http, engine):
    page = user.page
    alert = {"labels": {"alertname": f"Leak_{engine}"}, "startsAt": "2026-01-01T00:00:00Z"}
    world.model.script("A seal is worn.")
    http.post("/api/alerts", json={"alerts": [alert]})
    go(user, "Alerts")
    page.get_by_label("Search").fill(f"{engine} seal")
    expect(page).to_have_url(re.compile("seal$"))
    expect(page.locator("tbody tr")).to_have_text(
        [re.compile(f"Leak_{engine}.*A seal is worn.*done.*firing")]
    )
    (row := page.get_by_role("link", name="Leak")).focus()
    http.post("/api/alerts", json={"alerts": [{**alert, "status": "resolved"}]})
    poll(user)
    expect(page.locator("tbody")).to_contain_text("resolved")
    expect(row).to_be_focused()
    user.inspect("alerts-filtered")


def test_the_board_and_the_schedules_go_on_after_a_restart(visit, world, http):
    """One restart serves both browsers."""
    world.ledger.put("fuel", "20")
    pin = http.post("/api/pins", json={"request": "show the level of fuel", "every": 3600}).json()
    http.post(f"/api/pins/{pin['id']}/check", json={"below": 25}).raise_for_status()
    users = [visit(engine=engine, keyboard=True) for engine in ENGINES]
    cards = [user.page.locator(".pin", has_text="fuel") for user in users]
    for user, card in zip(users, cards, strict=True):
        go(user, "Board")
        expect(card).to_have_attribute("data-state", "live")
        user.expect_outage()
    world.server.kill()
    for user, card in zip(users, cards, strict=True):
        poll(user)
        expect(card).to_have_attribute("data-state", "stale")
    world.ledger.put("fuel", "15")
    world.server.start()
    world.server.http.patch(f"/api/pins/{pin['id']}", json={"every": 10})
    for user, card in zip(users, cards, strict=True):
        expect(card.locator(".pin-figure")).to_contain_text("15%▼ 5 pt")
        user.follow("Alerts when it is below 25%")
        user.sees("The condition holds.")
