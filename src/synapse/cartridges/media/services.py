"""The configured services, and the tools that span them."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from typing_extensions import TypedDict

from synapse.cartridges.media.api import Address
from synapse.cartridges.media.arr import Arr, Days
from synapse.cartridges.media.listings import Dated, Download
from synapse.cartridges.media.parts import Record
from synapse.cartridges.media.plex import Plex
from synapse.cartridges.media.plex.inventory import PlexIndex
from synapse.cartridges.media.radarr import Radarr
from synapse.cartridges.media.sabnzbd import Sabnzbd
from synapse.cartridges.media.settings import MediaSettings
from synapse.cartridges.media.sonarr import Sonarr
from synapse.cartridges.media.titles import Kind, Title, exact_matches, label, list_titles, search_term
from synapse.errors import BadArguments, ConfigError, ToolError, Unavailable
from synapse.settings import Settings

T = TypeVar("T")
S = TypeVar("S", bound=Plex | Arr | Sabnzbd)

_INSTANCE = re.compile(r"(RADARR|SONARR)_([A-Z0-9]{1,20})_(?:BASE_URL|API_KEY)")
_MAX_DOWNLOADS = 50


class AllDownloads(TypedDict):
    total: int
    items: list[Download]
    paused: bool
    speed_mb_s: float | None
    truncated: bool
    faults: list[str]


class Upcoming(TypedDict):
    items: list[Dated]
    faults: list[str]


class ServiceStatus(TypedDict):
    service: str
    up: bool
    detail: str


class MediaServices:
    """The media services. One that is not configured, or is switched off in the config, is None."""

    def __init__(self, settings: Settings, mask: Callable[[str], str] = str) -> None:
        given = self.options = settings.section(MediaSettings)
        #: Masks secrets in a service's text before it is stored or announced.
        self.mask = mask
        off = {name for name, entry in settings.table("cartridges").items() if entry.value is False}

        def used(service: S) -> S | None:
            names = {service.address.prefix.lower(), service.name.split()[0].lower()}
            return service if service.address.configured and not names & off else None

        radarr = Address("Radarr", given.radarr_url, given.radarr_key)
        sonarr = Address("Sonarr", given.sonarr_url, given.sonarr_key)
        self.plex = used(Plex(Address("Plex", given.plex_url, given.plex_key)))
        self.sabnzbd = used(Sabnzbd(Address("SABnzbd", given.sabnzbd_url, given.sabnzbd_key)))
        arrs: list[Arr] = [
            Radarr(radarr, given.radarr_profile, given.radarr_folder),
            Sonarr(sonarr, given.sonarr_profile, given.sonarr_folder, given.sonarr_language),
            *_named_instances(settings),
        ]
        #: The main instances come first.
        self.arrs = [arr for arr in arrs if used(arr)]
        for arr in self.arrs:
            arr.is_extra = arr is not self.arr(arr.kind) and not self.arr(arr.kind).instance
        self.services: list[Plex | Arr | Sabnzbd] = [
            service for service in (self.plex, *self.arrs, self.sabnzbd) if service
        ]

    def arr(self, kind: Kind, instance: str | None = None) -> Arr:
        """Return the Radarr or Sonarr of this name, or with none the first. The main one's name is empty."""
        of_kind = [arr for arr in self.arrs if arr.kind == kind]
        service, nouns = ("Radarr", "Films") if kind == "movie" else ("Sonarr", "Series")
        name = (instance or "").lower().removeprefix(service.lower()).strip(" _")
        for arr in of_kind:
            if arr.instance == name or instance is None:
                return arr
        if not (name and of_kind):
            prefix = service.upper()
            raise ConfigError(f"{nouns} are not set up here. Set {prefix}_BASE_URL and {prefix}_API_KEY.")
        others = ", ".join(arr.instance for arr in of_kind if arr.instance)
        advice = f"Choose {others}, or leave it out." if others else "There is only the main one."
        raise BadArguments(f"There is no {service} instance called {name[:50]!r}. {advice}")

    def arrs_for(self, kind: Kind | None, instance: str | None, title: str) -> list[Arr]:
        """Return the services in which to look for a title whose kind may be unknown."""
        # Sonarr would take a film's TMDB id for that of some series.
        kind = kind or ("movie" if search_term(title).startswith("tmdb:") else None)
        kinds = [kind] if kind else list(dict.fromkeys(arr.kind for arr in self.arrs))
        found, errors = [], []
        for each in kinds:
            try:
                found.append(self.arr(each, instance or None))
            except (BadArguments, ConfigError) as error:
                errors.append(error)
        if not found:
            raise errors[0] if errors else ConfigError("Neither Radarr nor Sonarr is set up here.")
        return found

    async def in_library(
        self, title: str, kind: Kind | None, year: int | None, media_id: int | None, instance: str | None
    ) -> tuple[Arr, Title, Record]:
        """Return the one title of Radarr's or Sonarr's library that is meant, or raise `BadArguments`."""
        arrs = self.arrs_for(kind, instance, title)
        lists = await asyncio.gather(*(arr.candidates(title, year, media_id) for arr in arrs))
        found = [item for candidates in lists for item in candidates]
        if not (held := [item for item in exact_matches(found, title, year) or found if item["added"]]):
            raise BadArguments(f"{label(title, year)} is not in {' or '.join(arr.name for arr in arrs)}.")
        if len(held) > 1:
            listed = list_titles(held, ids=True)
            raise BadArguments(f"Several titles fit. Ask which, and pass its kind and id. {listed}")
        arr = next(arr for arr in arrs if arr.kind == held[0]["kind"])
        if (stored := await arr.stored(held[0]["id"])) is None:
            raise BadArguments(f"{label(title, year)} is not in {arr.name}.")
        return arr, held[0], stored

    async def plex_index(self) -> PlexIndex | None:
        """Return what Plex has now, or None if there is no Plex."""
        return await self.plex.inventory.read() if self.plex else None

    async def media_downloads(self) -> AllDownloads:
        """List what is downloading, from all services. `faults` names any that did not answer."""
        (queues, faults), (loaders, more) = await asyncio.gather(
            ask_each(self.arrs, lambda arr: arr.queue(_MAX_DOWNLOADS)),
            ask_each([self.sabnzbd] if self.sabnzbd else [], lambda sabnzbd: sabnzbd.queue(_MAX_DOWNLOADS)),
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
            truncated=any(queue["total"] > len(queue["items"]) for queue in listed),
            faults=faults + more,
        )

    async def media_upcoming(self, days: Days = 7) -> Upcoming:
        """List the films and episodes that are due, from today until `days` from now."""
        calendars, faults = await ask_each(self.arrs, lambda arr: arr.calendar(days))
        if not calendars:
            raise Unavailable(" ".join(faults) or "Neither Radarr nor Sonarr is set up.")
        items = [item for calendar in calendars for item in calendar]
        return Upcoming(items=sorted(items, key=lambda item: item["date"]), faults=faults)

    async def media_status(self) -> list[ServiceStatus]:
        """Check whether each of Plex, Radarr, Sonarr and SABnzbd is up."""

        async def status(service: Plex | Arr | Sabnzbd) -> ServiceStatus:
            try:
                return ServiceStatus(
                    service=service.name, up=True, detail=f"version {await service.version()}"
                )
            except (ToolError, ConfigError) as error:
                return ServiceStatus(service=service.name, up=False, detail=str(error))

        return list(await asyncio.gather(*map(status, self.services)))


