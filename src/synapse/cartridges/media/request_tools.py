"""The tools that file a request for a film or series."""

from __future__ import annotations

import contextlib
import datetime
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa
from typing_extensions import TypedDict

from synapse.cartridges.media import people, request_store
from synapse.cartridges.media.arr import Arr
from synapse.cartridges.media.availability import Season, read_availability
from synapse.cartridges.media.fulfilment import Fulfilment
from synapse.cartridges.media.parts import FILM, DownloadActivity, read_activity
from synapse.cartridges.media.request_store import LIVE, OPEN, Request
from synapse.cartridges.media.services import MediaServices
from synapse.cartridges.media.sonarr import chosen_seasons
from synapse.cartridges.media.titles import Kind, Title, TitleRef, exact_matches, is_id, label, list_titles
from synapse.core import Caller, Context
from synapse.errors import ConfigError, ToolError, Unavailable
from synapse.store import Database

ReceiptStatus = Literal[
    "filed", "approved", "joined", "already_there", "ambiguous", "not_found", "over_quota"
]

_MAX_LISTED_SEASONS = 5


class Receipt(TypedDict):
    status: ReceiptStatus
    message: str
    request_id: int | None
    choices: list[Title]


@dataclass(frozen=True)
class _Wanted:
    """What is asked for, and what there is of it. A film is the one season `FILM`."""

    title: Title
    arr: Arr
    seasons: dict[int, Season]
    activity: DownloadActivity
    #: Where a complete season is: in Plex, or with no Plex in Radarr or Sonarr.
    place: str

    def name(self, numbers: Iterable[int]) -> str:
        return label(self.title["title"], self.title["year"], self.listed(numbers), self.arr.instance)

    def listed(self, numbers: Iterable[int]) -> list[int]:
        """Return season numbers as they are stored. A film, or a series with no seasons yet, has none."""
        has_seasons = self.title["kind"] == "series" and self.title["seasons"]
        return sorted(numbers) if has_seasons else []

    def is_monitored(self, number: int) -> bool:
        season = self.seasons[number]
        return all(part.monitored or part.file for part in season.missing) and bool(
            season.missing or season.monitored
        )

    def is_coming(self, number: int) -> bool:
        """Return whether a season needs no decision, because all that it lacks is already on its way."""
        missing = self.seasons[number].missing
        return bool(missing) and all(
            part.file
            or part.id in self.activity.downloading
            or (part.monitored and (self.title["kind"] == "movie" or not part.released))
            for part in missing
        )


@dataclass
class _Filing:
    """What one call has done so far."""

    status: ReceiptStatus = "already_there"
    notes: list[str] = field(default_factory=list)
    request_id: int | None = None
    #: Approved requests, to be added as soon as the transaction ends.
    to_send: list[int] = field(default_factory=list)


