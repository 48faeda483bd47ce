"""Someone at the web terminal."""

import os
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.fakes.servers import TOKEN

PATIENCE_MS = int(os.environ.get("SYNAPSE_TEST_PATIENCE", 120)) * 1000
SIZES = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 780}}

_DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    for (const type of ["dragover", "drop"]) {
        document.body.dispatchEvent(new DragEvent(type, {dataTransfer, bubbles: true, cancelable: true}));
    }
}"""
_TOO_WIDE = """() => [...document.querySelectorAll("#tube, main, .log")]
    .filter(each => each.scrollWidth > each.clientWidth).map(each => each.className || each.tagName)"""


class Visitor:
    """Effects are off unless `reduced_motion` says otherwise: axe cannot judge contrast through scanlines."""

    def __init__(self, browser, url, token=TOKEN, clock=False, **options):
        self.url = url
        self.faults = []
        #: Parts of the console errors that the test brings about, such as a refusal's status.
        self.expected = []
        options = {"viewport": SIZES["desktop"], "reduced_motion": "reduce", **options}
        self.page = page = browser.new_context(**options).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", self._logged)
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("request", lambda request: request.url.startswith(url) or self.faults.append(request.url))
        page.on("dialog", self._asked)
        self.prompt = page.get_by_role("textbox", name="Request")
        self.turn = page.locator(".turn").last
        if clock:
            page.clock.install()
        page.goto(f"{url}/login?token={token}" if token else url)
        expect(self.prompt if token else page.get_by_label("Token")).to_be_visible()

    def _logged(self, message):
        if message.type == "error" and not any(part in message.text for part in self.expected):
            self.faults.append(f"{message.text} {message.location['url']}")

    def _asked(self, dialog):
        if dialog.type != "confirm":
            self.faults.append(f"A script opened a dialog: {dialog.message}")
        dialog.accept()

    def type(self, line):
        self.prompt.fill(line)
        self.prompt.press("Enter")

    def ask(self, line, status="done"):
        """Sends a request, and gives its turn once that has the status."""
        turn = self.page.locator(".turn").nth(self.page.locator(".turn").count())
        self.type(line)
        expect(turn.locator(".run")).to_have_attribute("data-status", status)
        return turn

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).last.click()

    def follow(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def open(self, screen):
        self.page.get_by_role("navigation", name="Screens").get_by_role("link", name=screen).click()
        expect(self.page).to_have_title(f"{screen} · Synapse")

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)

    def drop(self, files):
        self.page.evaluate(_DROP, [[name, list(content)] for name, content in files.items()])

    def inspect(self, name):
        """Checks the screen with axe, and that it fits, at both widths. SYNAPSE_TEST_SCREENSHOTS keeps pictures."""
        page = self.page
        expect(page.locator("[aria-busy]")).to_have_count(0)
        for size in ("phone", "desktop"):
            page.set_viewport_size(SIZES[size])
            found = Axe().run(page).response["violations"]
            grave = [each for each in found if each["impact"] in ("serious", "critical")]
            assert [(each["id"], each["nodes"][0]["html"]) for each in grave] == [], (name, size)
            assert page.evaluate(_TOO_WIDE) == [], (name, size)
            if folder := os.environ.get("SYNAPSE_TEST_SCREENSHOTS"):
                page.evaluate("document.documentElement.dataset.effects = 'on'")
                page.screenshot(path=Path(folder, f"{name}-{size}.png"))
                page.evaluate("document.documentElement.dataset.effects = 'off'")
