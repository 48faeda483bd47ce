"""The configured services together, and the questions that span them."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from typing_extensions import TypedDict

from synapse.cartridges.media.api import Address
from synapse.cartridges.media.arr import Arr, Dated, Days, Download
from synapse.cartridges.media.plex import Plex
from synapse.cartridges.media.radarr import Radarr
from synapse.cartridges.media.sabnzbd import Sabnzbd
from synapse.cartridges.media.settings import MediaSettings
from synapse.cartridges.media.sonarr import Sonarr
from synapse.cartridges.media.titles import Kind
from synapse.errors import ConfigError, ToolError, Unavailable
from synapse.settings import Settings

T = TypeVar("T")
S = TypeVar("S", bound=Plex | Arr | Sabnzbd)


class AllDownloads(TypedDict):
    total: int
    items: list[Download]
    paused: bool
    speed_mb_s: float | None
    faults: list[str]


class Upcoming(TypedDict):
    items: list[Dated]
    faults: list[str]


class Status(TypedDict):
    service: str
    up: bool
    detail: str


class MediaServices:
    """A service that is not configured, or is switched off in the config, is None."""

    def __init__(self, settings: Settings) -> None:
        given = self.options = settings.section(MediaSettings)
        off = {name for name, entry in settings.table("cartridges").items() if entry.value is False}

        def used(service: S) -> S | None:
            return service if service.address.configured and service.name.lower() not in off else None

        radarr = Address("Radarr", given.radarr_url, given.radarr_key)
        sonarr = Address("Sonarr", given.sonarr_url, given.sonarr_key)
        self.plex = used(Plex(Address("Plex", given.plex_url, given.plex_key)))
        self.radarr = used(Radarr(radarr, given.radarr_profile, given.radarr_folder))
        self.sonarr = used(Sonarr(sonarr, given.sonarr_profile, given.sonarr_folder, given.sonarr_language))
        self.sabnzbd = used(Sabnzbd(Address("SABnzbd", given.sabnzbd_url, given.sabnzbd_key)))
        self.arrs: list[Arr] = [arr for arr in (self.radarr, self.sonarr) if arr]
        self.services: list[Plex | Arr | Sabnzbd] = [
            service for service in (self.plex, self.radarr, self.sonarr, self.sabnzbd) if service
        ]

    def arr(self, kind: Kind) -> Arr:
        """The service that fetches this kind."""
        for arr in self.arrs:
            if arr.kind == kind:
                return arr
        name, nouns = ("RADARR", "Films") if kind == "movie" else ("SONARR", "Series")
        raise ConfigError(f"{nouns} are not set up here. Set {name}_BASE_URL and {name}_API_KEY.")

    async def media_downloads(self) -> AllDownloads:
        """Everything that is downloading, from all services. `faults` names any that did not answer."""
        (queues, faults), (loaders, more) = await asyncio.gather(
            _each(self.arrs, lambda arr: arr.queue(50)),
            _each([self.sabnzbd] if self.sabnzbd else [], lambda sabnzbd: sabnzbd.queue(50)),
        )
        if not queues and not loaders:
            raise Unavailable(" ".join(faults + more) or "None of Radarr, Sonarr and SABnzbd is set up.")
        # SABnzbd lists the same downloads as Radarr and Sonarr, under their releases' names.
        listed = queues if any(queue["items"] for queue in queues) and not faults else [*queues, *loaders]
        return AllDownloads(
            total=sum(queue["total"] for queue in listed),
            items=[item for queue in listed for item in queue["items"]],
            paused=any(loader["paused"] for loader in loaders),
            speed_mb_s=loaders[0]["speed_mb_s"] if loaders else None,
            faults=faults + more,
        )

    async def media_upcoming(self, days: Days = 7) -> Upcoming:
        """The films and episodes that are due, from today until `days` from now."""
        calendars, faults = await _each(self.arrs, lambda arr: arr.calendar(days))
        if not calendars:
            raise Unavailable(" ".join(faults) or "Neither Radarr nor Sonarr is set up.")
        items = [item for calendar in calendars for item in calendar]
        return Upcoming(items=sorted(items, key=lambda item: item["date"]), faults=faults)

    async def media_status(self) -> list[Status]:
        """Whether each of Plex, Radarr, Sonarr and SABnzbd is up."""

        async def status(service: Plex | Arr | Sabnzbd) -> Status:
            try:
                return Status(service=service.name, up=True, detail=f"version {await service.version()}")
            except (ToolError, ConfigError) as error:
                return Status(service=service.name, up=False, detail=str(error))

        return list(await asyncio.gather(*map(status, self.services)))


async def _each(services: Sequence[S], ask: Callable[[S], Awaitable[T]]) -> tuple[list[T], list[str]]:
    """The answers of those that answer, and the errors of the rest."""
    answers, faults = [], []
    for ending in await asyncio.gather(*map(ask, services), return_exceptions=True):
        if isinstance(ending, ToolError | ConfigError):
            faults.append(str(ending))
        elif isinstance(ending, BaseException):
            raise ending
        else:
            answers.append(ending)
    return answers, faults
