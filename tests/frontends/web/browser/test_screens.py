import json
import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.fakes.model import call, define

CRATES = '''
def crates(item: str) -> str:
    """How many crates of an item are left."""
    return f"Crates: {look(item=item)}"
'''


@pytest.fixture(scope="module")
def guest(world):
    """A requester's token."""
    command = [sys.executable, "-m", "synapse", "token", "create", "guest", "--role", "requester", "--json"]
    return json.loads(subprocess.check_output(command, env=os.environ | world.env))["token"]


def test_a_function_is_ranked_read_promoted_edited_and_forgotten(user, world, guest):
    world.model.script(define(CRATES, item="soup"))
    for item in ("soup", "tea", "salt"):
        asked = {"request": f"how many crates of {item} are left"}
        world.server.http.post("/api/ask", json=asked, headers={"Authorization": f"Bearer {guest}"})
    page = user.page
    user.open("Functions")
    expect(page.get_by_role("slider", name="Answers a day")).to_have_attribute("aria-valuenow", "29")
    expect(page.locator(".legend").first).to_contain_text("reused2")
    page.get_by_label("Which functions fit").fill("how full is the disk")
    user.press("Rank")
    page.get_by_text("Why it scored").first.click()
    expect(page.locator(".reasons")).to_contain_text("bm25")
    user.inspect("functions")

    user.follow("crates")
    user.sees("how many crates of soup are left")
    user.inspect("function")
    user.press("Promote")
    expect(page.locator(".toast")).to_contain_text("admin role")
    expect(page.get_by_role("button", name="Promote")).to_have_count(0)

    user.press("Edit")
    editor = page.get_by_label("Source")
    source = editor.input_value()
    user.expected.append("400")
    editor.fill("def crates(:")
    user.press("Save")
    expect(page.locator(".form .fault")).not_to_be_empty()
    expect(editor).to_have_value("def crates(:")
    editor.fill(source.replace("Crates:", "Boxes:"))
    user.press("Save")
    expect(page.locator(".code").first).to_contain_text("Boxes:")
    assert world.server.ask("how many crates of soup are left")["answer"] == "Boxes: saw soup"

    user.press("Forget")
    user.sees("Ready-made")
    assert world.server.http.get("/api/functions/crates").status_code == 404


def test_a_waiting_run_is_approved_traced_and_audited(user, world):
    user.open("Approvals")
    user.sees("Nothing waits")
    world.model.script([call("look", item="bill"), call("pay", item="bill")], "The bill is paid.")
    world.server.ask("settle the bill")
    user.sees("pay on bunker")
    user.inspect("approvals")
    user.press("Approve")
    user.sees("approved")

    user.open("Runs")
    user.inspect("runs")
    user.follow("settle the bill")
    user.sees("The bill is paid.")
    user.page.get_by_text('look(item="bill")').click()
    user.sees("saw bill")
    user.inspect("run")

    user.follow("Audit entries")
    user.sees("decision")
    user.inspect("audit")
    user.page.get_by_label("Tool").fill("look")
    user.page.keyboard.press("Enter")
    expect(user.page.locator("tbody tr")).to_have_count(1)


def test_a_requester_is_offered_only_what_the_role_allows(visit, world, guest):
    user = visit(token=guest)
    expect(user.page.locator(".tabs a")).to_have_text(
        ["Chat", "Board", "Functions", "Runs", "Approvals", "Schedules", "Synths"]
    )
    world.model.script(call("pay", item="toll"))
    turn = user.ask("settle the toll", "waiting")
    expect(turn).to_contain_text("Waiting for the moderator role.")
    expect(turn.get_by_role("button", name="Approve")).to_have_count(0)
    user.press("Cancel")
    expect(turn.locator(".approval")).to_contain_text("cancelled")
    for screen in ("Functions", "Runs", "Approvals", "Schedules", "Synths"):
        user.open(screen)