class RequestTools:
    def __init__(self, services: MediaServices, db: Database, fulfilment: Fulfilment) -> None:
        self._services = services
        self._db = db
        self._fulfilment = fulfilment

    async def request_movie(
        self,
        context: Context,
        title: str,
        year: int | None = None,
        tmdb_id: int | None = None,
        instance: str | None = None,
    ) -> Receipt:
        """Request a film. It checks Plex and Radarr itself. Pass on the result's `message`."""
        return await self._request(context.caller, "movie", title, year, tmdb_id, None, instance)

    async def request_series(
        self,
        context: Context,
        title: str,
        year: int | None = None,
        tvdb_id: int | None = None,
        seasons: list[int] | None = None,
        instance: str | None = None,
    ) -> Receipt:
        """Request seasons of a series; no `seasons` means all. Pass on the result's `message`."""
        return await self._request(context.caller, "series", title, year, tvdb_id, seasons, instance)

    async def _request(
        self,
        caller: Caller,
        kind: Kind,
        title: str,
        year: int | None,
        media_id: int | None,
        seasons: list[int] | None,
        instance: str | None,
    ) -> Receipt:
        arr = self._services.arr(kind, instance or None)
        try:
            found = await arr.candidates(title, year, media_id)
            if not found:
                return _receipt("not_found", f"No {kind} called {label(title, year)} was found.")
            if len(found) > 1:
                return _receipt("ambiguous", f"Which one? {list_titles(found)}", choices=found)
            if media_id is None and not (is_id(title) or exact_matches(found, title, year)):
                question = f"Nothing has exactly that name. Do you mean {list_titles(found)}?"
                return _receipt("ambiguous", question, choices=found)
            wanted = await self._inspect(arr, found[0], seasons)
        except Unavailable as error:
            raise Unavailable(f"Nothing was requested, so ask again later. {error}") from None
        filing = await self._db.write(lambda connection: self._file(connection, caller, wanted))
        for request_id in filing.to_send:
            filing.notes.append(describe_addition(await self._fulfilment.send(request_id), caller))
        return _receipt(filing.status, " ".join(filing.notes), filing.request_id)

    async def _inspect(self, arr: Arr, title: Title, seasons: Sequence[int] | None) -> _Wanted:
        numbers = chosen_seasons(title, seasons) if title["kind"] == "series" else []
        ref, availability = TitleRef.of(title), None
        with contextlib.suppress(ToolError, ConfigError):
            availability = await read_availability(arr, await self._services.plex_index(), ref)
        # While Plex is down, Radarr's or Sonarr's files stand in for it.
        availability = availability or await read_availability(arr, None, ref)
        activity = DownloadActivity()
        if stored := availability.stored:
            queue = (await arr.queue_by_title()).get(stored["id"], [])
            activity = read_activity(queue, await arr.title_history(stored))
        found = {number: availability.season(number) for number in numbers}
        found = found or {FILM: availability.film() if title["kind"] == "movie" else Season()}
        return _Wanted(title, arr, found, activity, "Plex" if availability.copy else arr.name)

    def _file(self, connection: sa.Connection, caller: Caller, wanted: _Wanted) -> _Filing:
        request_store.lock(connection)
        filing, allowance = _Filing(), people.allowance(connection, self._services.options, caller)
        lacking = {number for number, season in wanted.seasons.items() if not season.whole}
        filing.notes += _describe_present(wanted, lacking)
        same_title = request_store.of_title(wanted.title["kind"], wanted.title["id"], wanted.arr.instance)
        others = request_store.find(connection, same_title, LIVE)
        for other in others:
            lacking -= self._share(connection, caller, allowance, wanted, other, lacking, filing)

        if coming := {number for number in lacking if wanted.is_coming(number)}:
            # A moderator who asks for a film that is monitored and not downloading has it searched for again.
            idle = not wanted.activity.downloading and not any(
                p.file for p in wanted.seasons[min(coming)].missing
            )
            if not (idle and wanted.title["kind"] == "movie" and caller.has("moderator")):
                tracked = {"status": "approved", "tracked": True, "history_from": wanted.activity.last_event}
                request_id = _create(connection, caller, wanted, coming, others, charged=False, **tracked)
                filing.status, filing.request_id = "joined", request_id
                filing.notes.append(
                    f"{wanted.name(coming)} is already on its way (#{request_id}). You will be told when it is ready."
                )
                lacking -= coming
        if not lacking:
            return filing
        if refusal := self._over_quota(connection, caller, allowance, len(lacking)):
            filing.status = "over_quota"
            filing.notes.append(refusal)
            return filing
        request_id = _create(connection, caller, wanted, lacking, others, charged=not caller.has("moderator"))
        filing.status, filing.request_id = "filed", request_id
        if allowance.automatic:
            self._approve(connection, caller, request_id, filing)
        else:
            filing.notes.append(
                f"Requested {wanted.name(lacking)} (#{request_id}). A moderator will decide, and you will be told."
            )
        return filing

    def _share(
        self,
        connection: sa.Connection,
        caller: Caller,
        allowance: people.Allowance,
        wanted: _Wanted,
        other: Request,
        lacking: set[int],
        filing: _Filing,
    ) -> set[int]:
        """Add the caller to an earlier request that will bring some of `lacking`, and return those seasons."""
        shared = (other.numbers - set(other.delivered)) & lacking
        if other.tracked:
            shared = {number for number in shared if wanted.is_monitored(number)}
        if other.status not in OPEN or not shared:
            return set()
        approves = other.status == "pending" and allowance.automatic
        if approves and not other.numbers <= wanted.seasons.keys():
            return set()  # Approving it would fetch seasons that this caller did not ask for.
        approves = approves and not self._over_quota(connection, caller, allowance, len(other.numbers))
        joined = caller.id not in other.wanted_by
        if joined:
            request_store.join(connection, other.id, caller, charged=approves and not caller.has("moderator"))
        filing.request_id = filing.request_id or other.id
        if approves:
            self._approve(connection, caller, other.id, filing)
        elif other.tracked and other.trouble and caller.has("moderator"):
            self._fulfilment.reset(connection, other, caller.id)
            filing.status = "approved"
            filing.to_send.append(other.id)
        else:
            filing.status = "approved" if filing.to_send else "joined"
            filing.notes.append(
                f"{other.label} is already requested (#{other.id}): {other.summary}. You will be told too."
                if joined
                else f"You have already requested {other.label} (#{other.id}): {other.summary}."
            )
        return shared

    def _approve(self, connection: sa.Connection, caller: Caller, request_id: int, filing: _Filing) -> None:
        request = request_store.get(connection, request_id)
        assert request
        self._fulfilment.decide(
            connection, request, "approved", caller.id if caller.has("moderator") else None
        )
        filing.status = "approved"
        filing.to_send.append(request_id)

    def _over_quota(
        self, connection: sa.Connection, caller: Caller, allowance: people.Allowance, count: int
    ) -> str | None:
        """Return why the caller cannot request `count` more films or seasons, or None if they can."""
        quota, days = allowance.quota, self._services.options.quota_days
        if not quota:
            return None
        times = request_store.charged_times(connection, caller, time.time() - days * 86400)
        if len(times) + count <= quota:
            return None
        rule = f"quota of {quota} films and seasons in {days:g} days"
        if len(times) < quota:
            return (
                f"That is {count} seasons, and {quota - len(times)} are left of your {rule}. Ask for fewer."
            )
        again = datetime.datetime.fromtimestamp(times[-quota] + days * 86400).astimezone()
        return f"You have used your {rule}. Ask again after {again:%a %d %b %H:%M %Z}."


