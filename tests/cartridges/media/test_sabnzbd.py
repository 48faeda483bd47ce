import json
import threading
from pathlib import Path

import psutil
import pytest

import synapse.cartridges.media
from synapse import Synapse
from synapse.cartridges.media import doctor
from synapse.cartridges.media.api import Address
from synapse.cartridges.media.sabnzbd import Sabnzbd, speed_value
from synapse.core import Caller
from synapse.errors import BadArguments, Unavailable
from synapse.functions.file_format import read_function
from synapse.settings import Settings
from tests.fakes.arr_library import FILMS, film
from tests.fakes.runtimes import until
from tests.fakes.sites import Reply, Site


async def test_queue_pause_resume_and_speed_limit(sabnzbd, media):
    assert (await media.value("sabnzbd_queue"))["items"] == []
    assert await media.value("sabnzbd_history") == []
    sabnzbd.enqueue("Some.Film.2020")
    [item] = (await media.value("sabnzbd_queue"))["items"]
    assert (item["title"], item["status"], item["percent"]) == ("Some.Film.2020", "paused", 0)
    assert (await media.value("sabnzbd_pause", minutes=5))["paused"]
    assert not (await media.value("sabnzbd_resume"))["paused"]
    assert (await media.value("sabnzbd_set_speed_limit", limit="2.5 MB/s"))["limit_mb_s"] == 2.5
    assert "no maximum line speed" in (await media.use("sabnzbd_set_speed_limit", limit="50%")).error
    sabnzbd.api("set_config", section="misc", keyword="bandwidth_max", value="10M")
    assert (await media.value("sabnzbd_set_speed_limit", limit="50%"))["limit_mb_s"] == 5
    assert (await media.value("sabnzbd_set_speed_limit", limit="off"))["limit_mb_s"] is None
    assert (await media.use("sabnzbd_pause", Caller("ann"))).status == "denied"
    ends = [
        end
        for c in psutil.Process(sabnzbd.process.pid).net_connections()
        for end in (c.laddr, c.raddr)
        if end
    ]
    assert {end.ip for end in ends} == {"127.0.0.1"}


async def test_a_failed_download_is_in_the_history_with_its_reason(sabnzbd, media):
    sabnzbd.enqueue("Broken.Film")
    slot = next(
        s for s in json.loads(sabnzbd.api("queue"))["queue"]["slots"] if s["filename"] == "Broken.Film"
    )
    sabnzbd.api("queue", name="resume", value=slot["nzo_id"])
    [file] = json.loads(sabnzbd.api("get_files", value=slot["nzo_id"]))["files"]
    sabnzbd.api("queue", name="delete_nzf", value=slot["nzo_id"], value2=file["nzf_id"])
    [item] = await until(lambda: media.value("sabnzbd_history", failed_only=True))
    assert (item["title"], item["status"]) == ("Broken.Film", "failed") and item["problem"]


async def test_an_indexers_key_is_left_out_of_a_downloads_name(sabnzbd, media):
    released = threading.Event()

    def hold(_):
        released.wait(60)
        return Reply("Gone", 404)

    async def named(listing):
        found = await media.value(listing)
        items = found["items"] if listing == "sabnzbd_queue" else found
        return [item["title"] for item in items if "Linked" in item["title"]]

    with Site(otherwise=hold) as indexer:
        sabnzbd.api("addurl", name=f"{indexer.url}/getnzb/1.nzb&r=secret?apikey=secret", nzbname="Linked")
        try:
            assert await named("sabnzbd_queue") == ["Linked - Trying to fetch NZB from 127.0.0.1"]
        finally:
            released.set()
        assert await until(lambda: named("sabnzbd_history")) == ["Linked - 127.0.0.1"]


async def test_jobs_that_sonarr_has_archived_are_in_the_history():
    """The installed SABnzbd may predate the archive, so this stand-in lists jobs as version 4.3 does."""

    def history(request):
        job = {"nzo_id": "b", "name": "Kept", "status": "Failed", "completed": 1}
        if "archive=1" in str(request.body):
            job = {"nzo_id": "a", "name": "Archived", "status": "Completed", "completed": 2}
        return Reply(json.dumps({"history": {"slots": [job]}}))

    with Site(otherwise=history) as site:
        client = Sabnzbd(Address("SABnzbd", site.url, "key"))
        assert [job["title"] for job in await client.history()] == ["Archived", "Kept"]
        assert [job["title"] for job in await client.history(limit=1)] == ["Archived"]
        await client.close()


async def test_a_refused_address_is_not_blamed_on_the_key():
    denied = Reply("External internet access denied - https://sabnzbd.org/access-denied", 403)
    with Site(otherwise=denied) as site:
        client = Sabnzbd(Address("SABnzbd", site.url, "key"))
        with pytest.raises(Unavailable, match="local_ranges"):
            await client.version()
        await client.close()


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("5M", "5120K"),
        ("500 kb/s", "500K"),
        ("40 Mbps", "4883K"),
        ("40 Mbit/s", "4883K"),
        ("5 MBps", "5120K"),
    ],
)
def test_speeds(typed, sent):
    assert speed_value(typed) == sent


@pytest.mark.parametrize("typed", ["5", "-1M", "150%", "0%", "1,5 MB/s", "fast", "0.1K", ""])
def test_a_doubtful_speed_is_refused(typed):
    with pytest.raises(BadArguments):
        speed_value(typed)


async def test_doctor_checks_each_service(plex, radarr, sonarr, sabnzbd, monkeypatch):
    radarr.folders.append({"id": 2, "path": "/kids"})
    sonarr.folders.clear()
    monkeypatch.setenv("SABNZBD_API_KEY", "the-weaker-nzb-key")
    found = {check.name: (check.status, check.detail) for check in await doctor.check(Settings())}
    assert found == {
        "plex": ("ok", "Version 1.41.3."),
        "radarr": ("ok", "Version 5.14.0.9383. A moderator chooses the root folder of each request."),
        "sonarr": ("fail", "Sonarr has no root folder. Add one in its settings."),
        "sabnzbd": ("fail", "SABnzbd refused the API key (403). Check SABNZBD_API_KEY."),
    }


async def test_every_ready_made_example_is_answered_with_no_model(plex, radarr, sonarr, sabnzbd, model):
    plex.play("bob")
    radarr.queue = [
        {"movie": FILMS[0], "size": 400, "sizeleft": 100, "status": "downloading", "timeleft": "00:05:00"}
    ]
    radarr.catalogue.append(film(335, "Once Upon a Time in the West", 1968))
    radarr.catalogue.append(film(4348, "Pride and Prejudice", 2005))
    plex.add("movie", "Once Upon a Time in the West", 1968, 8.5, "tmdb://335", [], [])
    plex.add("movie", "Hundreds of Beavers", 2022, 7.6, "tmdb://1019939", [], [])
    async with Synapse(approve=lambda _: True) as app:
        for file in sorted(Path(synapse.cartridges.media.__file__).parent.glob("**/ready/*.py")):
            for example in read_function(file.read_text())[1]:
                result = await app.ask(example.request)
                assert (result.status, result.function, result.model_calls) == ("done", file.stem, 0), result
        ann = Caller("ann")
        assert (
            "- Alien (1979): 75%, downloading, 00:05:00 left"
            in (await app.ask("What's downloading?", caller=ann)).answer
        )
        assert (
            await app.ask("is Galaxy Quest on plex?", caller=ann)
        ).answer == "In Plex:\n- Galaxy Quest (1999)"
        sonarr.stop()
        assert "Sonarr cannot be reached" in (await app.ask("what's downloading?")).answer
