"""One server and one Chromium for each file of tests, and a new visitor for each test."""

import contextlib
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
from tests.frontends.web.browser.visitor import PATIENCE_MS, Visitor
from tests.needs import ROOT, need_program

QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    # The same engine without the browser's own interface, which takes longer to open than the page.
    program = shutil.which("chromium-headless-shell") or need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """The server, with the model, Prometheus, ledger and web site that it reaches."""
    folder = tmp_path_factory.mktemp("terminal")
    (work := folder / "work").mkdir()
    synths = {name: str(ROOT / "examples" / "synths" / f"{name}.yml") for name in ("quiz", "incident")}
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
            "SYNAPSE_ALLOW_PRIVATE_HOSTS": site.host,
            "PROMETHEUS_URL": stack.enter_context(Prometheus({})).url,
        }
        server = stack.enter_context(Server(*ledger.arguments, "--trust", env=env, cwd=work))
        yield SimpleNamespace(server=server, model=model, ledger=ledger, site=site, work=work, env=env)


@pytest.fixture
def visit(browser, world):
    """Opens the page in a new browser profile. The test fails if the page logs an error or asks another host."""
    visitors = []
    world.model.replies.clear()

    def opened(**options):
        visitors.append(Visitor(browser, world.server.url, **options))
        return visitors[-1]

    yield opened
    for visitor in visitors:
        visitor.page.context.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []


@pytest.fixture
def user(visit):
    """An admin, in the chat."""
    return visit()