def _create(
    connection: sa.Connection,
    caller: Caller,
    wanted: _Wanted,
    numbers: set[int],
    others: Sequence[Request],
    *,
    charged: bool,
    **values: Any,
) -> int:
    for other in others:
        # A removed request that never arrived would come back to life, and announce the same arrival.
        if other.status == "removed" and numbers & (other.numbers - set(other.delivered)):
            request_store.change(connection, other.id, ["removed"], tracked=False)
    seasons = wanted.listed(numbers)
    request_id = request_store.create(connection, wanted.title, wanted.arr.instance, seasons, **values)
    request_store.join(connection, request_id, caller, charged=charged)
    return request_id


def _describe_present(wanted: _Wanted, lacking: set[int]) -> list[str]:
    notes = []
    if whole := wanted.seasons.keys() - lacking:
        notes.append(f"{wanted.name(whole)} is already in {wanted.place}.")
    partial = [number for number in sorted(lacking) if wanted.seasons[number].watchable]
    if len(partial) > _MAX_LISTED_SEASONS:
        return [*notes, f"{wanted.name(partial)} is partly here."]
    return notes + [f"Season {number} has {wanted.seasons[number]}." for number in partial]


def describe_addition(request: Request, caller: Caller) -> str:
    """Say how the attempt to add an approved request ended."""
    name = f"{request.label} (#{request.id})"
    if request.tracked:
        return f"Added {name} to {request.service}. You will be told when it is ready."
    if request.choices and caller.has("moderator"):
        listed = " and ".join(
            f"a {parameter.replace('_', ' ')} ({', '.join(names)})"
            for parameter, names in request.choices.items()
        )
        return f"Approved {name}. It is added once you choose {listed}."
    if request.trouble:
        return f"Approved {name}. It is kept, and will be added as soon as it can be. {request.trouble}"
    return f"{name} is {request.summary}."


def _receipt(
    status: ReceiptStatus, message: str, request_id: int | None = None, *, choices: Sequence[Title] = ()
) -> Receipt:
    return Receipt(status=status, message=message, request_id=request_id, choices=list(choices))
