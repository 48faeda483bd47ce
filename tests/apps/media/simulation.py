"""A seeded simulation of requests, downloads, deletions, outages and restarts, checked against the stand-ins.

`python -m benchmarks.media_requests` runs it in full and prints its counts. What each state and notice
should be is worked out here from the stand-ins' own records, with none of the cartridge's code.
"""

import asyncio
import contextlib
import os
import random
import re
import tempfile
import time
from collections import Counter, defaultdict

from synapse.apps.media.watchdog import Watchdog
from synapse.cartridges.media import request_store
from synapse.core import Caller
from synapse.store.tables.media import requests as table
from tests.fakes.arr import Arr
from tests.fakes.arr_library import film, show
from tests.fakes.media import open_media, take_announcements
from tests.fakes.plex import Plex

PEOPLE = [Caller(f"person:{number}") for number in range(8)]
MOD = Caller("mod", "moderator")
ENV = {"SYNAPSE_REQUEST_QUOTA": "0", "SYNAPSE_REQUEST_AUTO_APPROVE": "person:0,person:1"}
PER_ROUND = 25


class Simulation:
    def __init__(self, plex, radarr, sonarr, count, seed):
        self.plex, self.arrs, self.count = plex, {"movie": radarr, "series": sonarr}, count
        self.random, self.events = random.Random(seed), Counter()
        radarr.catalogue = [film(10_000 + n, f"Film {n}", 2000) for n in range(count)]
        sonarr.catalogue = [show(10_000 + n, f"Show {n}", 2000, 2) for n in range(count // 4)]
        #: Each notice is (kind, request id, subject, person). Due: true at a clean check. Possible: true at any time.
        self.due, self.possible, self.sent = set(), set(), Counter()
        #: The seasons that each request has been seen to have whole.
        self.arrived = defaultdict(set)
        self.denied, self.accepted = set(), set()

    async def run(self):
        while True:
            async with open_media() as self.media:
                self.events["restarts"] += 1
                for _ in range(3):
                    if len(await self.requests()) >= self.count:
                        await self.check(clean=True)
                        return await self.verify_notices()
                    await self.round()
                await self.crash()

    async def round(self):
        for _ in range(min(PER_ROUND, self.count - len(await self.requests()))):
            with self.outage(0.05):
                await self.ask()
        for request in await self.requests():
            if request.status == "pending" and self.random.random() < 0.8:
                with self.outage(0.1):
                    await self.moderate(request)
        await self.check(clean=True)
        self.download()
        with self.outage(0.5) as broken:
            await self.check(clean=not broken)
        self.plex.scan(*self.arrs.values())
        await self.check(clean=True)

    async def requests(self):
        return await self.media.db.read(request_store.find)

    @contextlib.contextmanager
    def outage(self, chance):
        broken = self.random.random() < chance and self.random.choice([self.plex, *self.arrs.values()])
        if broken is self.plex:
            self.plex.canned["/library/sections"] = self.random.choice([503, "<html/>"])
        elif broken:
            broken.failure = self.random.choice([503, "", '[{"x": 1}]', "{"])
        self.events["outages"] += bool(broken)
        yield broken
        self.plex.canned.clear()
        for arr in self.arrs.values():
            arr.failure = None

    async def call(self, caller, kind, media_id, seasons):
        which = {"tmdb_id": media_id} if kind == "movie" else {"tvdb_id": media_id, "seasons": seasons}
        outcome = await self.media.use(f"request_{kind}", caller, title="x", **which)
        assert outcome.ok or outcome.error.startswith("Nothing was requested"), outcome
        if outcome.ok and outcome.value["request_id"]:
            self.accepted.add((outcome.value["request_id"], caller.id))

    async def ask(self):
        person, kind = self.random.choice(PEOPLE), self.random.choice(["movie", "movie", "series"])
        arr = self.arrs[kind]
        if self.random.random() < 0.1:
            await self.media.value("notify_me", person, by=self.random.choice(["dm", "channel"]))
        media_id = self.random.choice(arr.catalogue)[arr.id_key]
        await self.call(person, kind, media_id, self.random.choice([[1], [2], [1, 2]]))

    async def moderate(self, request):
        if self.random.random() < 0.85:
            await self.call(MOD, request.kind, request.media_id, request.seasons)
        elif (await self.media.use("deny_request", MOD, request_id=request.id, reason="No")).ok:
            self.denied.add(request.id)
            self.due |= {("denied", request.id, None, person) for person in request.wanted_by}

    def download(self):
        """Move every title one step on: its downloads end, new ones start, and now and then it is deleted."""
        chance = self.random.random
        for arr in self.arrs.values():
            for download in dict.fromkeys(item["downloadId"] for item in arr.queue):
                if (roll := chance()) < 0.15:
                    arr.fail(download, f"broken {download}")
                    self.events["failed downloads"] += 1
                elif roll < 0.9:
                    arr.finish(download)
                    self.events["imports"] += 1
            queued = {item[arr.part_key] for item in arr.queue}
            for stored in list(arr.library):
                media_id = stored[arr.id_key]
                for part in arr.parts(media_id):
                    if (
                        part["monitored"]
                        and not part["hasFile"]
                        and part["id"] not in queued
                        and chance() < 0.7
                    ):
                        arr.grab(media_id, part.get("seasonNumber"), [part.get("episodeNumber")])
                if (roll := chance()) < 0.01:
                    arr.remove(stored)
                elif roll < 0.025:
                    arr.unmonitor_deleted = chance() < 0.5
                    arr.delete(media_id, self.random.choice([1, 2]), self.random.choice([None, [1]]))
                self.events["deletions"] += roll < 0.025

    async def crash(self):
        """Change the world, and cancel a check part of the way through."""
        self.download()
        self.plex.scan(*self.arrs.values())
        await self.expect(clean=False)
        checking = asyncio.create_task(Watchdog(self.media.cartridge, self.media.db).check())
        await asyncio.wait([checking], timeout=self.random.uniform(0.02, 0.3))
        checking.cancel()
        await asyncio.wait([checking])

    async def check(self, clean):
        cartridge = self.media.cartridge
        await self.media.db.execute(table.update().where(request_store.UNSENT).values(due_at=0))
        while clean and (due := await cartridge.fulfilment.due()):
            await asyncio.gather(*map(cartridge.fulfilment.send, due))
        await Watchdog(cartridge, self.media.db).check()
        await self.expect(clean)

    async def expect(self, clean):
        """Note the notices that the world now calls for. After a clean check, compare the states too."""
        listed = defaultdict(set)
        for title in self.plex.titles.values():
            listed[title["guid"]] |= title["files"].keys()
        for request in await self.requests():
            if request.id in self.denied:
                assert request.status == "denied"
            elif request.tracked or request.status != "removed":
                self.expect_request(request, listed, clean)

    def expect_request(self, request, listed, clean):
        arr, seasons = self.arrs[request.kind], request.seasons or [0]
        in_plex = {place for place in listed[f"{arr.id_key[:4]}://{request.media_id}"] if place[0] in seasons}
        whole = {n for n in seasons if sum(season == n for season, _ in in_plex) == (3 if n else 1)}
        parts = [part for n in seasons for part in arr.parts(request.media_id, n)]
        missing = [p for p in parts if (p.get("seasonNumber", 0), p.get("episodeNumber", 0)) not in in_plex]
        wanted = {part["id"] for part in missing if part["monitored"] and not part["hasFile"]}
        latest = {event[arr.part_key]: event for event in arr.history if event[arr.part_key] in wanted}
        failed = [
            event["downloadId"]
            for event in latest.values()
            if event["eventType"] == "downloadFailed" and event["id"] > (request.history_from or 0)
        ]
        downloading = {part["id"] for part in missing} & {item[arr.part_key] for item in arr.queue}
        if request.status == "pending" and whole != set(seasons):
            return
        for person in request.wanted_by:
            ready = {("ready", request.id, n, person) for n in whole - self.arrived[request.id]}
            self.possible |= ready
            self.due |= ready if clean else set()
        if not clean:
            return
        self.arrived[request.id] |= whole
        awaited = [part for part in missing if part.get("seasonNumber", 0) not in request.delivered]
        if failed and not downloading:
            self.due.add(("any failure", request.id, None, "moderators"))
        expected = next(
            state
            for state, holds in (
                ("available", whole == set(seasons)),
                ("partly available", in_plex),
                ("failed", failed and not downloading),
                ("downloading", downloading or any(part["hasFile"] for part in awaited)),
                ("approved", any(part["monitored"] for part in awaited)),
                ("removed", True),
            )
            if holds
        )
        assert request.status == expected, (request, parts, in_plex)
        self.events["states compared"] += 1

    async def verify_notices(self):
        requests = {request.id: request for request in await self.requests()}
        assert all(person in requests[number].wanted_by for number, person in self.accepted)
        for message in await take_announcements(self.media, "public", "private", "moderators"):
            if not message.key.startswith("request:"):
                continue
            number, kind = int(message.key.split(":")[1]), message.key.split(":")[2]
            subjects = [None]
            if kind == "ready":
                subjects = [int(n) for n in re.findall(r"\d", message.text.partition("season")[2])] or [0]
            elif kind == "failed":
                subjects = re.findall(r"nzo_\d+", message.text)
            people = ["moderators"] if message.destination == "moderators" else message.mentions
            self.sent.update((kind, number, subject, person) for subject in subjects for person in people)
        assert [notice for notice, times in self.sent.items() if times > 1] == []
        failures = [notice for notice in self.sent if notice[0] == "failed"]
        told = {*self.sent, *(("any failure", number, None, person) for _, number, _, person in failures)}
        assert self.due - told == set()
        assert {n for n in self.sent if n[0] in ("ready", "denied")} - self.due - self.possible == set()
        for _, number, download, _ in failures:
            first = next(iter(requests[number].wanted_by))
            assert {("failed", number, download, person) for person in (first, "moderators")} <= told
        states, notices = Counter(r.status for r in requests.values()), Counter(n[0] for n in self.sent)
        return {"requests": len(requests), **self.events, "states": dict(states), "notices": dict(notices)}


def main(count, seed):
    with (
        tempfile.TemporaryDirectory() as home,
        Plex() as plex,
        Arr("Radarr") as radarr,
        Arr("Sonarr") as sonarr,
    ):
        os.chdir(home)
        os.environ.update({**ENV, **plex.env, **radarr.env, **sonarr.env})
        os.environ.update(
            SYNAPSE_HOME=home, SYNAPSE_DATABASE_URL="", SYNAPSE_DB_PATH=f"{home}/db", SYNAPSE_EMBEDDER="none"
        )
        print(
            asyncio.run(Simulation(plex, radarr, sonarr, count, seed).run()),
            f"{time.process_time():.0f} CPU s",
        )
