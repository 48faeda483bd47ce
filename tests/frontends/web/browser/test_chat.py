import io
import re
import zipfile

import psutil
import pytest
from playwright.sync_api import expect

from tests.fakes.model import Paused, call, define
from tests.fakes.servers import TOKEN
from tests.frontends.web.browser.visitor import SIZES

HOSTILE = '<script>alert(1)</script><img src=x onerror="alert(2)">'
SHELF = '''
def shelf(item: str) -> str:
    """What is on an item's shelf."""
    return f"Shelf: **{look(item=item)}**"
'''


def test_a_wrong_token_is_refused_and_a_right_one_logs_in_until_logout(visit):
    user = visit(token=None)
    user.inspect("login")
    user.expected.append("401")
    user.page.get_by_label("Token").fill("wrong")
    user.press("Log in")
    user.sees("The token is wrong")
    user.page.get_by_label("Token").fill(TOKEN)
    user.page.keyboard.press("Enter")
    expect(user.prompt).to_be_focused()
    assert user.page.evaluate("document.cookie") == ""
    user.inspect("welcome")
    user.prompt.fill("a private draft")
    user.press("Log out")
    expect(user.page.get_by_label("Token")).to_be_visible()
    assert user.page.evaluate("localStorage.length") == 0


def test_a_login_link_with_a_wrong_token_shows_the_login_screen_and_the_reason(visit):
    user = visit(token=None)
    user.page.goto(f"{user.url}/login?token=wrong")
    user.sees("The token in that link is wrong")
    expect(user.page).to_have_url(f"{user.url}/")


@pytest.mark.parametrize("option", ["plan", "fresh"])
def test_try_again_repeats_the_same_kind_of_request_after_a_reload(user, option):
    user.ask(f"/{option} tidy the cellar", "error")
    user.page.reload()
    with user.page.expect_request("**/api/ask") as sent:
        user.press("Try again")
    assert sent.value.post_data_json["request"] == "tidy the cellar"
    assert sent.value.post_data_json[option] is True
    expect(user.page.locator(".run[data-status=error]")).to_have_count(2)


def test_an_error_names_a_screen_and_not_a_command(user):
    user.expected.append("404")
    user.page.goto(f"{user.url}/#/functions/nothing")
    expect(user.page.locator(".fault")).to_have_text(
        "There is no function named nothing. The Functions screen lists them."
    )


def test_a_repeat_needs_no_model_and_can_be_marked_wrong(user, world):
    world.model.script(define(SHELF, item="beans"))
    first = user.ask("what is on the beans shelf")
    expect(first.locator(".answer strong")).to_have_text("saw beans")
    expect(first).to_contain_text("Learned shelf")
    expect(first.locator(".step .step")).to_contain_text('look(item="beans")')
    expect(user.page.get_by_role("status")).to_contain_text("saw beans")

    calls = len(world.model.requests)
    repeat = user.ask("what is on the rice shelf")
    expect(repeat.locator(".status")).to_contain_text(re.compile(r'reusedshelf\(item="rice"\)[\d.]+ m?s'))
    assert len(world.model.requests) == calls
    user.inspect("repeat")

    user.press("Wrong")
    expect(repeat).to_contain_text("Marked wrong")
    world.model.script("No such shelf.", "Fresh eyes.")
    expect(user.ask("what is on the rice shelf")).to_contain_text("No such shelf.")
    repeat.get_by_role("button", name="Ask the model").click()
    expect(user.turn).to_contain_text("Fresh eyes.")


def test_markdown_is_shown_while_it_streams_and_code_can_be_copied(visit, world):
    world.model.script(
        reply := Paused("**early** words,| and then:\n\n```python\ndef late():\n    return 1\n```")
    )
    user = visit(permissions=["clipboard-read", "clipboard-write"])
    user.type("write some code")
    expect(user.turn.locator(".running strong")).to_have_text("early")
    reply.release()
    expect(user.turn.locator(".answer .code .t-k").first).to_have_text("def")
    expect(user.page.locator("[aria-busy]")).to_have_count(0)
    user.press("Copy")
    expect(user.turn).to_contain_text("Copied")
    assert user.page.evaluate("navigator.clipboard.readText()") == "def late():\n    return 1\n"


