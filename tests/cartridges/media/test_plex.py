import pytest

from synapse.cartridges.media.plex import playback
from synapse.core import Caller
from tests.needs import need_data


async def test_search_by_title_genre_actor_and_year(plex, media):
    for arguments, meant in (
        ({"title": "alien"}, ["Alien"]),
        ({"title": "Alien (1979)"}, ["Alien"]),
        ({"title": "1917"}, ["1917"]),
        ({"title": "weaver"}, []),
        ({"genre": "comedies"}, ["The Office", "Groundhog Day", "Galaxy Quest"]),
        ({"genre": "sci-fi", "actor": "weaver", "year": 1999}, ["Galaxy Quest"]),
        ({"genre": "comedy", "kind": "series"}, ["The Office"]),
        ({"director": "Ridley Scott", "limit": 1}, ["Gladiator"]),
        ({"actor": "Nobody Known"}, []),
        ({"year": 1993}, ["Groundhog Day"]),
    ):
        assert [item["title"] for item in await media.value("plex_search", **arguments)] == meant, arguments
    assert "It has: Action, Comedy" in (await media.use("plex_search", genre="Western")).error
    assert not [path for path in plex.paths if "metadata" in path], "a listing needs no request for each item"


async def test_details_recently_added_and_on_deck(plex, media):
    details = await media.value("plex_details", title="Alien")
    assert details.items() >= {"minutes": 117, "directors": ["Ridley Scott"], "year": 1979}.items()
    assert (await media.value("plex_details", id=106))["seasons"] == [1]
    assert (await media.use("plex_details", id=999)).status == "invalid"
    assert [item["title"] for item in await media.value("plex_recently_added", limit=2)] == [
        "The Office",
        "1917",
    ]
    [episode] = await media.value("plex_on_deck")
    assert (episode["title"], episode["percent_watched"]) == ("The Office S01E02 Work Experience", 40)


async def test_players_are_controlled_through_the_server(plex, media):
    plex.play("bob", video="transcode")
    [stream] = await media.value("plex_sessions")
    assert stream.items() >= {"user": "bob", "transcoding": True, "percent_watched": 50}.items()
    assert "bob's phone, Living Room" in (await media.use("plex_control", action="pause")).error
    await media.value("plex_control", action="pause", client="bob")
    await media.value("plex_control", action="seek", client="living room", seconds=90)
    await media.value("plex_play", title="Gladiator", client="living")
    await media.value("plex_end_stream", session=stream["session"], reason="Bed & books")
    pause, seek, play, end = plex.commands
    assert pause[:2] == ("/player/playback/pause", "phone-bob")
    assert (seek[1], seek[2]["offset"], play[2]["key"]) == ("tv-1", "90000", "/library/metadata/102")
    assert (play[2]["address"], play[2]["port"]) == ("127.0.0.1", str(plex.port))
    assert end[2] == {"sessionId": "s1", "reason": "Bed & books"}
    assert (await media.use("plex_control", Caller("ann"), action="stop")).status == "denied"


async def test_a_stream_may_have_no_user_and_ending_one_needs_plex_pass(plex, media):
    plex.play(None)
    [stream] = await media.value("plex_sessions")
    assert (stream["user"], stream["title"]) == ("Someone", "Alien")
    plex.canned["/status/sessions/terminate"] = 401
    error = (await media.use("plex_end_stream", session=stream["session"])).error
    assert "Plex Pass" in error and "PLEX_TOKEN" not in error


@pytest.mark.parametrize(
    ("url", "told"),
    [
        ("http://nas:32400", ("http", "nas", 32400)),
        ("https://plex.example", ("https", "plex.example", 443)),
        ("http://nas:8080/plex", ("http", "nas", 8080)),
        ("http://[fd00::1]:32400", ("http", "fd00::1", 32400)),
    ],
)
def test_a_player_is_told_the_servers_host_and_port(url, told):
    assert playback.location(url) == dict(zip(("protocol", "address", "port"), told, strict=True))


async def test_replies_from_home_assistants_tests_are_read(plex, media):
    folder = need_data("apis/replies-home-assistant/plex")
    for path, name in {
        "/": "plex_server_base",
        "/status/sessions": "session_base",
        "/hubs/search": "hubs_search",
        "/library/onDeck": "empty_payload",
        "/library/recentlyAdded": "library_tvshows_most_recent",
    }.items():
        plex.canned[path] = (folder / f"{name}.xml").read_text().replace("{user_id}", "1")
    [stream] = await media.value("plex_sessions")
    assert (stream["user"], stream["player"], stream["transcoding"]) == ("User 1", "SHIELD Android TV", True)
    assert (await media.value("plex_search", title="Movie 1"))[0]["id"] == 1
    assert await media.value("plex_on_deck") == []
    assert await media.value("plex_recently_added")


async def test_faults_name_the_setting(plex, media):
    plex.canned["/"] = "<html><body>A router's login page</body></html>"
    assert "PLEX_BASE_URL" in (await media.use("plex_sessions")).error
    for status in (503, 521):
        plex.canned["/"] = status
        assert f"Plex is not working ({status})" in (await media.use("plex_sessions")).error
    plex.token = "another"
    assert (await media.use("plex_sessions")).error == "Plex refused the token (401). Check PLEX_TOKEN."
    plex.stop()
    assert (await media.use("plex_sessions")).status == "unavailable"


async def test_details_list_every_actor(plex, media):
    plex.add("movie", "Magnolia", 1999, 8.0, "tmdb://334", [], actors := [f"Actor {n}" for n in range(30)])
    assert (await media.value("plex_details", title="Magnolia"))["actors"] == actors


async def test_a_title_search_goes_past_the_hits_that_plex_gives_at_once(plex, media):
    for number in range(205):
        plex.add("movie", f"Love {number}", 1800 + number, 7.0, f"tmdb://{9000 + number}", [], [])
    assert [item["title"] for item in await media.value("plex_search", title="Love", year=2004)] == [
        "Love 204"
    ]
