import asyncio

import pytest

from synapse.cartridges.media import people
from synapse.core import Caller

ANN, BOB = Caller("discord:1", name="ann"), Caller("discord:2", name="bob")
MOD = Caller("mod", "moderator")
OFFICE = {"title": "The Office (US)", "seasons": [2]}


@pytest.fixture
def env(request, monkeypatch):
    """Set SYNAPSE_REQUEST_ variables before `media` opens."""
    for name, value in request.param.items():
        monkeypatch.setenv(f"SYNAPSE_REQUEST_{name}", value)


async def statuses(media, caller, *titles):
    return [(await media.value("request_movie", caller, title=title))["status"] for title in titles]


async def test_a_film_that_plex_has_files_no_request(plex, radarr, media):
    receipt = await media.value("request_movie", ANN, title="Alien")
    assert (receipt["status"], receipt["message"]) == ("already_there", "Alien (1979) is already in Plex.")
    assert await media.value("open_requests") == []


@pytest.mark.parametrize(
    ("name", "guid", "status"),
    [
        ("Premier Contact", "tmdb://329865", "already_there"),
        ("Premier Contact", "com.plexapp.agents.themoviedb://329865?lang=fr", "already_there"),
        ("Arrival", "com.plexapp.agents.none://1", "already_there"),
        ("Arrival", "tmdb://1", "filed"),
    ],
)
async def test_plex_is_matched_by_id_and_only_without_one_by_name(plex, radarr, media, name, guid, status):
    plex.add("movie", name, 2016, 8.0, guid, [], [])
    assert await statuses(media, ANN, "Arrival") == [status]


async def test_a_request_is_filed_while_plex_is_down(plex, radarr, media):
    plex.stop()
    assert await statuses(media, ANN, "Aliens") == ["filed"]


async def test_a_request_while_radarr_is_down_says_that_nothing_was_filed(radarr, media):
    radarr.failure = 503
    assert (await media.use("request_movie", ANN, title="Alien")).error.startswith("Nothing was requested")


async def test_duplicates_merge_even_when_they_come_at_once(either_database, radarr, media):
    callers = [Caller(f"discord:{n}") for n in range(6)] * 2
    receipts = await asyncio.gather(*(media.value("request_movie", c, title="Arrival") for c in callers))
    assert sorted(receipt["status"] for receipt in receipts) == ["filed"] + ["joined"] * 11
    [request] = await media.value("open_requests")
    assert len(request["requested_by"]) == 6


async def test_only_the_seasons_that_nobody_has_are_requested(sonarr, media):
    sonarr.download(371980, 1)
    await media.value("request_series", ANN, title="Severance", seasons=[2])
    assert (await media.value("request_series", BOB, title="Severance"))["message"].startswith(
        "Severance (2022), season 1 is already in Sonarr. Severance (2022), season 2 is already requested (#1): "
        "waiting for a moderator. You will be told too. Requested Severance (2022), season 3 (#2)."
    )


async def test_a_partial_season_is_requested_though_it_is_monitored(plex, sonarr, media):
    sonarr.download(73244, 2, range(1, 11))
    plex.scan(sonarr)
    receipt = await media.value("request_series", ANN, **OFFICE)
    assert receipt["status"] == "filed"
    assert receipt["message"].startswith("Season 2 has 10 of 22 episodes here, 12 missing. Requested")


async def test_a_season_that_only_plex_knows_is_requested_and_counted_once_sonarr_has_it(plex, sonarr, media):
    files = {(2, number): (f"/tv/{number}.mkv", 1) for number in range(1, 11)}
    plex.add("show", "The Office", 2005, 9.0, "tvdb://73244", [], [], files=files)
    receipt = await media.value("request_series", MOD, **OFFICE)
    assert receipt["message"].startswith("Season 2 has 10 episodes here, of an unknown number. Added")
    assert (await media.value("my_requests", MOD))[0]["status"] == "partly available, 10 of 22 episodes"


async def test_an_unmonitored_film_with_no_file_reaches_a_moderator(radarr, media):
    radarr.hold(329865, monitored=False)
    assert await statuses(media, ANN, "Arrival") == ["filed"]
    assert radarr.writes == []


async def test_whoever_requests_a_film_that_is_downloading_hears_when_it_arrives(radarr, media, check):
    download = radarr.grab(329865)
    assert await statuses(media, ANN, "Arrival") == ["joined"]
    radarr.finish(download)
    assert await check() == ["Ready to watch: Arrival (2016). discord:1"]


async def test_a_moderators_request_is_carried_out_at_once(radarr, media):
    receipt = await media.value("request_movie", MOD, title="Arrival")
    assert (receipt["status"], radarr.searched) == ("approved", [1])


async def test_a_moderators_request_approves_the_same_pending_one(radarr, media):
    await media.value("request_movie", ANN, title="Arrival")
    await media.value("request_movie", MOD, title="Arrival")
    [request] = await media.value("open_requests")
    assert (request["state"], request["requested_by"]) == ("approved", ["ann", "mod"])


