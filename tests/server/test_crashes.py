import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fakes.chaos import kill_at_random
from tests.fakes.model import define
from tests.fakes.servers import Postgres, Worker, eventually

ERRAND = '''
def errand() -> str:
    """Runs the errand."""
    return book(item="a") + ", " + look(item="b") + ", " + look(item="c")
'''


def test_random_kills_lose_no_run_and_repeat_no_write(either_database, ledger, model):
    model.delay = 0.1
    after = kill_at_random(ledger, runs=24, kills=2, workers=3 * (either_database == "postgres"), seed=5)
    assert (after.lost, after.twice, after.done + after.unknown) == ([], [], 24)


def test_a_crash_repeats_no_finished_call_and_no_write_that_was_under_way(ledger, model, serve):
    server = serve(*ledger.arguments)
    ledger.hold("c")
    ledger.hold("w")
    model.script(define(ERRAND))
    in_function = server.ask("run the errand", wait=False)
    eventually(lambda: "look c" in ledger.lines)
    writing = server.ask("book w, book x", wait=False)
    eventually(lambda: "book w" in ledger.lines)
    waiting = server.ask("pay p")
    server.kill()
    ledger.release("c")
    ledger.release("w")
    server.start()

    assert server.ended(in_function["run_id"])["answer"] == "booked a, saw b, saw c"
    cut_off = server.ended(writing["run_id"])
    assert cut_off["status"] == "incomplete" and "outcome of book is unknown" in cut_off["error"]
    assert len(model.requests) == 3
    (approval,) = server.http.get("/api/approvals").json()
    server.http.post(f"/api/approvals/{approval['id']}", json={"approve": True})
    assert server.ended(waiting["run_id"])["answer"] == "paid p"
    assert ledger.lines == ["book a", "look b", "look c", "book w", "look c", "pay p"]


def test_a_frozen_worker_is_taken_over_and_does_nothing_more_when_it_wakes(postgres_url, ledger, serve):
    ledger.hold("a")
    with Worker(*ledger.arguments, env={"SYNAPSE_WORKER_TIMEOUT": "2"}) as frozen:
        api = serve(*ledger.arguments, "--api-only")
        run_id = api.ask("look a, book b", wait=False)["run_id"]
        eventually(lambda: ledger.lines)
        frozen.process.send_signal(signal.SIGSTOP)
        try:
            ledger.release("a")
            with Worker(*ledger.arguments, env={"SYNAPSE_WORKER_TIMEOUT": "6"}):
                assert api.ended(run_id)["answer"] == "saw a; booked b"
        finally:
            frozen.process.send_signal(signal.SIGCONT)
        assert api.ask("look c")["answer"] == "saw c"
    assert ledger.lines == ["look a", "look a", "book b", "look c"]


def outage(server, ledger, fail, mend):
    """A write that ends while the store fails is kept, and everything else is refused clearly until it is back."""
    ledger.hold("a")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(server.http.post, "/api/ask", json={"request": "book a, book b"})
        eventually(lambda: ledger.lines)
        (run,) = server.http.get("/api/runs").json()
        fail()
        ledger.release("a")
        assert asking.result().status_code == 503 and f"Run {run['id']} is kept" in asking.result().text
    refused = server.http.post("/api/ask", json={"request": "book refused"})
    assert refused.status_code == 503 and "The database" in refused.json()["error"]
    eventually(lambda: server.http.get("/healthz").status_code == 503)
    assert "synapse_database_up 0" in server.http.get("/metrics").text
    mend()
    eventually(lambda: server.http.get("/healthz").status_code == 200)
    assert server.ended(run["id"])["answer"] == "booked a; booked b"
    assert server.ask("book c")["status"] == "done"
    assert ledger.lines == ["book a", "book b", "book c"]


def test_postgres_goes_away_and_comes_back(ledger, serve):
    with Postgres() as postgres:
        server = serve(*ledger.arguments, env={"SYNAPSE_DATABASE_URL": postgres.new_database()})
        outage(server, ledger, postgres.stop, postgres.start)
        assert server.stop() == 0


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_disk_that_takes_no_more_writes(ledger, serve):
    server = serve(*ledger.arguments)

    def limit(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    outage(server, ledger, lambda: limit(1), lambda: limit(resource.RLIM_INFINITY))
