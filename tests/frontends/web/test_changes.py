from pathlib import Path

import pytest

from tests.fakes.model import call
from tests.frontends.web.clients import ask, serving

CONF = Path("pump.conf")


@pytest.fixture
async def client(model):
    CONF.write_text("rate = 1\n")
    model.script(
        call("edit_file", path="pump.conf", old_string="rate = 1", new_string="rate = 2"), "Doubled."
    )
    async with serving("coding") as make:
        yield make


async def test_a_runs_changes_are_listed_undone_and_redone(client):
    admin = await client("admin")
    run = f"/api/runs/{(await ask(admin, 'double the rate'))['run_id']}"
    (file,) = (await admin.get(f"{run}/changes")).json()["files"]
    assert (file["path"], file["status"]) == ("pump.conf", "modified")
    assert "-rate = 1\n+rate = 2\n" in file["diff"]

    assert (await admin.post(f"{run}/undo")).json()["restored"] == ["pump.conf"]
    assert CONF.read_text() == "rate = 1\n"
    assert (await admin.get(f"{run}/changes")).json() == {"files": [], "more": 0, "undone": True}
    assert (await admin.post(f"{run}/undo")).status_code == 404
    await admin.post(f"{run}/redo")
    assert CONF.read_text() == "rate = 2\n"
    assert [entry["tool"] for entry in (await admin.get("/api/audit?limit=2")).json()] == [
        "run.redo",
        "run.undo",
    ]


async def test_undo_leaves_a_later_edit_unless_it_is_forced(client):
    admin = await client("admin")
    run = f"/api/runs/{(await ask(admin, 'double the rate'))['run_id']}"
    CONF.write_text("rate = 3\n")
    assert list((await admin.post(f"{run}/undo")).json()["kept"]) == ["pump.conf"]
    assert CONF.read_text() == "rate = 3\n"
    assert (await (await client("moderator")).post(f"{run}/undo", json={"force": True})).status_code == 403
    await admin.post(f"{run}/undo", json={"force": True})
    assert CONF.read_text() == "rate = 1\n"


async def test_a_session_can_ask_before_each_edit(client):
    admin = await client("admin")
    await admin.patch("/api/sessions/careful", json={"confirm_writes": True})
    result = await ask(admin, "double the rate", session="careful")
    assert (result["status"], CONF.read_text()) == ("waiting", "rate = 1\n")
    (approval,) = (await admin.get("/api/approvals")).json()
    assert "-rate = 1\n+rate = 2\n" in approval["preview"]
    assert (await admin.get("/api/sessions")).json()[0]["title"] == "double the rate"


async def test_another_server_masks_a_diff_that_shows_only_part_of_a_secret(model):
    data = "".join(f"  shop{number}: cGx1bXBsdW1wbHVt{number}Qw==\n" for number in range(9))
    Path("app.yaml").write_text(f"apiVersion: v1\nkind: Secret\ndata:\n{data}type: Opaque\n")
    model.script(call("edit_file", path="app.yaml", old_string="Opaque", new_string="shop"), "Retyped.")
    async with serving("coding") as make:
        run_id = (await ask(await make("admin", "ann"), "retype it"))["run_id"]
    async with serving("coding") as make:
        (file,) = (await (await make("admin")).get(f"/api/runs/{run_id}/changes")).json()["files"]
    assert "+type: shop" in file["diff"]
    assert "cGx1bX" not in file["diff"]
