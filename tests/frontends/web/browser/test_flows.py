"""Each flow by keyboard alone, 390 px wide, in both browsers, across a reload and a dropped connection."""

import pytest
from playwright.sync_api import expect

from tests.fakes.model import Paused, call, define
from tests.fakes.servers import Server
from tests.frontends.web.browser.relay import Relay
from tests.frontends.web.browser.visitor import ENGINES

WHICH = call("ask_user", question="Which pump?", options=["the north one", "the south one"])


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def user(visit, engine):
    return visit(engine=engine, keyboard=True)


def edit_of(world, name):
    (world.work / name).write_text("rate = 1\n")
    return call("edit_file", path=name, old_string="rate = 1", new_string="rate = 2")


def function_named(name):
    """Each name gets its own code, since equal code is stored as one function."""
    return f'''
def {name}(item: str) -> str:
    """Describe an item."""
    if item == "{name}":
        raise NotSure("That is no item.")
    return f"It {{look(item=item)}}"
'''


def test_escape_cancels_after_a_card_has_taken_the_focus(user, world, engine):
    world.ledger.hold(f"{engine} pump")
    world.model.script(WHICH, call("look", item=f"{engine} pump"))
    turn = user.ask("look at one of the pumps", "waiting")
    user.press("the south one")
    expect(turn.locator(".step").last).to_contain_text(f"{engine} pump")
    user.page.keyboard.press("Escape")
    expect(turn.locator(".run")).to_have_attribute("data-status", "incomplete")
    expect(turn.locator(".status")).not_to_contain_text("0.0 ms")


def test_a_question_is_answered_with_an_option_or_in_words(user, world):
    world.model.script(WHICH, call("ask_user", question="How fast?"), "Set.")
    turn = user.ask("set up the pump", "waiting")
    user.reload_after_a_drop()
    user.inspect("question")
    user.press("the south one")
    expect(turn.get_by_label("Your answer")).to_be_visible()
    assert world.model.last_message == "the south one"

    user.type("half speed")
    expect(turn.get_by_label("Your answer")).to_be_focused()
    user.page.keyboard.press("Enter")
    expect(turn.locator(".answer")).to_have_text("Set.")
    assert world.model.last_message == "half speed"


def test_an_edit_is_previewed_approved_undone_and_redone(user, world, engine):
    file = world.work / f"{engine}.conf"
    world.model.script(edit_of(world, file.name), "Doubled.")
    user.press("Ask before edits")
    expect(user.page.get_by_role("button", name="Ask before edits")).to_have_attribute("aria-pressed", "true")
    turn = user.ask("double the rate", "waiting")
    user.reload_after_a_drop()
    expect(turn.locator(".approval .t-gi")).to_have_text("+rate = 2")
    user.inspect("preview")
    user.expected.append("409")
    user.type("yes")
    expect(turn.locator(".approval .footer")).to_be_focused()
    expect(user.page.locator(".turn")).to_have_count(1)
    assert file.read_text() == "rate = 1\n"

    user.press("Approve")
    expect(turn.locator(".changes")).to_contain_text(file.name)
    user.press("Undo")
    expect(turn.get_by_role("button", name="Redo")).to_be_focused()
    assert file.read_text() == "rate = 1\n"
    expect(turn.locator(".code .t-gi")).to_have_count(1)
    user.inspect("changes")
    user.page.reload()
    user.press("Redo")
    expect(turn.locator(".changes")).to_contain_text("Redo restored")
    assert file.read_text() == "rate = 2\n"


def test_a_streaming_reply_stays_whole_and_is_kept_when_cancelled(user, world):
    world.model.script(reply := Paused("Once upon a time| there was more."))
    user.type("tell a story")
    expect(user.turn.locator(".prose")).to_have_text(["Once upon a time"])
    user.reload_after_a_drop()
    expect(user.turn.locator(".prose")).to_have_text(["Once upon a time"])
    user.press("Cancel")
    expect(user.turn.get_by_role("button", name="Try again")).to_be_focused()
    reply.release()
    user.page.reload()
    expect(user.turn.locator(".prose")).to_have_text(["Once upon a time"])


def test_a_reused_answer_is_changed_offered_while_typing_and_marked_wrong(user, world, engine):
    name, keyboard = f"{engine}_report", user.page.keyboard
    world.model.script(define(function_named(name), item="beans"))
    user.ask(f"give the {engine} report on beans")
    calls = len(world.model.requests)
    user.press("Change")
    expect(user.page.get_by_label("item", exact=True)).to_be_focused()
    user.inspect("change")
    user.page.get_by_label("item", exact=True).fill("rice")
    keyboard.press("Enter")
    expect(user.turn.locator(".answer")).to_have_text("It saw rice")

    user.prompt.fill(f"{engine} rep")
    expect(user.page.get_by_role("option").first).to_contain_text(name)
    user.inspect("suggestions")
    keyboard.press("ArrowDown")
    keyboard.press("Enter")
    expect(user.page.get_by_label("item", exact=True)).to_be_focused()
    keyboard.type("tea\n")
    expect(user.turn.locator(".answer")).to_have_text("It saw tea")
    assert len(world.model.requests) == calls

    user.press("Wrong")
    expect(user.turn.get_by_role("button", name="Undo")).to_be_focused()
    user.reload_after_a_drop()
    expect(user.turn).to_contain_text("Marked wrong")


