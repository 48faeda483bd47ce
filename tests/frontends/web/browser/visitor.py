"""Drives the web terminal in a browser, as a user would."""

import contextlib
import os
import re
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.fakes.servers import TOKEN

PATIENCE_MS = int(os.environ.get("SYNAPSE_TEST_PATIENCE", 120)) * 1000
ENGINES = ("chromium", "firefox")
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
_KEY_TOWARDS = """target => target === document.activeElement ? "" :
    document.activeElement.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_FOLLOWING ? "Tab" : "Shift+Tab"
"""
_SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll(".badge, small, .label, dt, th, button")]
    .filter(each => each.checkVisibility()).map(each => parseFloat(getComputedStyle(each).fontSize)))"""


class Visitor:
    """One browser profile, logged in with `token`. With `keyboard` it is 390 px wide, and never uses the mouse.

    Effects are off unless `reduced_motion` says otherwise, since axe cannot judge contrast through scanlines.
    """

    def __init__(self, browser, url, token=TOKEN, clock=False, relay=None, keyboard=False, **options):
        self.url, self._relay, self._keyboard = url, relay, keyboard
        self._is_chromium = browser.browser_type.name == "chromium"
        self.faults = []
        #: Parts of the console errors that the test brings about, such as a refusal's status.
        self.expected = []
        #: The questions that the page has asked, and the next answers to give. With none left, it is yes.
        self.dialogs, self.answers = [], []
        self._size = "phone" if keyboard else "desktop"
        media = {"reduced_motion": "reduce"} if self._is_chromium else {}
        self.context = browser.new_context(**{"viewport": SIZES[self._size], **media, **options})
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = page = self._new_page()
        self.prompt = page.get_by_role("textbox", name="Request")
        self.turn = page.locator(".turn").last
        if clock:
            page.clock.install()
        page.goto(f"{url}/login?token={token}" if token else url)
        expect(self.prompt if token else page.get_by_label("Token")).to_be_visible()

    def _new_page(self):
        page = self.context.new_page()
        page.on("console", self._logged)
        page.on("pageerror", lambda error: self.faults.append(f"{error.message} {error.stack}"))
        page.on(
            "request", lambda request: request.url.startswith(self.url) or self.faults.append(request.url)
        )
        page.on("dialog", self._asked)
        return page

    def _logged(self, message):
        if message.type == "error" and not any(part in message.text for part in self.expected):
            self.faults.append(f"{message.text} {message.location['url']}")

    def _asked(self, dialog):
        if dialog.type != "confirm":
            self.faults.append(f"A script opened a dialog: {dialog.type} {dialog.message}")
        self.dialogs.append(dialog.message)
        dialog.accept() if not self.answers or self.answers.pop(0) else dialog.dismiss()

    def new_tab(self):
        """Open the same address in another tab."""
        page = self._new_page()
        page.goto(self.page.url)
        expect(page.locator("#prompt")).to_be_visible()
        return page

    def expect_outage(self):
        self.expected += ["net::ERR_", "503"]

    @contextlib.contextmanager
    def dropped(self):
        """Drop the page's connections, and refuse new ones until the block ends."""
        self.expect_outage()
        with self._relay.down():
            yield

    def reload_after_a_drop(self):
        """Lose the connection until the page says so, wait for it to recover, and then reload."""
        poll = 'document.dispatchEvent(new Event("visibilitychange"))'
        with self.dropped():
            self.page.evaluate(poll)
            expect(self.page.locator(".gauges")).to_have_text("NO SIGNAL")
        self.page.evaluate(poll)
        expect(self.page.locator("#tube")).not_to_contain_text(re.compile("NO SIGNAL|Reconnecting"))
        before = self.page.locator(".turn .prose").all_text_contents()
        self.page.reload()
        expect(self.page.locator(".turn .prose")).to_have_text(before)

    def _activate(self, control):
        if not self._keyboard:
            return control.click()
        expect(control).to_be_visible()
        for _ in range(100):
            if not (key := control.evaluate(_KEY_TOWARDS)):
                return self.page.keyboard.press("Enter")
            self.page.keyboard.press(key)
        raise AssertionError(f"The keyboard does not reach {control}.")

    def type(self, line):
        self.prompt.fill(line)
        self.prompt.press("Enter")

    def ask(self, line, status="done"):
        """Send a request, and return its turn once that has the status."""
        turn = self.page.locator(".turn").nth(self.page.locator(".turn").count())
        self.type(line)
        expect(turn.locator(".run")).to_have_attribute("data-status", status)
        return turn

    def press(self, name):
        self._activate(self.page.get_by_role("button", name=name, exact=True).last)

    def follow(self, name):
        self._activate(self.page.get_by_role("link", name=name).first)

    def unfold(self, text):
        self._activate(self.page.locator("summary", has_text=text).first)

    def open(self, screen):
        self.page.get_by_role("navigation", name="Screens").get_by_role("link", name=screen).click()
        expect(self.page).to_have_title(f"{screen} · Synapse")

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)

    def drop(self, files):
        self.page.evaluate(_DROP, [[name, list(content)] for name, content in files.items()])

    def inspect(self, name):
        """Check that the screen fits, is readable and, in Chromium, passes axe. A mouse user tries both widths.

        SYNAPSE_TEST_SCREENSHOTS names a folder for pictures.
        """
        page, folder = self.page, os.environ.get("SYNAPSE_TEST_SCREENSHOTS")
        expect(page.locator("[aria-busy]")).to_have_count(0)
        for size in ("phone",) if self._keyboard and not folder else ("phone", "desktop"):
            page.set_viewport_size(SIZES[size])
            assert page.evaluate(_TOO_WIDE) == [], (name, size)
            assert page.evaluate(_SMALLEST_TEXT) >= 12, (name, size)
            if self._is_chromium:
                found = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
                grave = [each for each in found if each["impact"] in ("serious", "critical")]
                assert [(each["id"], each["nodes"][0]["html"]) for each in grave] == [], (name, size)
            if folder:
                page.evaluate("document.documentElement.dataset.effects = 'on'")
                picture = Path(folder, f"{name}-{size}{'' if self._is_chromium else '-firefox'}.png")
                self.expected.append("blocked an inline style")  # Playwright adds one in Firefox.
                page.screenshot(path=picture)
                page.evaluate("document.documentElement.dataset.effects = 'off'")
        page.set_viewport_size(SIZES[self._size])