async def test_a_moderator_who_wants_one_season_does_not_approve_the_others(sonarr, media):
    await media.value("request_series", ANN, title="Severance")
    await media.value("request_series", MOD, title="Severance", seasons=[2])
    assert sonarr.searched == [part["id"] for part in sonarr.parts(371980, 2)]
    assert (await media.value("my_requests", ANN))[0]["state"] == "pending"


async def test_a_moderator_is_asked_for_the_profile_where_there_are_several(radarr, media):
    radarr.profiles.append({"id": 5, "name": "Ultra-HD"})
    assert "(HD-1080p, Ultra-HD)" in (await media.value("request_movie", MOD, title="Arrival"))["message"]
    await media.value("place_request", MOD, request_id=1, quality_profile="Ultra-HD")
    assert radarr.library[0]["qualityProfileId"] == 5


@pytest.mark.parametrize(
    "env", [{"AUTO_APPROVE": who} for who in ("Ann", "1", "<@1>", "eve, role:@My  Family")], indirect=True
)
async def test_named_users_and_roles_are_approved_automatically(env, radarr, media):
    await people.save(media.db, ANN.id, roles=["my family"])
    assert await statuses(media, ANN, "Alien") + await statuses(media, BOB, "Aliens") == ["approved", "filed"]


@pytest.mark.parametrize("env", [{"AUTO_APPROVE": "role:family"}], indirect=True)
async def test_a_user_name_cannot_stand_for_a_role(env, radarr, media):
    for name in ("family", "role:family"):
        assert await statuses(media, Caller(f"token:{name}", name=name), "Alien") != ["approved"]


@pytest.mark.parametrize("env", [{"QUOTA": "3"}], indirect=True)
async def test_the_quota_counts_films_and_seasons(env, radarr, sonarr, media):
    await media.value("request_movie", BOB, title="Aliens")
    assert await statuses(media, ANN, "Alien", "Aliens") == ["filed", "joined"]
    refused = await media.value("request_series", ANN, title="Severance")
    assert refused["message"].startswith("That is 3 seasons, and 2 are left")
    await media.value("request_series", ANN, title="Severance", seasons=[1, 2])
    assert await statuses(media, ANN, "Arrival") == ["over_quota"]


@pytest.mark.parametrize(
    "env", [{"QUOTA": "1", "QUOTAS": "role:kids=1, role:family = 2, bob=0"}], indirect=True
)
async def test_a_users_quota_wins_and_then_the_most_generous_roles(env, radarr, media):
    for caller in (ANN, BOB):
        await people.save(media.db, caller.id, roles=["Kids", "Family"])
    assert await statuses(media, ANN, "Alien", "Aliens", "Arrival") == ["filed", "filed", "over_quota"]
    assert await statuses(media, BOB, "Amelie", "Dune 1984", "Arrival") == ["filed"] * 3


@pytest.mark.parametrize("env", [{"QUOTAS": "ann:5"}], indirect=True)
async def test_a_malformed_quota_names_its_setting(env, radarr, media):
    assert (
        "SYNAPSE_REQUEST_QUOTAS has 'ann:5'" in (await media.use("request_movie", ANN, title="Alien")).error
    )


async def test_a_request_ends_when_its_last_requester_withdraws(radarr, media):
    for caller in (ANN, BOB):
        await media.value("request_movie", caller, title="Arrival")
    assert (await media.use("cancel_request", Caller("eve"), request_id=1)).status == "invalid"
    assert "Others still want it" in await media.value("cancel_request", BOB, request_id=1)
    assert await media.value("my_requests", BOB) == []
    await media.value("cancel_request", ANN, request_id=1)
    assert (await media.value("my_requests", ANN))[0]["status"] == "cancelled"


async def test_pending_requests_leaves_out_approved_ones(radarr, media):
    await media.value("request_movie", MOD, title="Alien")
    await media.value("request_movie", ANN, title="Arrival")
    answer = (await media.ask("pending requests")).answer
    assert answer == "- #2 Arrival (2016), for ann: waiting for a moderator"


async def test_an_hd_copy_does_not_answer_a_4k_request(plex, radarr, radarr_4k, media, check):
    radarr.download(329865)
    plex.scan(radarr, radarr_4k)
    assert (await media.value("request_movie", MOD, title="Arrival", instance="4K"))["status"] == "approved"
    await check()
    radarr_4k.download(329865)
    assert await check() == []
    plex.scan(radarr, radarr_4k)
    assert await check() == ["Ready to watch: Arrival (2016) in 4K. mod"]


async def test_an_unknown_instance_is_refused_with_the_known_ones(radarr, radarr_4k, media):
    assert "Choose 4k" in (await media.use("request_movie", ANN, title="Alien", instance="8k")).error
