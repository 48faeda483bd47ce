"""What Radarr and Sonarr have in common: one API, with different nouns."""

from __future__ import annotations

import abc
import asyncio
import datetime
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any, ClassVar, Literal

from annotated_types import Interval
from typing_extensions import TypedDict

from synapse.cartridges.media.api import Address, Api, Limit
from synapse.cartridges.media.titles import Kind, Title, label, narrow, search_term
from synapse.core import Cartridge
from synapse.errors import BadArguments, ConfigError

Record = dict[str, Any]
Days = Annotated[int, Interval(ge=0, le=366)]

_PAGE = 100
_MAX_PAGES = 100


class Download(TypedDict):
    title: str
    status: str
    percent: float
    size_gb: float
    time_left: str | None
    problem: str | None


class Queue(TypedDict):
    total: int
    items: list[Download]


class Dated(TypedDict):
    title: str
    date: str
    event: str


class Listing(TypedDict):
    total: int
    items: list[Dated]


class Health(TypedDict):
    version: str
    problems: list[str]


class Options(TypedDict):
    quality_profiles: list[str]
    root_folders: list[str]


class Added(TypedDict):
    status: Literal["added", "monitored", "already_there"]
    title: str


class NeedsChoice(BadArguments):
    """There are several quality profiles or root folders. `choices` has the names, by parameter."""

    def __init__(self, service: str, choices: dict[str, list[str]]) -> None:
        listed = "; ".join(f"{parameter}: {', '.join(names)}" for parameter, names in choices.items())
        settings = " and ".join(f"{service}_{parameter}".upper() for parameter in choices)
        super().__init__(f"{service} needs a choice of {listed}. Ask which, or set {settings}.")
        self.choices = choices