def _named_instances(settings: Settings) -> list[Arr]:
    """Return a client for each pair of settings such as RADARR_4K_BASE_URL and RADARR_4K_API_KEY."""
    matches = (_INSTANCE.fullmatch(name) for name, _ in settings.variables())
    arrs: list[Arr] = []
    for service, name in sorted({(match[1], match[2]) for match in matches if match}):
        url, key, profile, folder, language = (
            settings.get(f"{service}_{name}_{part}")
            for part in ("BASE_URL", "API_KEY", "QUALITY_PROFILE", "ROOT_FOLDER", "LANGUAGE_PROFILE")
        )
        address = Address(f"{service.title()} {name}", url, key)
        arrs.append(
            Radarr(address, profile, folder)
            if service == "RADARR"
            else Sonarr(address, profile, folder, language)
        )
    return arrs


async def ask_each(services: Sequence[S], ask: Callable[[S], Awaitable[T]]) -> tuple[list[T], list[str]]:
    """Return the answers of the services that answer, and the errors of the rest."""
    answers, faults = [], []
    for ending in await asyncio.gather(*map(ask, services), return_exceptions=True):
        if isinstance(ending, ToolError | ConfigError):
            faults.append(str(ending))
        elif isinstance(ending, BaseException):
            raise ending
        else:
            answers.append(ending)
    return answers, faults