def test_a_session_is_renamed_found_and_deleted_in_step_with_another_tab(user, world, engine):
    other, title = user.new_tab(), f"Notes from {engine}"
    user.page.bring_to_front()
    world.model.script("Hello there.")
    user.ask("say hello")
    expect(other.locator(".answer")).to_have_text("Hello there.")
    user.press("Rename")
    user.page.keyboard.type(f"{title}\n")
    expect(other.locator(".session-bar")).to_contain_text(title)

    user.reload_after_a_drop()
    user.press("Sessions")
    user.page.get_by_label("Search sessions").fill(f"{engine} notes")
    expect(user.page.locator(".sessions li span")).to_have_text([title])
    user.inspect("sessions")
    user.press("Delete")
    expect(other.locator(".welcome")).to_be_visible()
    assert world.server.http.get("/api/sessions", params={"q": title}).json() == []


def test_a_function_is_edited_with_a_warning_restored_and_its_caller_updated(user, world, engine):
    name, page, http = f"{engine}_base", user.page, world.server.http
    caller = f'def {engine}_top() -> str:\n    """Look at water."""\n    return {name}(item="water")\n'
    world.model.script(define(function_named(name), item="oil"), define(caller))
    world.server.ask(f"{engine} base for oil", fresh=True)
    world.server.ask(f"{engine} top of everything", fresh=True)
    page.goto(f"{user.url}/#/functions/{name}")
    user.press("Edit")
    editor = page.get_by_label("Source")
    editor.fill(edited := editor.input_value().replace("It {", "We {"))
    user.answers.append(False)
    user.follow("Runs")
    expect(page).to_have_url(f"{user.url}/#/functions/{name}")
    with user.dropped():
        user.press("Save")
        user.sees("The server cannot be reached")
    expect(editor).to_have_value(edited)
    assert user.dialogs == ["Discard your unsaved changes?"]

    user.press("Save")
    user.sees("still calls version 1")
    page.reload()
    user.unfold("Version 1")
    expect(page.locator(".t-gd")).to_contain_text("We {")
    user.inspect("versions")
    user.press("Update 1 caller")
    expect(page.locator(".toast")).to_contain_text(f"Updated {engine}_top")
    assert http.post("/api/ask", json={"function": f"{engine}_top"}).json()["answer"] == "We saw water"
    user.unfold("Version 1")
    user.press("Restore version 1")
    expect(page.locator(".code").first).to_contain_text("It {")

    user.press("Forget")
    user.unfold(f"{name}, from")
    user.unfold("Version 1")
    user.press("Restore version 1")
    expect(page.get_by_role("link", name=name)).to_be_visible()


def test_with_no_model_the_page_says_what_works_and_how_to_connect_one(visit, world, tmp_path):
    unset = dict.fromkeys(world.model.env, "")
    env = world.env | unset | {"SYNAPSE_HOME": str(tmp_path / "home"), "HF_HUB_CACHE": str(tmp_path)}
    with Server(env=env, cwd=tmp_path) as server, Relay(server.port) as relay:
        for engine in ENGINES:
            user = visit(engine=engine, keyboard=True, relay=relay)
            expect(user.page.get_by_role("heading", name="No model is connected")).to_be_in_viewport()
            expect(user.page.locator(".setup")).to_contain_text("synapse init")
            user.inspect("setup")
            user.press("how full is the disk?")
            expect(user.turn).to_contain_text("no model call")
            expect(user.ask("write a haiku", "error").locator(".fault")).to_contain_text("Type /setup")
            user.reload_after_a_drop()
            user.type("/setup")
            user.sees("No model is connected")
            user.page.close()


def test_every_open_flow_goes_on_after_a_restart(visit, world):
    """One restart serves both browsers. Each has changed files, two cards, a reply and an edit under way."""
    users, replies, editors = [visit(engine=engine, keyboard=True) for engine in ENGINES], [], []
    for engine, user in zip(ENGINES, users, strict=True):
        world.model.script(define(function_named(f"{engine}_note"), item="oil"))
        user.ask(f"/fresh take a {engine} note of oil")
        editors.append(editor := user.new_tab())
        editor.goto(f"{user.url}/#/functions/{engine}_note")
        editor.get_by_role("button", name="Edit", exact=True).press("Enter")
        source = editor.get_by_label("Source")
        source.fill(source.input_value().replace("It {", "We {"))
        user.page.bring_to_front()

        replies.append(Paused("The first try| is lost."))
        edit = edit_of(world, f"{engine}.ini")
        world.model.script(edit, "Doubled.", call("pay", item=engine), WHICH, replies[-1])
        user.ask("double the rate")
        user.ask("settle the bill", "waiting")
        user.ask("set up the pump", "waiting")
        user.type("/fresh tell a story")
        expect(user.turn.locator(".prose")).to_have_text(["The first try"])
        user.expect_outage()
    world.server.kill()
    for user in users:
        expect(user.turn).to_contain_text("Reconnecting")
    replies += [Paused("A second try| is whole.") for _ in users]
    world.model.script(*replies[-2:])
    world.server.start()
    for user in users:
        expect(user.turn.locator(".prose")).to_have_text(["A second try"])
    for reply in replies:
        reply.release()
    for engine, user, editor in zip(ENGINES, users, editors, strict=True):
        expect(user.turn.locator(".prose")).to_have_text(["A second try is whole."])
        for control, answer in (("Approve", "Paid."), ("the north one", "Set.")):
            world.model.script(answer)
            user.press(control)
            user.sees(answer)
        user.press("Undo")
        user.sees("Undo restored")
        assert (world.work / f"{engine}.ini").read_text() == "rate = 1\n"

        editor.bring_to_front()
        editor.get_by_role("button", name="Save").press("Enter")
        expect(editor.locator(".toast")).to_contain_text("Saved as version 2")
        user.page.bring_to_front()
        user.press("Change")
        user.press("Run")
        expect(user.turn.locator(".answer")).to_have_text("We saw oil")
        expect(user.page.locator(".session-bar")).to_contain_text(f"take a {engine} note")