class Arr(abc.ABC):
    """The client, whose public methods with docstrings for a model are its tools."""

    kind: ClassVar[Kind]
    #: The resource's path, and the key of its id in the public database.
    resource: ClassVar[str]
    id_key: ClassVar[str]
    #: Query parameters that have the film, or the series and episode, included in a record.
    includes: ClassVar[dict[str, bool]]

    def __init__(self, address: Address, profile: str | None, folder: str | None) -> None:
        self.address = address
        self.name = address.name
        self._api = Api(address)
        self._defaults = {"quality_profile": profile, "root_folder": folder}

    @abc.abstractmethod
    def describe(self, record: Record) -> str:
        """What a record of the queue or the history is about."""

    @abc.abstractmethod
    async def _wanted(self, limit: int) -> Listing: ...

    @abc.abstractmethod
    async def _releases(self, start: str, end: str) -> list[Dated]: ...

    @abc.abstractmethod
    def _add_tool(self) -> Callable[..., Any]: ...

    def cartridge(self) -> Cartridge:
        cartridge = Cartridge(prefix := self.name.lower())
        nouns = {"movie": "films", "series": "series"}[self.kind]

        def add(method: Callable[..., Any], **options: Any) -> None:
            doc = f"{self.name} ({nouns}): {method.__doc__}"
            cartridge.tool(name=f"{prefix}_{method.__name__}", doc=doc, **options)(method)

        for method in (self.lookup, self.queue, self.calendar, self.missing, self.history):
            add(method, effect="read", role="requester")
        for inspection in (self.health, self.options):
            add(inspection, effect="read", role="moderator")
        adding = self._add_tool()
        cartridge.tool(name=f"{prefix}_{adding.__name__}", effect="write", role="moderator")(adding)
        cartridge.close = self.close
        return cartridge

    async def close(self) -> None:
        await self._api.close()

    async def send(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        headers = {"X-Api-Key": self.address.key}
        return await self._api.send(method, f"/api/v3/{path}", query=query, headers=headers, json=body)

    async def get_list(self, path: str, **query: Any) -> list[Record]:
        reply = await self.send("GET", path, **query)
        if not isinstance(reply, list | None):
            raise self.address.misplaced(f"answered {path} in an unknown form")
        return reply or []

    async def get_object(self, path: str, **query: Any) -> Record:
        reply = await self.send("GET", path, **query)
        if not isinstance(reply, dict):
            raise self.address.misplaced(f"answered {path} in an unknown form")
        return reply

    async def records(self, path: str, **query: Any) -> AsyncIterator[Record]:
        """A paged resource, fetched as far as it is read."""
        seen = 0
        for number in range(1, _MAX_PAGES + 1):
            page = await self.get_object(path, page=number, pageSize=_PAGE, **query)
            for record in (records := page.get("records") or []):
                yield record
            seen += len(records)
            if not records or seen >= page.get("totalRecords", 0):
                return

    async def _first(self, path: str, limit: int, **query: Any) -> tuple[int, list[Record]]:
        page = await self.get_object(path, page=1, pageSize=limit, **query)
        records = page.get("records") or []
        return page.get("totalRecords", len(records)), records[:limit]

    def summary(self, record: Record) -> Title:
        posters = [i.get("remoteUrl") for i in record.get("images") or [] if i.get("coverType") == "poster"]
        links = [link for link in (record.get("remotePoster"), *posters) if str(link).startswith("http")]
        return Title(
            kind=self.kind,
            id=record[self.id_key],
            title=record.get("title") or "Untitled",
            year=record.get("year") or None,
            overview=(record.get("overview") or "")[:300],
            poster=links[0] if links else None,
            seasons=sorted(s["seasonNumber"] for s in record.get("seasons") or [] if s.get("seasonNumber")),
            added=bool(record.get("id")),
        )

    async def search(self, term: str) -> list[Record]:
        found = await self.get_list(f"{self.resource}/lookup", term=term)
        return [record for record in found if record.get(self.id_key)]

    async def candidates(self, title: str, year: int | None, media_id: int | None) -> list[Title]:
        """What a title or an id could mean. One result is not in doubt."""
        if media_id is not None:
            if not 0 < media_id < 2**31:
                raise BadArguments(f"{media_id} is not an id from {self.name.lower()}_lookup.")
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
            listed = "; ".join(f"{label(item['title'], item['year'])}: {item['id']}" for item in found[:8])
            raise BadArguments(f"Several titles fit. Ask which, and pass its id. {listed}")
        return found[0]

    async def stored(self, media_id: int) -> Record | None:
        """The library's own record. Older versions ignore the filter, and send everything."""
        found = await self.get_list(self.resource, **{self.id_key: media_id})
        return next((record for record in found if record.get(self.id_key) == media_id), None)

    async def placement(self, quality_profile: str | None, root_folder: str | None) -> Record:
        """The profile and folder of a new item: those given, else those configured, else the only ones."""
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
            raise NeedsChoice(self.name, choices)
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
            raise ConfigError(f"{self.name.upper()}_{parameter.upper()} is {wanted!r}, but {known}")
        raise BadArguments(f"There is no {parameter.replace('_', ' ')} {wanted!r}. {known}")

    async def lookup(self, title: str, limit: Limit = 8) -> list[Title]:
        """search all that exist, by title or IMDb link. `added` means that it is already in the library."""
        return [self.summary(record) for record in (await self.search(search_term(title)))[:limit]]

    async def queue(self, limit: Limit = 20) -> Queue:
        """what is downloading or waiting to be imported."""
        total, records = await self._first("queue", limit, **self.includes)
        return Queue(total=total, items=[self.download(record) for record in records])

    def download(self, record: Record) -> Download:
        size, left = record.get("size") or 0, record.get("sizeleft") or 0
        said = [text for item in record.get("statusMessages") or [] for text in item.get("messages") or []]
        return Download(
            title=self.describe(record),
            status=str(record.get("status") or "unknown").lower(),
            percent=round(100 * (size - left) / size, 1) if size else 0.0,
            size_gb=round(size / 2**30, 2),
            time_left=record.get("timeleft"),
            problem=record.get("errorMessage") or "; ".join(said[:3]) or None,
        )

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

    async def missing(self, limit: Limit = 20) -> Listing:
        """what is monitored and has no file yet."""
        return await self._wanted(limit)

    async def history(self, limit: Limit = 20) -> Listing:
        """the latest grabs, imports, failures and deletions."""
        total, records = await self._first(
            "history", limit, sortKey="date", sortDirection="descending", **self.includes
        )
        items = [
            Dated(title=self.describe(r), date=local_time(r.get("date")), event=r.get("eventType", "unknown"))
            for r in records
        ]
        return Listing(total=total, items=items)

    async def health(self) -> Health:
        """its version, and the problems that it reports."""
        version = await self.version()
        problems = [f"{item.get('type')}: {item.get('message')}" for item in await self.get_list("health")]
        return Health(version=version, problems=problems)

    async def version(self) -> str:
        status = await self.get_object("system/status")
        if (app := status.get("appName")) in {"Radarr", "Sonarr", "Lidarr", "Prowlarr"} - {self.name}:
            raise ConfigError(f"{self.address.url_setting} leads to {app}, not {self.name}.")
        return str(status.get("version") or "")

    async def options(self) -> Options:
        """the quality profiles and root folders to choose from when adding."""
        profiles, folders = await asyncio.gather(self.get_list("qualityprofile"), self.get_list("rootfolder"))
        return Options(
            quality_profiles=[p["name"] for p in profiles], root_folders=[f["path"] for f in folders]
        )


def local_time(stamp: str | None) -> str:
    """One of the services' UTC times, in this machine's zone, to the minute."""
    return f"{datetime.datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}" if stamp else ""
