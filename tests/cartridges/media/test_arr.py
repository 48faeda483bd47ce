import datetime
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synapse.cartridges.media.api import Address
from synapse.cartridges.media.titles import spans
from synapse.core import Caller
from synapse.errors import ConfigError
from tests.fakes.arr_library import FILMS
from tests.needs import need_data


@pytest.fixture
def env(monkeypatch, request):
    """Sets variables before `media` opens. In them, URL stands for Sonarr's address less its base."""
    url = request.getfixturevalue("sonarr").url
    for name, value in request.param.items():
        monkeypatch.setenv(name, value.replace("URL", url))


async def test_a_film_is_added_once_and_searched_for(radarr, media):
    assert await media.value("radarr_add_movie", title="arrival") == {
        "status": "added",
        "title": "Arrival (2016)",
    }
    assert (await media.value("radarr_add_movie", title="Arrival"))["status"] == "already_there"
    [(_, body)] = radarr.writes
    assert body.items() >= {"tmdbId": 329865, "qualityProfileId": 4, "rootFolderPath": "/media"}.items()
    assert body["addOptions"] == {"searchForMovie": True}


async def test_an_unmonitored_film_is_monitored_and_searched_for(radarr, media):
    radarr.hold(329865, monitored=False)
    assert (await media.value("radarr_add_movie", title="Arrival"))["status"] == "monitored"
    assert radarr.library[0]["monitored"] and radarr.writes[-1][1] == {
        "name": "MoviesSearch",
        "movieIds": [1],
    }


async def test_titles_as_people_type_them(radarr, media):
    for typed, meant in {
        "Dune (1984)": [841],
        "dune 2021": [438631],
        " “Dune: part two” ": [693134],
        "Blade Runner 2049": [335984],
        "blade runner": [78],
        "alien": [348],
        "amelie": [194],
        "https://www.imdb.com/title/tt0000348/?ref_=x": [348],
        "https://www.themoviedb.org/movie/679-aliens": [679],
        "Dune": [438631, 841, 693134],
        "no such film": [],
    }.items():
        found = await media.cartridge.services.arr("movie").candidates(typed, None, None)
        assert [item["id"] for item in found] == meant, typed
    assert "438631" in (await media.use("radarr_add_movie", title="Dune")).error
    assert (await media.use("radarr_lookup", title=" ")).status == "invalid"
    assert (await media.use("radarr_add_movie", title="Dune", tmdb_id=2**70)).status == "invalid"
    assert radarr.writes == []


async def test_several_profiles_need_a_choice(radarr, media):
    radarr.profiles.append({"id": 5, "name": "Ultra-HD"})
    refused = await media.use("radarr_add_movie", title="Alien")
    assert "HD-1080p, Ultra-HD" in refused.error and "RADARR_QUALITY_PROFILE" in refused.error
    assert (await media.use("radarr_add_movie", title="Alien", quality_profile="8K")).status == "invalid"
    await media.value("radarr_add_movie", title="Alien", quality_profile="ultra-hd", root_folder="/media/")
    assert radarr.library[0]["qualityProfileId"] == 5


@pytest.mark.parametrize(("version", "language"), [("3.0.10.1567", 7), ("4.0.11.2680", None)])
async def test_sonarr_v3_gets_a_language_profile_and_v4_none(sonarr, media, version, language):
    sonarr.version = version
    await media.value("sonarr_add_series", title="Severance", seasons=[2])
    assert sonarr.library[0].get("languageProfileId") == language
    assert [season["monitored"] for season in sonarr.library[0]["seasons"]] == [False, False, True, False]


async def test_one_more_season_is_monitored_and_searched_for(sonarr, media):
    await media.value("sonarr_add_series", title="Severance", seasons=[1])
    assert (await media.value("sonarr_add_series", title="Severance", seasons=[3]))["status"] == "monitored"
    assert [season["monitored"] for season in sonarr.library[0]["seasons"]] == [False, True, False, True]
    assert sonarr.writes[-1] == ("command", {"name": "SeasonSearch", "seriesId": 1, "seasonNumber": 3})
    assert "Its seasons: 1–3" in (await media.use("sonarr_add_series", title="Severance", seasons=[9])).error


