from synapse.core import Caller

ANN, BOB, MOD = Caller("ann"), Caller("bob"), Caller("mod", "moderator")
ARRIVAL, SEVERANCE = 329865, 371980


async def test_reports_about_one_file_merge(radarr, media):
    radarr.download(ARRIVAL)
    await media.value("report_problem", ANN, title="Arrival", problem="audio", note="out of sync")
    await media.value("report_problem", BOB, title="arrival", problem="subtitles")
    [problem] = await media.value("open_problems", MOD)
    assert problem["reports"] == ["ann: audio (out of sync)", "bob: subtitles"]


async def test_a_report_needs_a_file_and_for_a_series_an_episode(radarr, sonarr, media):
    sonarr.hold(SEVERANCE)
    for arguments, error in (
        ({"title": "Arrival"}, "Arrival is not in Radarr or Sonarr."),
        ({"title": "Severance"}, "Which season and episode of Severance (2022)?"),
        (
            {"title": "Severance", "season": 1, "episode": 2},
            "Sonarr has no file for Severance (2022) S01E02.",
        ),
    ):
        assert (await media.use("report_problem", ANN, problem="video", **arguments)).error == error


async def test_replacing_an_episode_blocks_its_release_and_deletes_only_its_file(sonarr, media):
    sonarr.unmonitor_deleted = True
    sonarr.download(SEVERANCE, 1)
    await media.value("report_problem", ANN, title="Severance", problem="video", season=1, episode=2)
    await media.value("replace_release", MOD, problem_id=1)
    parts = sonarr.parts(SEVERANCE, 1)
    assert [(part["hasFile"], part["monitored"]) for part in parts] == [
        (True, True),
        (False, True),
        (True, True),
    ]
    assert (sonarr.blocklist, sonarr.searched) == (["Severance.1080p-nzo_1"], [parts[1]["id"]])


async def test_the_reporter_hears_once_plex_has_the_new_file_and_nobody_hears_of_a_failure(
    plex, radarr, media, check
):
    await media.value("request_movie", MOD, title="Arrival")
    radarr.download(ARRIVAL)
    plex.scan(radarr)
    await check()
    await media.value("report_problem", ANN, title="Arrival", problem="audio")
    await media.value("replace_release", MOD, problem_id=1)
    plex.scan(radarr)
    assert await check() == []
    radarr.download(ARRIVAL)
    assert await check() == []
    plex.scan(radarr)
    assert await check() + await check() == [
        "Arrival (2016), which you reported, has a new file, ready to watch. ann"
    ]


async def test_a_file_that_came_after_the_report_is_not_deleted(radarr, media):
    radarr.download(ARRIVAL)
    await media.value("report_problem", ANN, title="Arrival", problem="audio")
    radarr.download(ARRIVAL)
    assert "Nothing was deleted" in await media.value("replace_release", MOD, problem_id=1)
    assert radarr.writes == []


async def test_a_file_of_no_known_release_is_not_deleted(radarr, media):
    radarr.download(ARRIVAL)
    radarr.history.clear()
    await media.value("report_problem", ANN, title="Arrival", problem="audio")
    assert "cannot be blocked" in (await media.use("replace_release", MOD, problem_id=1)).error
    assert radarr.writes == []


async def test_the_reporter_hears_why_a_problem_was_dismissed(radarr, media, check):
    radarr.download(ARRIVAL)
    await media.value("report_problem", ANN, title="Arrival", problem="subtitles")
    await media.value("dismiss_problem", MOD, problem_id=1, reason="The aliens have none")
    [notice] = await check()
    assert notice.endswith("The reason: The aliens have none. ann")
