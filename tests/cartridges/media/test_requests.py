import asyncio

import pytest

from synapse.apps.runtime import create_runtime
from synapse.cartridges.media.watchdog import Watchdog
from synapse.core import Caller
from tests.fakes.runtimes import until, webhook  # noqa: F401

ANN, BOB = Caller("discord:1", name="ann"), Caller("discord:2", name="bob")


@pytest.fixture
def quota(monkeypatch):
    monkeypatch.setenv("SYNAPSE_REQUEST_QUOTA", "2")


async def test_a_film_that_is_already_there_files_no_request(plex, radarr, media):
    radarr.hold(329865)
    for title, place in (("Alien", "Plex"), ("Arrival", "Radarr")):
        receipt = await media.value("request_movie", ANN, title=title)
        assert receipt["status"] == "already_there" and f"is already in {place}" in receipt["message"]
    assert await media.value("open_requests") == []
    plex.stop()
    assert (await media.value("request_movie", ANN, title="Aliens"))["status"] == "filed"


async def test_duplicates_merge_even_when_they_come_at_once(either_database, radarr, media):
    callers = [Caller(f"discord:{n}") for n in range(6)] * 2
    receipts = await asyncio.gather(*(media.value("request_movie", c, title="Arrival") for c in callers))
    assert sorted(receipt["status"] for receipt in receipts) == ["filed"] + ["joined"] * 11
    [request] = await media.value("open_requests")
    assert len(request["requested_by"]) == 6


async def test_only_the_seasons_that_nobody_has_are_requested(plex, sonarr, media):
    await media.value("sonarr_add_series", title="Severance", seasons=[1])
    await media.value("request_series", ANN, title="Severance", seasons=[2])
    assert (await media.value("request_series", BOB, title="Severance"))["message"].startswith(
        "Severance (2022), season 1 is already in Sonarr. Severance (2022), season 2 is already requested (#1). "
        "You will be told too. Requested Severance (2022), season 3 (#2)."
    )
    assert (await media.value("request_series", ANN, title="The Office"))["status"] == "ambiguous"
    receipt = await media.value("request_series", ANN, title="The Office", year=2001)
    assert "season 1 is already in Plex. Requested The Office (2001), season 2" in receipt["message"]


async def test_the_quota_counts_a_requesters_own_requests(quota, radarr, media):
    async def statuses(caller, *titles):
        return [(await media.value("request_movie", caller, title=title))["status"] for title in titles]

    assert await statuses(Caller("mod", "moderator"), "Alien", "Aliens", "Arrival") == ["filed"] * 3
    assert await statuses(ANN, "Dune 1984", "Alien", "Dune 2021", "Amelie") == [
        "filed",
        "joined",
        "filed",
        "over_quota",
    ]
    assert await statuses(BOB, "Amelie") == ["filed"]


async def test_my_requests_and_withdrawing(radarr, media):
    for caller in (ANN, BOB):
        await media.value("request_movie", caller, title="Arrival")
    assert (
        await media.ask("my requests", caller=BOB)
    ).answer == "- #1 Arrival (2016): waiting for a moderator"
    assert (await media.use("cancel_request", Caller("eve"), request_id=1)).status == "invalid"
    assert "Others still want it" in await media.value("cancel_request", BOB, request_id=1)
    assert await media.value("my_requests", BOB) == []
    await media.value("cancel_request", ANN, request_id=1)
    assert (await media.value("my_requests", ANN))[0]["status"] == "cancelled"
    assert "RADARR" not in (await media.use("request_series", ANN, title="Severance")).error


@pytest.fixture
def look(media):
    """One look by a new watchdog, as after a restart. It gives what was announced."""
    household = media.registry.cartridges[-1]
    board = household.announcements

    async def look():
        await Watchdog(household, media.db, board.add).look()
        news = [*await board.unsent("audit"), *await board.unsent("public", 500)]
        for said in news:
            await board.mark_sent(said)
        return [" ".join([said.text, *said.mentions]) for said in news]

    return look


async def test_each_trouble_is_reported_once(plex, radarr, media, look):
    stream = plex.play("ann")
    assert await look() == []
    stream |= {"video": "transcode", "state": "buffering"}
    assert await look() == [
        f"{what}: ann is watching Alien on ann's phone." for what in ("Transcoding", "Buffering")
    ]
    for stream["state"] in ("playing", "buffering"):
        assert await look() == []
    for number in range(5):
        plex.play(f"guest{number}")
    assert await look() == ["Too many streams: Plex has 6, and the limit is 5."]
    plex.stop()
    [down] = await look()
    assert down.startswith("Plex is down.") and await look() == []
    plex.start()
    assert await look() == ["Plex is back."]
    plex.streams.clear()
    assert await look() == []
    plex.play("ann", video="transcode")
    assert len(await look()) == 1


async def test_an_import_is_announced_once_with_its_requesters_and_no_backlog(
    either_database, radarr, media, look
):
    radarr.event(78)
    assert await look() == []
    for caller in (ANN, BOB):
        await media.value("request_movie", caller, title="Arrival")
    radarr.event(329865)
    for _ in range(250):
        radarr.event(679, kind="grabbed")
    radarr.event(78, kind="movieFileDeleted", reason="Upgrade")
    radarr.event(78)
    assert await look() == ["Ready to watch: Arrival (2016). discord:1 discord:2"]
    radarr.event(329865)
    assert await look() == []
    assert (await media.value("my_requests", ANN))[0]["status"] == "available"


async def test_a_film_that_arrived_and_was_upgraded_between_two_looks_is_announced(radarr, media, look):
    await look()
    await media.value("request_movie", ANN, title="Arrival")
    radarr.event(329865)
    radarr.event(329865, kind="movieFileDeleted", reason="Upgrade")
    radarr.event(329865)
    assert await look() == ["Ready to watch: Arrival (2016). discord:1"]
    assert (await media.value("my_requests", ANN))[0]["status"] == "available"


async def test_a_first_start_during_an_outage_announces_no_backlog_later(radarr, media, look):
    radarr.event(78)
    radarr.failure = 503
    assert len(await look()) == 1
    radarr.failure = None
    assert await look() == ["Radarr is back."]


async def test_a_season_is_one_message(sonarr, media, look):
    await look()
    await media.value("request_series", ANN, title="Severance", seasons=[1, 2])
    sonarr.queue = [{"seriesId": 1, "episode": {"seasonNumber": 1, "episodeNumber": 3}}]
    for episode in (1, 2):
        sonarr.event(371980, 1, episode)
        assert await look() + await look() == []
    sonarr.queue.clear()
    sonarr.event(371980, 1, 3)
    assert await look() + await look() == [
        "Ready to watch: Severance (2022), season 1, episodes 1–3. discord:1"
    ]
    sonarr.event(371980, 1, 4)
    assert await look() + await look() == ["Ready to watch: Severance (2022), season 1, episode 4."]


async def test_without_discord_a_worker_takes_requests_and_reports_to_the_webhook(radarr, webhook, media):  # noqa: F811
    await media.value("request_movie", ANN, title="Arrival")
    async with create_runtime(media) as runtime:
        [filed] = await until(runtime.approvals.pending)
        await runtime.approvals.decide(filed.id, True, Caller("mod", "moderator"))
        await until(lambda: "Approved: Arrival (2016) is on its way." in webhook.texts)
    assert len(radarr.writes) == 1