def test_an_approval_shows_the_exact_call_and_outlasts_a_reload(user, world):
    world.model.script(call("pay", item="rent\u202e"), "Paid.")
    turn = user.ask("settle the rent", "waiting")
    user.page.reload()
    card = turn.get_by_role("group", name="Approval of pay")
    expect(card.locator("code")).to_have_text('{ "item": "rent\\u{202e}" }')
    expect(card).to_contain_text("pay on bunker")
    expect(user.page.locator(".tabs .count")).to_have_text("1")
    user.page.set_viewport_size(SIZES["phone"])
    expect(user.page.get_by_role("link", name="1 waiting")).to_be_in_viewport(ratio=1)
    user.inspect("approval")
    assert "pay rent\u202e" not in world.ledger.lines
    user.press("Approve")
    expect(turn.locator(".answer")).to_have_text("Paid.")
    expect(card).to_contain_text("approved")
    assert world.ledger.lines.count("pay rent\u202e") == 1


def test_a_run_goes_on_when_its_approval_is_declined_elsewhere(user, world):
    world.model.script(call("pay", item="yacht"), "Left unpaid.")
    turn = user.ask("buy a yacht", "waiting")
    (approval,) = world.server.http.get("/api/approvals").json()
    world.server.http.post(f"/api/approvals/{approval['id']}", json={"approve": False})
    expect(turn.locator(".approval")).to_contain_text("declined")
    expect(turn.locator(".run")).not_to_have_attribute("data-status", "waiting")
    assert "pay yacht" not in world.ledger.lines


def test_a_reload_or_a_lost_connection_mid_run_picks_up_where_it_was(user, world):
    world.ledger.hold("slow")
    world.model.script(call("look", item="quick"), call("look", item="slow"), "Both seen.")
    user.type("look at two things")
    running = user.turn.locator(".step[data-status=running]")
    expect(running).to_contain_text("slow")
    user.prompt.fill("half a thought")

    user.expected.append("ERR_FAILED")
    user.page.route("**/events?*", lambda route: route.abort(), times=1)
    user.page.reload()
    expect(running).to_contain_text("slow")
    expect(user.prompt).to_have_value("half a thought")
    world.ledger.release("slow")
    expect(user.turn.locator(".answer")).to_have_text("Both seen.")
    expect(user.page.locator(".step[data-status=ok]")).to_have_count(2)
    assert world.ledger.lines.count("look slow") == 1


def test_escape_cancels_and_a_request_made_meanwhile_is_kept(user, world):
    world.ledger.hold("forever")
    world.model.script(call("look", item="forever"))
    user.type("wait forever")
    expect(user.turn.locator(".step")).to_contain_text("forever")
    user.type("and another thing")
    expect(user.page.locator(".toast")).to_contain_text("A run is under way")
    expect(user.prompt).to_have_value("and another thing")
    user.prompt.press("Escape")
    expect(user.turn.locator(".run")).to_have_attribute("data-status", "incomplete")


def test_commands_complete_and_history_and_sessions_come_back(user, world):
    keyboard = user.page.keyboard
    keyboard.type("/cl")
    expect(user.page.get_by_role("option")).to_have_count(1)
    keyboard.press("Tab")
    expect(user.prompt).to_have_value("/clone ")
    user.type("/nonsense")
    expect(user.page.locator(".toast")).to_contain_text("There is no command /nonsense")
    user.type("/he")
    user.sees("Complete a command")
    keyboard.type("/")
    user.inspect("commands")

    world.model.script("It is a path.")
    user.ask("/srv is a strange place")
    user.type("/new")
    expect(user.page.locator(".welcome")).to_be_visible()
    for line in ("/new", "/srv is a strange place"):
        user.prompt.press("ArrowUp")
        expect(user.prompt).to_have_value(line)
    user.follow("/srv is a strange place")
    user.sees("It is a path.")