async def test_monitoring_a_series_again_monitors_only_the_season_asked_for(sonarr, media):
    sonarr.hold(371980, monitored=False)
    await media.value("sonarr_add_series", title="Severance", seasons=[2])
    assert [season["monitored"] for season in sonarr.library[0]["seasons"]] == [False, False, True, False]


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"SONARR_BASE_URL": "URL"}, "redirect to /sonarr/api/v3/series/lookup. Check SONARR_BASE_URL"),
        ({"SONARR_BASE_URL": "URL/sonarr/calendar"}, "other than JSON. Check SONARR_BASE_URL"),
        ({"SONARR_BASE_URL": ""}, "Set SONARR_BASE_URL"),
        ({"SONARR_API_KEY": "wrong"}, "Sonarr refused the API key (401). Check SONARR_API_KEY."),
        ({"SONARR_API_KEY": "“pasted”"}, "Set SONARR_API_KEY"),
        ({"SONARR_QUALITY_PROFILE": "Any"}, "SONARR_QUALITY_PROFILE is 'Any', but Sonarr has: HD-1080p."),
    ],
    indirect=["env"],
)
async def test_a_wrong_setting_is_named(sonarr, env, media, words):
    outcome = await media.use("sonarr_add_series", title="Severance")
    assert outcome.status == "unavailable" and words in outcome.error
    assert sonarr.writes == []


async def test_an_outage_is_unavailable(radarr, media):
    radarr.failure = 502
    assert (await media.use("radarr_queue")).error == "Radarr is not working (502)."
    radarr.stop()
    outcome = await media.use("radarr_queue")
    assert outcome.status == "unavailable" and "RADARR_BASE_URL" in outcome.error


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("nas:7878", "http://nas:7878"),
        ("http://host/sonarr/", "http://host/sonarr"),
        ("HTTPS://host/radarr/api/v3/", "https://host/radarr"),
        ("http://[::1]:32400/web/index.html#!/media", "http://[::1]:32400"),
        ("http://api:8080/sabnzbd/api?mode=queue", "http://api:8080/sabnzbd"),
    ],
)
def test_addresses_as_people_paste_them(typed, meant):
    assert Address("Radarr", typed, "key").url == meant


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text("htps:/[]@#?.1a é\n", max_size=20), st.sets(st.integers(0, 30)))
def test_any_address_is_usable_or_refused_and_spans_lose_nothing(typed, numbers):
    try:
        assert Address("Radarr", typed, "key").url.startswith(("http://", "https://"))
    except ConfigError as error:
        assert "RADARR_BASE_URL" in str(error)
    runs = [part.split("–") for part in spans(numbers).split(", ") if part]
    assert {n for run in runs for n in range(int(run[0]), int(run[-1]) + 1)} == numbers


async def test_listings_are_empty_or_paged(radarr, sonarr, media):
    for service in ("radarr", "sonarr"):
        for listing in ("queue", "missing", "history"):
            assert await media.value(f"{service}_{listing}") == {"total": 0, "items": []}
        assert await media.value(f"{service}_calendar") == []
    radarr.queue = [{"title": "x", "movie": FILMS[0], "size": 0, "status": "delay"}] * 130
    queue = await media.value("radarr_queue", limit=25)
    assert (queue["total"], len(queue["items"]), queue["items"][0]["title"]) == (130, 25, "Alien (1979)")
    assert (await media.use("radarr_queue", limit=0)).status == "invalid"


async def test_a_radarr_too_old_to_list_what_is_missing_says_so(radarr, media):
    radarr.version = "5.5.3.8819"
    assert "from version 5.6" in (await media.use("radarr_missing")).error


async def test_the_calendar_has_only_the_releases_in_its_days(radarr, media):
    days = {n: f"{datetime.date.today() + datetime.timedelta(n)}" for n in (-90, 3, 8)}
    dates = zip(("inCinemas", "digitalRelease", "physicalRelease"), days.values(), strict=True)
    radarr.calendar = [{**FILMS[0], **{key: f"{day}T00:00:00Z" for key, day in dates}}]
    assert await media.value("radarr_calendar") == [
        {"title": "Alien (1979)", "date": days[3], "event": "digital release"}
    ]


