"""The client code that Radarr and Sonarr share. Their APIs differ mostly in their nouns."""

from __future__ import annotations

import abc
import asyncio
import datetime
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Annotated, Any, ClassVar

from annotated_types import Interval

from synapse.cartridges.media.api import Address, Api, Limit, reads_reply
from synapse.cartridges.media.listings import Added, Dated, DatedListing, Download, Health, Options, Queue
from synapse.cartridges.media.parts import MediaFile, Part, Record, queue_problem, read_activity
from synapse.cartridges.media.titles import Kind, Title, label, list_titles, narrow, search_term, shorten
from synapse.core import Cartridge
from synapse.errors import BadArguments, ConfigError

Days = Annotated[int, Interval(ge=0, le=366)]

_PAGE = 250
_RECENT_EVENTS = 50


class NeedsChoice(BadArguments):
    """There are several quality profiles or root folders. `choices` has the names, by parameter."""

    def __init__(self, service: Address, choices: dict[str, list[str]]) -> None:
        listed = "; ".join(f"{parameter}: {', '.join(names)}" for parameter, names in choices.items())
        settings = " and ".join(f"{service.prefix}_{parameter.upper()}" for parameter in choices)
        super().__init__(f"{service.name} needs a choice of {listed}. Ask which, or set {settings}.")
        self.choices = choices


