import json

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from synapse import Settings
from synapse.apps.runtime import create_runtime
from synapse.core import Caller
from synapse.store import Database, migrations
from tests.fakes.media import open_media, take_announcements
from tests.fakes.runtimes import until

ANN, MOD = Caller("discord:1", name="ann"), Caller("mod", "moderator")


async def test_without_discord_a_worker_takes_requests_and_reports_to_the_webhook(radarr, webhook, media):
    await media.value("request_movie", ANN, title="Arrival")
    async with create_runtime(media) as runtime:
        [filed] = await until(runtime.approvals.pending)
        waiting = await runtime.wait(filed.run_id)
        assert (waiting.status, waiting.source) == ("waiting", "function")
        await runtime.approvals.decide(filed.id, True, MOD)
        await until(lambda: "Approved: Arrival (2016) is on its way." in webhook.texts)
    assert len(radarr.writes) == 1


async def test_an_approval_is_withdrawn_when_its_request_is_decided_in_another_way(radarr, media):
    await media.value("request_movie", ANN, title="Arrival")
    async with create_runtime(media) as runtime:
        [filed] = await until(runtime.approvals.pending)
        await media.value("request_movie", MOD, title="Arrival")

        async def withdrawn():
            return (await runtime.approvals.get(filed.id)).status == "cancelled"

        await until(withdrawn)
        assert (await runtime.wait(filed.run_id)).source == "function"
    assert (await media.value("my_requests", ANN))[0]["state"] == "approved"


def store_old_requests(rows):
    """Create the first release's schema, with requests of (kind, id, seasons, delivered, status)."""
    Settings().home.mkdir(parents=True, exist_ok=True)
    with sa.create_engine(Database(Settings()).url, poolclass=sa.NullPool).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", migrations.__path__[0])
        command.upgrade(config, "0008")
        for number, (kind, media_id, seasons, delivered, status) in enumerate(rows, 1):
            row = {"id": number, "kind": kind, "media_id": media_id, "title": f"T{number}", "overview": ""}
            row |= {"seasons": json.dumps(seasons), "delivered": json.dumps(delivered), "status": status}
            row |= {"created_at": number, "choices": "{}", "revision": 1, "shown": 1}
            person = {"request_id": number, "caller": ANN.id, "name": "ann", "charged": True, "at": number}
            for name, values in (("media_requests", row), ("media_requesters", person)):
                columns = ", ".join(values), ", ".join(f":{column}" for column in values)
                connection.execute(
                    sa.text(f"INSERT INTO {name} ({columns[0]}) VALUES ({columns[1]})"), values
                )


async def test_requests_of_the_first_release_get_true_states_and_no_repeated_notice(
    either_database, radarr, sonarr
):
    radarr.hold(348)
    radarr.download(679)
    sonarr.download(371980, 1, [1])
    store_old_requests(
        [
            ("movie", 348, [], [], "added"),
            ("movie", 679, [], [], "available"),
            ("movie", 841, [], [], "available"),
            ("series", 371980, [1], [1], "available"),
            *(
                ("movie", 78, [], [], status)
                for status in ("pending", "approved", "denied", "expired", "cancelled")
            ),
        ]
    )
    async with open_media() as media:
        assert [request["state"] for request in reversed(await media.value("my_requests", ANN))] == [
            *("approved", "available", "removed", "partly available"),
            *("pending", "approved", "denied", "expired", "cancelled"),
        ]
        assert await take_announcements(media, "public", "private") == []
        sonarr.download(371980, 1, [2, 3])
        await media.value("my_requests", ANN)
        [notice] = await take_announcements(media, "public", "private")
    assert (notice.text, notice.mentions) == ("Ready to watch: T4, season 1.", [ANN.id])