async def test_replies_from_a_client_librarys_tests_are_read(radarr, sonarr, media):
    def reply(name):
        return json.loads(need_data(f"apis/replies-aiopyarr/{name}.json").read_text())

    for service in (radarr, sonarr):
        name = service.name.lower()
        service.queue = reply(f"{name}/queue")["records"] + reply(f"{name}/queue-2")["records"]
        service.history, service.calendar = reply(f"{name}/history")["records"], reply(f"{name}/calendar")
        service.health = reply("common/health")
        assert (await media.value(f"{name}_queue"))["items"][0]["percent"] == 50
        assert (await media.value(f"{name}_history"))["items"][0]["event"] == "grabbed"
        assert await media.value(f"{name}_calendar") == []
        assert (await media.value(f"{name}_health"))["problems"] == [
            "warning: Enable Completed Download Handling"
        ]
    sonarr.missing = reply("sonarr/wantedmissing")["records"]
    assert "S00E00" in (await media.value("sonarr_missing"))["items"][0]["title"]


@pytest.mark.parametrize(
    ("title", "kind"), [("Severance", "standard"), ("The Daily Show", "daily"), ("Cowboy Bebop", "anime")]
)
async def test_a_series_keeps_its_type(sonarr, media, title, kind):
    await media.value("sonarr_add_series", title=title)
    assert sonarr.library[0]["seriesType"] == kind


async def test_episodes_on_disk_stay_monitored_when_their_series_is_added(sonarr, media):
    sonarr.on_disk = {(371980, 1, 1)}
    await media.value("sonarr_add_series", title="Severance", seasons=[1])
    first, *missing = sonarr.parts(371980, 1)
    assert first["monitored"]
    assert sonarr.searched == [part["id"] for part in missing]


@pytest.mark.parametrize("season_monitored", [True, False])
async def test_only_the_missing_episodes_of_a_season_are_monitored_and_searched_for(
    sonarr, media, season_monitored
):
    sonarr.hold(371980)["seasons"][1]["monitored"] = season_monitored
    sonarr.download(371980, 1, [1])
    for part in (parts := sonarr.parts(371980, 1)):
        part["monitored"] = False
    assert (await media.value("sonarr_add_series", title="Severance", seasons=[1]))["status"] == "monitored"
    assert [part["monitored"] for part in parts] == [False, True, True]
    assert sonarr.searched == [part["id"] for part in parts[1:]]


async def test_a_film_that_is_not_released_is_monitored_without_a_search(radarr, media):
    radarr.hold(329865, monitored=False, isAvailable=False)
    await media.value("radarr_add_movie", title="Arrival")
    assert (radarr.library[0]["monitored"], radarr.searched) == (True, [])


async def test_a_paged_resource_is_read_to_its_end(radarr, media, monkeypatch):
    monkeypatch.setattr("synapse.cartridges.media.arr._PAGE", 1)
    radarr.queue = [{"id": number, "movieId": 1} for number in range(105)]
    assert len((await media.cartridge.services.arr("movie").queue_by_title())[1]) == 105


async def test_a_long_list_of_downloads_says_that_it_is_cut(radarr, media):
    radarr.queue = [{"title": "x"}] * 51
    assert (await media.use("media_downloads")).cut


@pytest.mark.parametrize("reply", ["", "null", "7", "[1]", '[{"x": 1}]', '{"records": 3}', "{", '{"a": []}'])
async def test_a_nonsensical_reply_names_the_setting(radarr, sonarr, media, reply):
    radarr.failure = sonarr.failure = reply
    for tool in ("radarr_lookup", "sonarr_add_series", "request_movie", "find_title", "remove_title"):
        outcome = await media.use(tool, title="Alien")
        assert (outcome.status, "ARR_BASE_URL" in outcome.error) == ("unavailable", True), outcome
    for tool in ("radarr_queue", "sonarr_history", "radarr_options", "sonarr_health", "recommend_to_request"):
        assert "ARR_BASE_URL" in (await media.use(tool)).error, tool


async def test_a_requester_cannot_add(radarr, media):
    assert (await media.use("radarr_add_movie", Caller("ann"), title="Alien")).status == "denied"
    assert radarr.writes == []


@pytest.mark.parametrize("flag", [True, False])
async def test_monitoring_a_series_again_leaves_its_episodes_on_disk_as_they_were(sonarr, media, flag):
    sonarr.hold(371980, monitored=False)["seasons"][2]["monitored"] = False
    for season in (1, 2):
        sonarr.download(371980, season, [1])
        sonarr.parts(371980, season, [1])[0]["monitored"] = flag
    await media.value("sonarr_add_series", title="Severance", seasons=[2])
    flags = [part["monitored"] for part in sonarr.parts(371980)]
    assert flags == [flag, False, False, flag, True, True, False, False, False]
