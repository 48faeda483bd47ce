"""The time that each screen of the web terminal takes to open with 10,000 runs, over its time with 100."""

import argparse
import contextlib
import shutil
import statistics
import time
from pathlib import Path

import sqlalchemy as sa
from playwright.sync_api import sync_playwright

from benchmarks.load import machine, store
from synapse.store.tables.functions import executions
from synapse.store.tables.runs import audit, events, messages, runs, sessions
from tests.fakes.ledger import Ledger
from tests.fakes.model import ScriptedModel, call, define
from tests.fakes.servers import TOKEN, Server
from tests.needs import need_program

SMALL, TURNS, DAYS = 100, 10, 29
SCREENS = ("chat/first", "board", "functions", "functions/shelf", "runs", "runs?q=beans", "runs/{run}")
SCREENS += ("alerts", "approvals", "schedules", "knowledge", "synths", "audit", "audit?q=rent")
SHELF = 'def shelf(item: str) -> str:\n    """What is on a shelf."""\n    return look(item=item)\n'

#: Resolves with the time at which the screen is drawn and laid out, with all of its turns and Markdown.
_DRAWN = """() => new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`${location.hash} was not drawn.`)), 60_000);
    const check = () => {
        const main = document.querySelector("main");
        const unfinished = "[data-old], [aria-busy], .run:not([data-status])";
        if (!main?.firstChild || main.querySelector(unfinished)) return;
        observer.disconnect();
        resolve(main.offsetHeight && performance.now());
    };
    const observer = new MutationObserver(check);
    observer.observe(document, {subtree: true, childList: true, attributes: true});
    check();
})"""
_SWITCH = f"""async address => {{
    document.querySelector("main").firstChild.dataset.old = "";
    const start = performance.now();
    location.hash = address;
    return await ({_DRAWN})() - start;
}}"""


def converse(server, model):
    """Hold one real conversation of `TURNS` runs: a lesson, repeats, an approved write and a plain answer."""
    model.script(define(SHELF, item="beans"), call("pay", item="rent"), "Paid.", "It is **sunny**.")
    items = ("beans", "rice", "tea", "salt", "oil", "soap", "beans", "rice")
    for request in (*(f"what is on the {item} shelf" for item in items), "settle the rent", "how is the sky"):
        run = server.ask(request, session="first")["run_id"]
        for approval in server.http.get("/api/approvals").json():
            server.http.post(f"/api/approvals/{approval['id']}", json={"approve": True})
        assert server.ended(run)["status"] == "done"
    return run


def multiply(env, count):
    """Copy the conversation's rows until the store has `count` runs, spread over the last `DAYS` days."""
    url = env["SYNAPSE_DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:")
    engine = sa.create_engine(url or f"sqlite:///{next(Path(env['SYNAPSE_HOME']).rglob('synapse.db'))}")
    copies = count // TURNS

    def copy(row, number):
        earlier = DAYS * 86400 * number / copies
        ids = {name: f"{number}-{row[name]}" for name in ("id", "run_id", "session_id") if name in row}
        times = {name: row[name] - earlier for name in ("at", "created_at", "updated_at") if name in row}
        return {**row, **ids, **times}

    with engine.begin() as connection:
        for table in (sessions, runs, messages, events, audit, executions):
            columns = [each for each in table.c if each is not table.autoincrement_column]
            rows = connection.execute(sa.select(*columns)).mappings().all()
            connection.execute(
                table.insert(), [copy(row, n) for n in range(copies - 1, 0, -1) for row in rows]
            )
        assert connection.scalar(sa.select(sa.func.count()).select_from(runs)) == count
        if url:
            connection.exec_driver_sql("ANALYZE")
    engine.dispose()


@contextlib.contextmanager
def terminal(browser, database, count):
    """Yield a function that opens a screen of a server with `count` runs, and returns two times in ms."""
    with store(database) as env, ScriptedModel() as model:
        ledger = Ledger(Path("ledger").resolve())
        env |= {**model.env, **ledger.env, "SYNAPSE_EMBEDDER": "none", "SYNAPSE_GENERATE_HINTS": "false"}
        with Server(*ledger.arguments, env=env) as server, browser.new_context() as context:
            run = converse(server, model)
            multiply(env, count)
            page = context.new_page()
            page.goto(f"{server.url}/login?token={TOKEN}")
            page.evaluate(_DRAWN)

            def time_screen(screen):
                page.evaluate(_SWITCH, "#/approvals?away")  # An address that is not among those timed.
                switched = page.evaluate(_SWITCH, f"#/{screen.format(run=run)}")
                page.reload(wait_until="commit")
                loaded = page.evaluate(_DRAWN)
                assert not page.locator(".fault:not(:empty)").count(), page.inner_text("main")
                time.sleep(0.25)  # The first poll follows the load.
                return loaded, switched

            yield time_screen


def measure(browser, database, count, rounds, screens):
    print(f"{database}: median ms with {SMALL} runs, with {count:,}, and the ratio; by address, then by tab")
    with terminal(browser, database, SMALL) as small, terminal(browser, database, count) as large:
        for screen in screens:
            # The two take turns, so that other load falls on both. The first round warms them up.
            times = [(small(screen), large(screen)) for _ in range(rounds + 1)][1:]
            pairs = [
                [statistics.median(each[size][way] for each in times) for size in (0, 1)] for way in (0, 1)
            ]
            print(f"  {screen:18}", *(f"{a:8.0f} {b:5.0f} {b / a:5.2f}×" for a, b in pairs), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("screens", nargs="*", help="addresses, such as runs; unset: all")
    parser.add_argument("--database", choices=["sqlite", "postgres"], help="unset: both")
    parser.add_argument("--runs", type=int, default=10_000, help=f"{TURNS} to a conversation")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    print(machine())
    program = shutil.which("chromium-headless-shell") or need_program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        for database in [options.database] if options.database else ["sqlite", "postgres"]:
            measure(browser, database, options.runs, options.rounds, options.screens or SCREENS)


if __name__ == "__main__":
    main()
