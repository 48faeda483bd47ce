import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

from synapse.store.tables.server import schedules
from tests.fakes.runtimes import client, settled
from tests.fakes.servers import Worker, eventually


def test_a_run_never_uses_another_machines_tools(postgres_url, ledger, serve, cli, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    web = serve(*ledger.arguments, env={"SYNAPSE_HOST_NAME": "web"})
    with Worker(*ledger.arguments, "--host", "db", cwd=elsewhere):
        assert web.ask("machine m, folder f")["answer"] == "web; work"
        assert web.ask("machine m, folder f", host="db")["answer"] == "db; elsewhere"
        asked = json.loads(cli("--host", "db", "--yes", "--json", "pay p, machine m").stdout)
        assert (asked["answer"], asked["host"]) == ("paid p; db", "db")
        refused = web.http.post("/api/ask", json={"request": "machine m", "host": "mail"})
        assert refused.status_code == 400 and "There are workers on db, web" in refused.text

        ledger.hold("a")
        free = web.ask("look a, book free", wait=False)["run_id"]
        bound = web.ask("look a, book bound, machine m", wait=False)["run_id"]
        eventually(lambda: ledger.lines.count("look a") == 2)
        web.kill()
        ledger.release("a")
        # The other machine does all that it can of both, and leaves the rest.
        assert json.loads(cli("runs", "show", free, "--follow", "--json").stdout)["host"] == "db"
        eventually(lambda: "goes on with a worker at web" in cli("runs", "show", bound, "--events").stdout)
        web.start()
        assert web.ended(bound)["answer"] == "saw a; booked bound; web"
    assert ledger.lines.count("book bound") == 1


def test_one_of_twenty_decisions_wins_and_each_tick_reports_once(either_database, ledger, serve, webhook):
    servers = [serve(*ledger.arguments) for _ in range(2)]
    waiting = servers[0].ask("pay a")
    (approval,) = servers[1].http.get("/api/approvals").json()

    def decide(number):
        return servers[number % 2].http.post(
            f"/api/approvals/{approval['id']}", json={"approve": number % 4 < 2}
        )

    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(decide, range(20)))
    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 19
    (won,) = [reply.json() for reply in replies if reply.is_success]
    servers[1].ended(waiting["run_id"])
    assert ledger.lines == ["pay a"] * (won["status"] == "approved")

    servers[0].http.post("/api/schedules", json={"cron": "@yearly", "request": "look tick"})

    async def make_due():
        async with client() as runtime:
            await settled(runtime)
            await runtime.synapse.db.execute(schedules.update().values(next_at=1))

    for count in (1, 2, 3):
        asyncio.run(make_due())
        eventually(lambda count=count: len(webhook.bodies) >= count)
    ticks = [run for run in servers[0].http.get("/api/runs").json() if run["request"] == "look tick"][:-1]
    eventually(lambda: len(webhook.bodies) >= len(ticks))
    assert sorted(body["result"]["run_id"] for body in webhook.bodies) == sorted(run["id"] for run in ticks)
