import pytest

from synapse.core import Caller
from tests.fakes.arr_library import UNAIRED

ANN, BOB, MOD = Caller("ann"), Caller("bob"), Caller("mod", "moderator")
ARRIVAL, SEVERANCE = 329865, 371980


@pytest.fixture
def status(media):
    async def status(caller=MOD):
        return (await media.value("my_requests", caller))[0]["status"]

    return status


@pytest.fixture
async def film(plex, radarr, media, check):
    await media.value("request_movie", MOD, title="Arrival")
    await check()


@pytest.fixture
async def season(plex, sonarr, media, check):
    await media.value("request_series", MOD, title="Severance", seasons=[1])
    await check()


async def test_a_film_is_available_only_while_plex_has_it(film, plex, radarr, check, status):
    assert await status() == "approved, on its way"
    download = radarr.grab(ARRIVAL)
    assert await status() == "downloading"
    radarr.finish(download)
    assert (await check(), await status()) == ([], "downloading, imported, and waiting for Plex to list it")
    plex.scan(radarr)
    assert (await check(), await status()) == (["Ready to watch: Arrival (2016). mod"], "available")
    radarr.delete(ARRIVAL)
    plex.scan(radarr)
    assert (await check(), await status()) == ([], "removed")


async def test_a_deleted_film_can_be_requested_again(film, radarr, plex, media, check):
    radarr.download(ARRIVAL)
    plex.scan(radarr)
    await check()
    radarr.remove(radarr.stored(ARRIVAL))
    plex.scan(radarr)
    assert (await media.value("request_movie", ANN, title="Arrival"))["status"] == "filed"
    radarr.download(ARRIVAL)
    plex.scan(radarr)
    assert await check() == ["Ready to watch: Arrival (2016). ann"]


async def test_a_season_is_partly_available_until_it_is_whole(season, plex, sonarr, check, status):
    sonarr.download(SEVERANCE, 1, [1])
    plex.scan(sonarr)
    assert (await check(), await status()) == ([], "partly available, 1 of 3 episodes")
    sonarr.download(SEVERANCE, 1, [2, 3])
    plex.scan(sonarr)
    assert await check() + await check() == ["Ready to watch: Severance (2022), season 1. mod"]


@pytest.mark.parametrize(
    ("series", "date", "state"), [("continuing", UNAIRED, "partly"), ("ended", None, "available")]
)
async def test_an_unaired_episode_counts_but_one_never_broadcast_does_not(
    season, plex, sonarr, status, series, date, state
):
    sonarr.stored(SEVERANCE)["status"] = series
    sonarr.parts(SEVERANCE, 1)[2]["airDateUtc"] = date
    sonarr.download(SEVERANCE, 1, [1, 2])
    plex.scan(sonarr)
    assert (await status()).startswith(state)


async def test_episodes_that_plex_numbers_differently_are_known_by_their_files(season, plex, sonarr, status):
    sonarr.download(SEVERANCE, 1)
    files = [part["episodeFile"] for part in sonarr.parts(SEVERANCE, 1)]
    listed = {(2022, n): (file["path"].replace("/", "\\"), file["size"]) for n, file in enumerate(files, 1)}
    plex.add("show", "Severance", 2022, 8.0, f"tvdb://{SEVERANCE}", [], [], files=listed)
    assert await status() == "available"


async def test_a_series_whose_episodes_sonarr_has_yet_to_list_is_not_removed(season, sonarr, status):
    sonarr.episodes[1] = []
    assert await status() == "approved, on its way"


async def test_a_failed_download_is_told_once_to_the_requester_and_the_moderators(
    film, radarr, check, status
):
    radarr.fail(radarr.grab(ARRIVAL), "Out of retention")
    failed = "A download of Arrival (2016) failed: Out of retention."
    assert await check() + await check() == [
        f"{failed} The moderators know. mod",
        f"Moderators: Request #1. {failed} Nothing else is being downloaded for it.",
    ]
    assert await status() == "failed, Out of retention"


async def test_failures_that_radarr_makes_up_for_are_told_only_the_first_time(film, radarr, check, status):
    download, told = radarr.grab(ARRIVAL), []
    for _ in range(3):
        radarr.fail(download)
        download = radarr.grab(ARRIVAL)
        told += await check("public")
    assert (len(told), await status()) == (1, "downloading")


async def test_a_download_that_cannot_be_imported_is_a_failure(film, radarr, status):
    radarr.grab(ARRIVAL)
    radarr.queue[0] |= {
        "trackedDownloadState": "importBlocked",
        "statusMessages": [{"messages": ["No files"]}],
    }
    assert await status() == "failed, No files"


async def test_searching_again_clears_a_failure(film, radarr, media, status):
    radarr.fail(radarr.grab(ARRIVAL))
    await status()
    await media.value("retry_request", MOD, request_id=1)
    assert (await status(), radarr.searched) == ("approved, on its way", [1, 1])


async def test_a_failure_from_before_the_request_is_not_its_own(radarr, media, status):
    radarr.fail(radarr.grab(ARRIVAL))
    await media.value("request_movie", ANN, title="Arrival")
    assert await status(ANN) == "approved, on its way"


async def test_a_request_that_is_removed_before_it_arrives_says_so(film, radarr, check):
    radarr.remove(radarr.stored(ARRIVAL))
    assert await check() + await check() == [
        "DM: Arrival (2016) will not arrive: it was removed or unmonitored in Radarr. mod"
    ]


async def test_each_requester_hears_where_they_chose(film, plex, radarr, media, check):
    await media.value("notify_me", ANN, by="dm")
    await media.value("request_movie", ANN, title="Arrival")
    radarr.download(ARRIVAL)
    plex.scan(radarr)
    assert await check() == ["Ready to watch: Arrival (2016). mod", "DM: Ready to watch: Arrival (2016). ann"]


async def test_everyone_hears_the_reason_for_a_denial(radarr, media, check):
    for caller in (ANN, BOB):
        await media.value("request_movie", caller, title="Arrival")
    await media.value("deny_request", MOD, request_id=1, reason="No room")
    denied = "DM: Your request for Arrival (2016) was denied. The reason: No room."
    assert await check() == [f"{denied} ann", f"{denied} bob"]


@pytest.mark.parametrize("reply", [503, "", "{}", '[{"id": "x"}]'])
async def test_a_service_that_is_down_or_answers_nonsense_changes_no_state(film, radarr, media, reply):
    radarr.failure = reply
    [request] = await media.value("my_requests", MOD)
    assert request["state"] == "approved"
    assert request["fault"].startswith("Radarr")


@pytest.mark.parametrize("reply", [503, "", "<html/>"])
async def test_a_plex_that_is_down_or_answers_nonsense_removes_nothing(
    film, plex, radarr, media, status, reply
):
    radarr.download(ARRIVAL)
    plex.scan(radarr)
    await status()
    plex.canned["/library/sections"] = reply
    [request] = await media.value("my_requests", MOD)
    assert request["state"] == "available"
    assert request["fault"].startswith("Plex")


async def test_among_many_available_requests_a_deletion_is_seen_at_the_next_check(radarr, media):
    radarr.catalogue = [
        {"tmdbId": number, "title": f"Film {number}", "year": 2000} for number in range(1, 25)
    ]
    for number in range(1, 25):
        await media.value("request_movie", title="x", tmdb_id=number)
        radarr.download(number)
    for _ in range(2):
        await media.value("my_requests")
    for number in range(1, 25):
        radarr.delete(number)
    assert {request["state"] for request in await media.value("my_requests")} == {"removed"}
