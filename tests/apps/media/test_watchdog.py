from synapse.core import Caller

MOD = Caller("mod", "moderator")


async def test_a_playback_fault_is_reported_once_for_each_stream(plex, media, check):
    stream = plex.play("ann")
    assert await check("audit") == []
    stream |= {"video": "transcode", "state": "buffering"}
    assert await check("audit") == [
        f"{what}: ann is watching Alien on ann's phone." for what in ("Transcoding", "Buffering")
    ]
    for stream["state"] in ("playing", "buffering"):
        assert await check("audit") == []
    plex.play("bob", video="transcode")
    assert len(await check("audit")) == 1


async def test_too_many_streams_are_reported(plex, media, check):
    for number in range(6):
        plex.play(f"guest{number}")
    assert await check("audit") == ["Too many streams: Plex has 6, and the limit is 5."]


async def test_an_outage_and_its_end_are_each_reported_once(plex, media, check):
    plex.stop()
    [down] = await check("audit")
    assert down.startswith("Plex is down.")
    assert await check("audit") == []
    plex.start()
    assert await check("audit") == ["Plex is back."]


async def test_an_import_is_announced_once_plex_has_it_and_a_backlog_is_not(plex, radarr, media, check):
    radarr.download(78)
    assert await check() == []
    radarr.download(329865)
    for _ in range(300):
        radarr.fail(radarr.grab(679))
    assert await check() == []
    plex.scan(radarr)
    assert await check() == ["Ready to watch: Arrival (2016)."]
    assert await check() == []


async def test_an_upgrade_is_not_announced_but_the_import_before_it_is(radarr, media, check):
    radarr.download(78)
    await check()
    for film in (78, 329865, 329865):
        radarr.download(film)
    assert await check() == ["Ready to watch: Arrival (2016)."]


async def test_a_first_start_during_an_outage_announces_no_backlog_later(radarr, media, check):
    radarr.download(78)
    radarr.failure = 503
    await check()
    radarr.failure = None
    assert await check() == []


async def test_a_season_is_one_message(sonarr, media, check):
    await check()
    last = sonarr.grab(371980, 1, [3])
    for episode in (1, 2):
        sonarr.download(371980, 1, [episode])
        assert await check() + await check() == []
    sonarr.finish(last)
    assert await check() + await check() == ["Ready to watch: Severance (2022), season 1, episodes 1–3."]


async def test_a_requested_import_is_not_announced_a_second_time(radarr, sonarr, media, check):
    await media.value("request_movie", MOD, title="Arrival")
    await media.value("request_series", MOD, title="Severance", seasons=[1])
    await check()
    radarr.download(329865)
    sonarr.download(371980, 1)
    assert sorted(await check() + await check()) == [
        "Ready to watch: Arrival (2016). mod",
        "Ready to watch: Severance (2022), season 1. mod",
    ]