class Arr(abc.ABC):
    """One Radarr or Sonarr. `cartridge` lists the methods that are tools."""

    kind: ClassVar[Kind]
    #: The resource's path, and the key of its id in the public database.
    resource: ClassVar[str]
    id_key: ClassVar[str]
    #: The resource of its files.
    file_resource: ClassVar[str]
    #: Query parameters that have the film, or the series and episode, included in a record.
    includes: ClassVar[dict[str, bool]]

    def __init__(self, address: Address, profile: str | None, folder: str | None) -> None:
        self.address = address
        self.name = address.name
        #: The name of a further instance, such as "4k". It is empty for the main one.
        self.instance = self.name.partition(" ")[2].lower()
        #: Whether a main instance exists besides this one.
        self.is_extra = False
        self._api = Api(address)
        self._defaults = {"quality_profile": profile, "root_folder": folder}

    @abc.abstractmethod
    def describe(self, record: Record) -> str:
        """Name the film or episode of a queue or history record."""

    @abc.abstractmethod
    def parts(self, stored: Record) -> Awaitable[list[Part]]:
        """Return the film, or the episodes, of a title in the library."""

    @abc.abstractmethod
    async def monitor_and_search(self, stored: Record, parts: Sequence[Part]) -> None:
        """Monitor a film or some episodes, and search for them."""

    @abc.abstractmethod
    async def unmonitor(self, stored: Record, seasons: Sequence[int]) -> None:
        """Stop fetching some seasons, or with none the whole title."""

    @abc.abstractmethod
    async def _wanted(self, limit: int) -> DatedListing: ...

    @abc.abstractmethod
    async def _releases(self, start: str, end: str) -> list[Dated]: ...

    @abc.abstractmethod
    def add_tool(self) -> Callable[..., Awaitable[Added]]: ...

    def cartridge(self) -> Cartridge:
        cartridge = Cartridge(prefix := self.address.prefix.lower())
        nouns = {"movie": "films", "series": "series"}[self.kind]

        def add(method: Callable[..., Any], **options: Any) -> None:
            doc = f"{self.name} ({nouns}): {method.__doc__}"
            cartridge.tool(name=f"{prefix}_{method.__name__}", doc=doc, **options)(method)

        for method in (self.lookup, self.queue, self.calendar, self.missing, self.history):
            add(method, effect="read", role="requester")
        for inspection in (self.health, self.options):
            add(inspection, effect="read", role="moderator")
        cartridge.tool(name=self.add_tool_name, effect="write", role="moderator")(self.add_tool())
        cartridge.close = self.close
        return cartridge

    @property
    def add_tool_name(self) -> str:
        return f"{self.address.prefix.lower()}_{self.add_tool().__name__}"

    async def close(self) -> None:
        await self._api.close()

    async def send(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        headers = {"X-Api-Key": self.address.key}
        return await self._api.send(method, f"/api/v3/{path}", query=query, headers=headers, json=body)

    async def get_list(self, path: str, **query: Any) -> list[Record]:
        return self._as_records(path, await self.send("GET", path, **query))

    def _as_records(self, path: str, value: Any) -> list[Record]:
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            raise self.address.misplaced(f"answered {path} in an unknown form")
        return value

    async def get_object(self, path: str, **query: Any) -> Record:
        return self._as_records(path, [await self.send("GET", path, **query)])[0]

    async def records(self, path: str, **query: Any) -> AsyncIterator[Record]:
        """Yield a paged resource's records, fetching each page when it is reached."""
        number, seen = 1, 0
        total, records = await self._page(path, number, _PAGE, **query)
        while records:
            for record in records:
                yield record
            number, seen = number + 1, seen + len(records)
            records = (await self._page(path, number, _PAGE, **query))[1] if seen < total else []

    async def _page(self, path: str, number: int, size: int, **query: Any) -> tuple[int, list[Record]]:
        page = await self.get_object(path, page=number, pageSize=size, **query)
        records = self._as_records(path, page.get("records"))
        return int(page.get("totalRecords", len(records))), records[:size]

    def summary(self, record: Record) -> Title:
        posters = [i.get("remoteUrl") for i in record.get("images") or [] if i.get("coverType") == "poster"]
        links = [link for link in (record.get("remotePoster"), *posters) if str(link).startswith("http")]
        return Title(
            kind=self.kind,
            id=int(record[self.id_key]),
            title=str(record.get("title") or "Untitled"),
            year=int(record.get("year") or 0) or None,
            overview=shorten(str(record.get("overview") or ""), 300),
            poster=links[0] if links else None,
            seasons=sorted(
                int(s["seasonNumber"]) for s in record.get("seasons") or [] if s.get("seasonNumber")
            ),
            added=bool(record.get("id")),
        )

    async def search(self, term: str) -> list[Record]:
        found = await self.get_list(f"{self.resource}/lookup", term=term)
        if not all("title" in record for record in found):
            raise self.address.misplaced("answered a search in an unknown form")
        return [record for record in found if record.get(self.id_key)]

    @reads_reply
    async def candidates(self, title: str, year: int | None, media_id: int | None) -> list[Title]:
        """Return the candidates for a title or an id. A single result is an unambiguous match."""
        if media_id is not None:
            if not 0 < media_id < 2**31:
                raise BadArguments(f"{media_id} is not an id from {self.address.prefix.lower()}_lookup.")
            found = await self.search(f"{self.id_key.removesuffix('Id')}:{media_id}")
            return [self.summary(record) for record in found if record[self.id_key] == media_id][:1]
        term = search_term(title)
        meant = narrow([self.summary(record) for record in await self.search(term)], title, year)
        if year and not meant:  # A common title's first page may lack that year.
            meant = narrow(
                [self.summary(record) for record in await self.search(f"{term} {year}")], title, year
            )
        return meant

    async def only(self, title: str, year: int | None, media_id: int | None) -> Title:
        found = await self.candidates(title, year, media_id)
        if not found:
            raise BadArguments(f"{self.name} finds nothing for {label(title or str(media_id), year)}.")
        if len(found) > 1:
            raise BadArguments(
                f"Several titles fit. Ask which, and pass its id. {list_titles(found, ids=True)}"
            )
        return found[0]

    async def stored(self, media_id: int) -> Record | None:
        """Return the library's record of a title. Older versions ignore the filter, and send everything."""
        found = await self.get_list(self.resource, **{self.id_key: media_id})
        if not all(type(record.get(key)) is int for record in found for key in ("id", self.id_key)):
            raise self.address.misplaced(f"answered {self.resource} in an unknown form")
        if stored := next((record for record in found if record[self.id_key] == media_id), None):
            self._as_records(self.resource, stored.get("seasons") or [])
        return stored

    @reads_reply
    async def queue_by_title(self) -> dict[int, list[Record]]:
        """Return the whole queue, by the library's id of each film or series."""
        queue = defaultdict(list)
        records = [record async for record in self.records("queue")]
        read_activity(records, [])  # A malformed record fails here, where the error can name the service.
        for record in records:
            queue[record.get(f"{self.resource}Id") or 0].append(record)
        return queue

    @reads_reply
    async def changed_titles(self, after: int | None) -> tuple[int, set[int] | None]:
        """Return the latest history event's id, and the titles with events since `after`. None means any title."""
        _, events = await self._page(
            "history", 1, _RECENT_EVENTS, sortKey="date", sortDirection="descending", **self.includes
        )
        last = max((int(event["id"]) for event in events), default=0)
        new = [event for event in events if event["id"] > (after or 0)]
        # Events can share a time, so a page that is mostly new may lack some.
        if after is None or last < after or len(new) > _RECENT_EVENTS // 2:
            return last, None
        return last, {(event.get(self.resource) or {}).get(self.id_key, 0) for event in new}

    @reads_reply
    async def title_history(self, stored: Record) -> list[Record]:
        history = await self.get_list(f"history/{self.resource}", **{f"{self.resource}Id": stored["id"]})
        read_activity([], history)
        return history

    @reads_reply
    async def files(self, stored: Record, seasons: Sequence[int] = ()) -> list[MediaFile]:
        """Return the files of some seasons, or with none of the whole title."""
        records = await self.get_list(self.file_resource, **{f"{self.resource}Id": stored["id"]})
        records = [record for record in records if not seasons or record["seasonNumber"] in seasons]
        return sorted(map(MediaFile.from_record, records), key=lambda file: file.path)

    async def delete_file(self, file: MediaFile) -> None:
        await self.send("DELETE", f"{self.file_resource}/{file.id}")

    async def delete_title(self, stored: Record) -> None:
        """Remove a title from the library, and delete its folder."""
        await self.send("DELETE", f"{self.resource}/{stored['id']}", deleteFiles=True)

    async def block_release(self, grab_id: int) -> None:
        """Put the release of a `grabbed` history event on the blocklist."""
        await self.send("POST", f"history/failed/{grab_id}")

    @reads_reply
    async def placement(self, quality_profile: str | None, root_folder: str | None) -> Record:
        """Return a new title's profile and folder: those given, else those configured, else the only ones."""
        profiles, folders = await asyncio.gather(self.get_list("qualityprofile"), self.get_list("rootfolder"))
        chosen, choices = {}, {}
        for parameter, given, listed, key in (
            ("quality_profile", quality_profile, profiles, "name"),
            ("root_folder", root_folder, folders, "path"),
        ):
            if wanted := given or self._defaults[parameter]:
                chosen[key] = self.named(parameter, listed, key, wanted, configured=not given)
            elif len(listed) == 1:
                chosen[key] = listed[0]
            elif not listed:
                raise ConfigError(
                    f"{self.name} has no {parameter.replace('_', ' ')}. Add one in its settings."
                )
            else:
                choices[parameter] = [item[key] for item in listed]
        if choices:
            raise NeedsChoice(self.address, choices)
        return {"qualityProfileId": chosen["name"]["id"], "rootFolderPath": chosen["path"]["path"]}

    def named(
        self, parameter: str, listed: list[Record], key: str, wanted: str, *, configured: bool
    ) -> Record:
        def loose(text: str) -> str:
            return text.strip().rstrip("/\\").casefold()

        found = [item for item in listed if item[key] == wanted]
        found += [item for item in listed if loose(item[key]) == loose(wanted)]
        found += [item for item in listed if str(item["id"]) == wanted]
        if found:
            return found[0]
        known = f"{self.name} has: {', '.join(item[key] for item in listed) or 'none'}."
        if configured:
            raise ConfigError(f"{self.address.prefix}_{parameter.upper()} is {wanted!r}, but {known}")
        raise BadArguments(f"There is no {parameter.replace('_', ' ')} {wanted!r}. {known}")

    @reads_reply
    async def lookup(self, title: str, limit: Limit = 8) -> list[Title]:
        """search all that exist, by title or IMDb link. `added` means that it is already in the library."""
        return [self.summary(record) for record in (await self.search(search_term(title)))[:limit]]

    @reads_reply
    async def queue(self, limit: Limit = 20) -> Queue:
        """what is downloading or waiting to be imported."""
        total, records = await self._page("queue", 1, limit, **self.includes)
        return Queue(total=total, items=[self.download(record) for record in records])

    def download(self, record: Record) -> Download:
        size, left = record.get("size") or 0, record.get("sizeleft") or 0
        return Download(
            title=self.describe(record),
            status=str(record.get("status") or "unknown").lower(),
            percent=round(100 * (size - left) / size, 1) if size else 0.0,
            size_gb=round(size / 2**30, 2),
            time_left=record.get("timeleft"),
            problem=queue_problem(record),
        )

    @reads_reply
    async def calendar(self, days: Days = 7, days_back: Days = 0) -> list[Dated]:
        """monitored releases from today until `days` from now, by local date."""
        today = datetime.date.today()
        first, last = today - datetime.timedelta(days_back), today + datetime.timedelta(days)
        # A day to spare on each side: the service's dates are in UTC.
        bounds = (f"{day}T00:00:00Z" for day in (first - datetime.timedelta(1), last + datetime.timedelta(2)))
        releases = [
            item for item in await self._releases(*bounds) if str(first) <= item["date"][:10] <= str(last)
        ]
        return sorted(releases, key=lambda item: item["date"])

    @reads_reply
    async def missing(self, limit: Limit = 20) -> DatedListing:
        """what is monitored and has no file yet."""
        return await self._wanted(limit)

    @reads_reply
    async def history(self, limit: Limit = 20) -> DatedListing:
        """the latest grabs, imports, failures and deletions."""
        total, records = await self._page(
            "history", 1, limit, sortKey="date", sortDirection="descending", **self.includes
        )
        items = [
            Dated(title=self.describe(r), date=local_time(r.get("date")), event=r.get("eventType", "unknown"))
            for r in records
        ]
        return DatedListing(total=total, items=items)

    @reads_reply
    async def health(self) -> Health:
        """its version, and the problems that it reports."""
        version = await self.version()
        problems = [f"{item.get('type')}: {item.get('message')}" for item in await self.get_list("health")]
        return Health(version=version, problems=problems)

    @reads_reply
    async def version(self) -> str:
        status = await self.get_object("system/status")
        if (app := status.get("appName")) in {"Radarr", "Sonarr", "Lidarr", "Prowlarr"} - {
            self.name.split()[0]
        }:
            raise ConfigError(f"{self.address.url_setting} leads to {app}, not {self.name}.")
        return str(status["version"])

    @reads_reply
    async def options(self) -> Options:
        """the quality profiles and root folders to choose from when adding."""
        profiles, folders = await asyncio.gather(self.get_list("qualityprofile"), self.get_list("rootfolder"))
        return Options(
            quality_profiles=[p["name"] for p in profiles], root_folders=[f["path"] for f in folders]
        )


def local_time(stamp: str | None) -> str:
    """Format a service's UTC time in this machine's zone."""
    return f"{datetime.datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}" if stamp else ""