def test_an_investigation_shows_its_finding_evidence_and_trace(user, world):
    world.model.script(call("prometheus_query", query="vector(1)"), "The pump's **filter** is blocked.")
    labels = {"alertname": "LowPressure", "severity": "critical", "instance": "bunker:9100"}
    alert = {"labels": labels, "annotations": {"summary": "Water pressure is under 1 bar."}}
    world.server.http.post("/api/alerts", json={"alerts": [alert]})
    user.open("Alerts")
    user.sees("is blocked")
    user.inspect("alerts")
    user.follow("LowPressure on bunker:9100")
    expect(user.page.locator("section", has_text="Evidence")).to_contain_text("vector(1)")
    expect(user.page.locator(".run")).to_have_attribute("data-status", "done")
    user.inspect("alert")


def test_knowledge_is_added_searched_and_removed(user):
    user.open("Knowledge")
    with user.page.expect_file_chooser() as chooser:
        user.press("Choose files")
    text = b"# Generator\nPrime the fuel line, then pull the cord twice."
    chooser.value.set_files({"name": "generator.md", "mimeType": "text/markdown", "buffer": text})
    expect(user.page.locator("tbody")).to_contain_text("upload:generator.md")
    user.page.get_by_label("Search the passages").fill("fuel")
    user.press("Search")
    user.sees("pull the cord twice")
    user.inspect("knowledge")
    user.press("Remove")
    user.sees("Nothing has been ingested")


def checked_claim(user):
    """Start an instance of claim.yml, and take its error branch."""
    user.open("Synths")
    user.follow("claim")
    user.press("Start")
    user.press("split")
    expect(user.page.get_by_role("button", name="pay", exact=True)).to_be_visible()


def test_a_synths_error_branch_shows_what_failed_and_what_followed(user):
    checked_claim(user)
    user.sees("share failed, so alone follows")
    steps = user.page.locator(".step")
    expect(steps.locator("summary")).to_have_text(["shareerror", "payer", "method"])
    user.unfold("payer")
    expect(steps.nth(1)).to_contain_text("Ann")


def test_a_synths_arguments_are_edited_at_its_approval(user):
    checked_claim(user)
    user.press("pay")
    user.unfold("Edit the arguments")
    user.page.get_by_label("amount").fill("forty")
    user.press("Approve with edits")
    user.sees("amount is not valid JSON")
    user.page.get_by_label("amount").fill("40")
    user.press("Approve with edits")
    user.sees("State: paid")
    user.unfold("Set amount, receipt")
    user.sees("Ann paid 40")


def test_a_synths_history_shows_memory_and_forks_from_any_version(user):
    checked_claim(user)
    page = user.page
    rows = page.locator("section", has_text="History").locator("tbody tr")
    expect(rows).to_have_count(2)
    user.unfold("Set error, payer, method")
    expect(rows.first).to_contain_text("cash")
    user.inspect("history")
    parent = page.url
    user.press("Fork from 0")
    user.sees(f"A fork of {parent.rpartition('/')[2]} at version 0.")
    user.sees("State: new")
    expect(rows).to_have_count(1)
    page.goto(parent)
    user.sees("State: checked")


def test_a_synth_is_driven_by_forms_made_from_its_inputs(user, world):
    page, lit = user.page, user.page.locator(".state.current")
    user.open("Synths")
    user.inspect("synths")
    user.follow("incident")
    user.sees("None has been started")
    user.inspect("synth")
    user.open("Synths")
    user.follow("quiz")
    user.sees("None has been started")
    user.press("Start")
    expect(lit).to_have_text("start")

    questions = [
        {"question": f"Which port does {name} use?", "answer": "53"} for name in ("SSH", "DNS", "NTP")
    ]
    world.model.script(json.dumps(questions), json.dumps({"verdict": "right", "comment": "**Well** done."}))
    page.get_by_label("On what?").fill("ports")
    user.press("set_questions")
    page.get_by_label("Which port does DNS use?").check()
    expect(lit).to_have_text("choosing")
    assert "on ports" in world.model.last_message
    user.inspect("instance")
    user.press("choose")
    expect(page.locator(".prose")).to_have_text("Which port does DNS use?")

    page.reload()
    page.get_by_label("Your answer").fill("53")
    user.press("answer")
    expect(page.locator(".prose strong")).to_have_text("Well")
    expect(lit).to_have_text("passed")
