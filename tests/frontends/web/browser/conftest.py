"""One server and one of each browser for each file of tests, and a new visitor for each test."""

import contextlib
import functools
import json
import os
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from synapse.settings import trust
from tests.fakes.ledger import Ledger
from tests.fakes.model import ScriptedModel
from tests.fakes.monitoring import Prometheus
from tests.fakes.servers import TOKEN, Server
from tests.fakes.sites import Site
from tests.frontends.web.browser.relay import Relay
from tests.frontends.web.browser.visitor import PATIENCE_MS, Visitor
from tests.needs import ROOT, need_program

QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
FIREFOX = {"network.dns.disabled": True, "ui.prefersReducedMotion": 1, "fission.autostart": False}

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browsers():
    """A function that returns a browser by its engine's name, and starts it on first use."""
    with sync_playwright() as playwright:

        @functools.cache
        def launch(engine):
            if engine == "firefox":  # The stock browser, driven over WebDriver BiDi.
                program = shutil.which("firefox") or need_program("firefox-esr")
                return playwright.firefox.launch(
                    channel="moz-firefox", executable_path=program, firefox_user_prefs=FIREFOX
                )
            # The headless shell starts faster, since it has none of the browser's own interface.
            program = shutil.which("chromium-headless-shell") or need_program("chromium")
            return playwright.chromium.launch(executable_path=program, args=QUIET)

        yield launch


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """The server, with the model, Prometheus, ledger and web site that it reaches."""
    folder = tmp_path_factory.mktemp("terminal")
    (work := folder / "work").mkdir()
    synths = {name: str(ROOT / "examples" / "synths" / f"{name}.yml") for name in ("quiz", "incident")}
    synths["claim"] = os.path.join(os.path.dirname(__file__), "claim.yml")
    (work / ".synapserc").write_text(json.dumps({"synths": synths}))
    ledger = Ledger(folder / "ledger")
    with contextlib.ExitStack() as stack:
        model = stack.enter_context(ScriptedModel())
        site = stack.enter_context(Site({"/tides.md": "# Tides\nHigh water is at noon."}))
        env = {
            name: "" for name in os.environ if trust.OURS.fullmatch(name) or trust.HARMLESS.fullmatch(name)
        }
        env |= model.env | ledger.env
        env |= {
            "SYNAPSE_TOKEN": TOKEN,
            "SYNAPSE_HOME": str(folder / "home"),
            "SYNAPSE_HOST_NAME": "bunker",
            "SYNAPSE_EMBEDDER": "none",
            "SYNAPSE_GENERATE_HINTS": "false",  # The call would take a reply from a script.
            "SYNAPSE_ALLOW_PRIVATE_HOSTS": site.host,
            "PROMETHEUS_URL": stack.enter_context(Prometheus({})).url,
        }
        server = stack.enter_context(Server(*ledger.arguments, "--trust", env=env, cwd=work))
        relay = stack.enter_context(Relay(server.port))
        yield SimpleNamespace(
            server=server, relay=relay, model=model, ledger=ledger, site=site, work=work, env=env
        )


@pytest.fixture
def visit(browsers, world):
    """Open the page in a new browser profile. The test fails if the page logs an error or asks another host."""
    visitors = []
    world.model.replies.clear()

    def opened(engine="chromium", relay=None, **options):
        relay = relay or (world.relay if options.get("keyboard") else None)
        visitors.append(Visitor(browsers(engine), (relay or world.server).url, relay=relay, **options))
        return visitors[-1]

    yield opened
    for visitor in visitors:
        visitor.context.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []


@pytest.fixture
def user(visit):
    """An admin, in the chat."""
    return visit()