def test_on_a_phone_sessions_are_behind_a_button(visit, world):
    world.server.ask("uptime")
    page = visit(viewport=SIZES["phone"], is_mobile=True, has_touch=True).page
    earlier = page.locator(".sessions").get_by_role("link", name="uptime")
    expect(earlier).to_be_hidden()
    page.get_by_role("button", name="Sessions").tap()
    earlier.tap()
    expect(page.locator(".status")).to_contain_text("reused")
    expect(earlier).to_be_hidden()


def test_older_sessions_are_reached_by_paging(user, world):
    for number in range(51):
        world.server.ask("uptime", session=f"paged-{number}")
    user.page.reload()
    oldest = user.page.locator(".sessions a[href$='paged-0']")
    expect(user.page.locator(".sessions li")).to_have_count(50)
    expect(oldest).to_have_count(0)
    user.press("Older")
    expect(oldest).to_be_visible()


def test_an_old_turn_fetches_its_steps_and_can_be_undone(user, world):
    world.model.script(call("write_file", path="old.txt", content="new"), "Written.")
    for request in ("write the old file", *["uptime"] * 6):
        world.server.ask(request, session="long")
    user.page.goto(f"{user.url}/#/chat/long")
    user.press("Steps")
    user.press("Undo")
    user.sees("Undo removed old.txt")
    assert not (world.work / "old.txt").exists()


def test_a_command_shows_its_output_as_it_runs_and_its_changes_when_cancelled(user, world):
    script = "import time; open('half.txt', 'w').close(); print('half', 'way', flush=True); time.sleep(100)"
    world.model.script(call("bash", command=f'python3 -c "{script}"'))
    user.type("run the slow script")
    expect(user.turn.locator(".printed")).to_have_text("half way")
    user.press("Cancel")
    expect(user.turn.locator(".changes")).to_contain_text("half.txt")


def test_a_screen_that_was_opened_during_an_outage_appears_after_it(visit):
    user = visit(keyboard=True)
    for screen, text in (("Functions", "Ready-made"), ("Chat", "link to bunker is up")):
        with user.dropped():
            user.follow(screen)
            user.sees("The server cannot be reached")
        user.page.evaluate('document.dispatchEvent(new Event("visibilitychange"))')
        user.sees(text)


def test_plans_diffs_and_metric_series_are_drawn(user, world):
    (world.work / "pump.conf").write_text("[pump]\nrate = 1\n")
    plan = '''
def survey() -> str:
    """Surveys the stores."""
    # 1. Look at the water
    water = look(item="water")
    # 2. Report
    return water
'''
    world.model.script(define(plan))
    expect(user.ask("/plan survey the stores").locator(".plan [data-status=done]")).to_have_count(2)
    user.inspect("plan")

    query = "50 + 20 * sin(vector(time() / 400))"
    edit = call("edit_file", path="pump.conf", old_string="rate = 1", new_string="rate = 2")
    world.model.script(call("prometheus_query_range", query=query, since="1h"), edit, "Doubled.")
    turn = user.ask("double the pump's rate if pressure swings")
    expect(turn.locator(".code .t-gi").last).to_have_text("+rate = 2")
    assert turn.locator(".chart .line").get_attribute("d").count("L") > 10
    plot = turn.get_by_role("slider", name=query)
    plot.press("Home")
    expect(plot).to_have_attribute("aria-valuenow", "0")
    assert 30 <= float(turn.locator(".legend b").inner_text()) <= 70
    user.inspect("chart")


def test_dropped_files_and_cloned_pages_give_cited_answers(user, world):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("filters.md", "# Filters\nRinse the charcoal filter weekly.")
    user.open("Runs")
    user.drop({"manuals.zip": packed.getvalue(), "notes.txt": b"The hatch sticks."})
    expect(user.page.locator(".uplink")).to_contain_text("upload:manuals.zip: 1 document added")
    user.type(f"/clone {world.site.url}/tides.md")
    expect(user.page.locator(".uplink").last).to_contain_text("tides.md: 1 document added")

    world.model.script(call("search_manuals", query="charcoal filter"), "Weekly.")
    sources = user.ask("how often is the filter rinsed?").locator(".sources")
    sources.get_by_text("filters.md").click()
    expect(sources).to_contain_text("Rinse the charcoal filter weekly.")
    user.inspect("uplink")


def test_markup_in_requests_answers_logs_and_file_names_stays_text(user, world):
    image = f"{world.site.url}/pixel.png"
    world.ledger.put("log", HOSTILE)
    world.model.script(call("look", item="log"), f"{HOSTILE}\n\n![chart]({image}) [x](javascript:alert(3))")
    turn = user.ask(HOSTILE)
    turn.locator("summary").click()
    for part in (".request", ".answer", ".step"):
        expect(turn.locator(part)).to_contain_text(HOSTILE)
    expect(turn.locator(".answer a")).to_have_attribute("href", image)
    name = "<img src=x onerror=alert(4)>.txt"
    user.drop({name: HOSTILE.encode()})
    expect(user.page.locator(".uplink b")).to_contain_text(name)
    planted = user.page.locator("main :is(script, img:not(.wordmark))")
    for screen, text in (("Chat", HOSTILE), ("Runs", HOSTILE), ("Knowledge", name)):
        user.open(screen)
        user.sees(text)
        expect(planted).to_have_count(0)
    assert "pixel" not in str(world.site.requests)

    user.expected += ["TrustedHTML", "Content Security Policy"]
    insert = "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }"
    assert user.page.evaluate(insert) == "TypeError"


def test_the_idle_voice_quotes_real_readings_and_keeps_out_of_the_way(visit, world):
    user = visit(clock=True)
    page, voice = user.page, user.page.locator(".voice")
    expect(page.locator(".gauges")).to_contain_text("DSK")
    assert abs(int(page.locator(".gauge b").last.inner_text()[:-1]) - psutil.disk_usage("/").percent) < 3
    calls, speakers = len(world.model.requests), set()
    for _ in range(3):
        page.clock.fast_forward(61_000)
        expect(voice.locator("span")).to_contain_text(re.compile(r"\d"))
        speakers.add(voice.locator("b").text_content())
    assert speakers == {"Wrist unit", "Lab AI", "Survival tip"}
    assert len(world.model.requests) == calls
    expect(page.locator(".turn")).to_have_count(0)
    user.inspect("idle")

    user.prompt.press("a")
    page.clock.fast_forward(61_000)
    expect(voice).to_be_empty()
    user.type("/mute")
    page.reload()
    expect(page.locator(".gauges")).to_contain_text("DSK")
    page.clock.fast_forward(61_000)
    expect(voice).to_be_empty()


def test_effects_follow_the_system_until_they_are_switched(visit):
    user = visit(reduced_motion="no-preference")
    glass = user.page.locator("#glass")
    expect(glass).to_have_css("animation-name", "flicker")
    user.page.emulate_media(reduced_motion="reduce")
    expect(glass).to_be_hidden()
    user.press("Effects")
    user.page.reload()
    expect(glass).to_be_visible()
    expect(glass).to_have_css("animation-name", "none")


def test_sending_again_after_a_dropped_connection_asks_once(user, world):
    def drop_the_reply(route):
        route.fetch()
        route.abort()

    world.model.script("Only once.")
    calls = len(world.model.requests)
    user.expected.append("ERR_FAILED")
    user.page.route("**/api/ask", drop_the_reply, times=1)
    user.prompt.fill("say it")
    user.prompt.press("Enter")
    expect(user.page.locator(".toast")).to_contain_text("The server cannot be reached")
    expect(user.prompt).to_have_value("say it")
    with user.page.expect_response("**/api/ask"):
        user.prompt.press("Enter")
    expect(user.page.locator(".turn .answer")).to_have_text(["Only once."])
    assert len(world.model.requests) == calls + 1
