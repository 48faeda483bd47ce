"""The tools that report a bad file, and replace its release."""

from __future__ import annotations

import contextlib
import time
from typing import Any, Literal

import sqlalchemy as sa
from typing_extensions import TypedDict

from synapse.cartridges.media import problem_store, request_store
from synapse.cartridges.media.announcements import Announcement, Announcements
from synapse.cartridges.media.availability import read_availability
from synapse.cartridges.media.parts import FILM, IMPORT_EVENTS, Part, Record, part_id
from synapse.cartridges.media.problem_store import UNRESOLVED, ProblemState, ReportedProblem
from synapse.cartridges.media.services import MediaServices
from synapse.cartridges.media.titles import Kind, checked_note, label, sentence
from synapse.core import Assessment, Caller, Context
from synapse.errors import BadArguments, ConfigError, ToolError
from synapse.store import Database
from synapse.store.tables.media import problems as table

Fault = Literal["audio", "video", "subtitles", "other"]

#: The most unresolved problems that one person can have reported.
MAX_OPEN = 20


class ProblemSummary(TypedDict):
    id: int
    title: str
    state: ProblemState
    reports: list[str]
    file: str
    release: str | None


class Problems:
    def __init__(self, services: MediaServices, db: Database, announcements: Announcements) -> None:
        self._services = services
        self._db = db
        self._announcements = announcements

    async def report_problem(
        self,
        context: Context,
        title: str,
        problem: Fault,
        season: int | None = None,
        episode: int | None = None,
        note: str = "",
        kind: Kind | None = None,
        year: int | None = None,
        id: int | None = None,
        instance: str | None = None,
    ) -> str:
        """Tell the moderators that a film, or one episode, has bad audio, video or subtitles."""
        caller, note_text = context.caller, checked_note(note)
        kind = kind or (None if season is None and episode is None else "series")
        arr, found, stored = await self._services.in_library(title, kind, year, id, instance)
        name = label(found["title"], found["year"], (), arr.instance)
        if arr.kind == "movie":
            season = episode = FILM
        elif season is None or episode is None:
            raise BadArguments(f"Which season and episode of {name}?")
        else:
            name += f" S{season:02}E{episode:02}"
        parts = await arr.parts(stored)
        part = next((part for part in parts if (part.season, part.number) == (season, episode)), None)
        if part is None or part.file is None:
            raise BadArguments(f"{arr.name} has no file for {name}.")
        grab = _find_grab(await arr.title_history(stored), part) or {}
        row = {"kind": arr.kind, "media_id": found["id"], "instance": arr.instance, "file_id": part.file.id}
        values: dict[str, Any] = {
            "title": found["title"],
            "year": found["year"],
            "label": name,
            "file": str(part.file),
        }
        values |= {"part_ids": [other.id for other in parts if other.file == part.file]}
        values |= {"grab_id": grab.get("id"), "release": grab.get("sourceTitle")}
        complaint = f"{caller.name or caller.id}: {problem}" + (f" ({note_text})" if note_text else "")
        return await self._db.write(lambda connection: self._file(connection, caller, row, values, complaint))

    def _file(
        self,
        connection: sa.Connection,
        caller: Caller,
        row: dict[str, Any],
        values: dict[str, Any],
        complaint: str,
    ) -> str:
        request_store.lock(connection)
        unresolved, reporter = (
            problem_store.find(connection, UNRESOLVED),
            {caller.id: caller.name or caller.id},
        )
        for other in unresolved:
            if all(getattr(other, name) == value for name, value in row.items()):
                if caller.id not in other.reporters:
                    complaints, reporters = [*other.complaints, complaint], other.reporters | reporter
                    problem_store.change(connection, other, complaints=complaints, reporters=reporters)
                return f"{other.label} is already reported (problem #{other.id}). You will be told when it is fixed."
        if sum(caller.id in other.reporters for other in unresolved) >= MAX_OPEN:
            raise BadArguments(f"You have {MAX_OPEN} reports that are still open, which is the limit.")
        new = {"complaints": [complaint], "reporters": reporter, "status": "open", "created_at": time.time()}
        insert = table.insert().returning(table.c.id)
        number = connection.execute(insert, {**row, **values, **new, "revision": 1, "shown": 0}).scalar_one()
        text = f"Problem #{number}, {values['label']}, reported by {sentence(complaint)}"
        self._announcements.add(connection, Announcement(f"problem:{number}", "audit", text))
        return f"Reported {values['label']} (problem #{number}). You will be told when it is fixed."

    async def open_problems(self) -> list[ProblemSummary]:
        """List the reported problems that are not yet fixed or dismissed."""
        await self.refresh()
        return [
            ProblemSummary(
                id=p.id, title=p.label, state=p.status, reports=p.complaints, file=p.file, release=p.release
            )
            for p in await self._db.read(lambda connection: problem_store.find(connection, UNRESOLVED))
        ]

    async def _get(self, problem_id: int, *states: ProblemState) -> ReportedProblem:
        this = table.c.id == (problem_id if 0 < problem_id < 2**31 else 0)
        if not (found := await self._db.read(lambda connection: problem_store.find(connection, this))):
            raise BadArguments(f"There is no problem #{problem_id}.")
        if found[0].status not in states:
            raise BadArguments(f"Problem #{problem_id} is already {found[0].status}.")
        return found[0]

    async def assess_replacement(self, _context: Context, arguments: dict[str, Any]) -> Assessment:
        problem = await self._get(arguments["problem_id"], "open")
        if problem.grab_id is None:
            raise BadArguments(
                f"There is no record of the release that {problem.file} came from, so it cannot be blocked. "
                "Nothing was changed."
            )
        return Assessment("destructive", reason=problem.remedy)

    async def replace_release(self, context: Context, problem_id: int) -> str:
        """Block the release of a reported problem, delete its file, and search for another."""
        problem = await self._get(problem_id, "open")
        arr = self._services.arr(problem.kind, problem.instance)
        if (stored := await arr.stored(problem.media_id)) is None:
            raise BadArguments(f"{problem.label} is no longer in {arr.name}.")
        parts = [part for part in await arr.parts(stored) if part.id in problem.part_ids]
        files = {part.file for part in parts if part.file}
        if any(file.id != problem.file_id for file in files):
            await self._resolve(problem, "fixed", context.caller.id, "has a new file.")
            return f"{problem.label} has had a new file since the report. Nothing was deleted."
        # No search accepts a release of the same quality while the file is there. Each step can be repeated.
        for file in files:
            await arr.block_release(problem.grab_id or 0)
            await arr.delete_file(file)
        await arr.monitor_and_search(stored, parts)
        values = {"status": "replacing", "decided_by": context.caller.id}
        await self._db.write(lambda connection: problem_store.change(connection, problem, **values))
        return f"Blocked {problem.release} and deleted {problem.file}. {arr.name} is searching for another."

    async def dismiss_problem(self, context: Context, problem_id: int, reason: str = "") -> str:
        """Close a reported problem and leave the file as it is. Its reporters are told the `reason`."""
        problem, note = await self._get(problem_id, "open", "replacing"), checked_note(reason)
        because = f" The reason: {sentence(note)}" if note else ""
        await self._resolve(problem, "dismissed", context.caller.id, f"was looked at and closed.{because}")
        return f"Dismissed problem #{problem_id}, {problem.label}."

    async def refresh(self) -> None:
        """Close each problem whose file has been replaced by one that Plex has."""
        for problem in await self._db.read(lambda connection: problem_store.find(connection, UNRESOLVED)):
            with contextlib.suppress(ToolError, ConfigError):  # The watchdog reports an outage.
                arr = self._services.arr(problem.kind, problem.instance)
                now = await read_availability(arr, await self._services.plex_index(), problem.ref)
                parts = [part for part in now.parts if part.id in problem.part_ids]
                if parts and all(
                    p.file and p.file.id != problem.file_id and now.lists_file(p) for p in parts
                ):
                    await self._resolve(
                        problem, "fixed", problem.decided_by, "has a new file, ready to watch."
                    )

    async def _resolve(
        self, problem: ReportedProblem, state: ProblemState, by: str | None, news: str
    ) -> None:
        def resolve(connection: sa.Connection) -> None:
            if problem_store.change(connection, problem, status=state, decided_by=by):
                [current] = problem_store.find(connection, table.c.id == problem.id)
                text = f"{problem.label}, which you reported, {news}"
                self._announcements.notify(
                    connection, f"problem:{problem.id}:closed", text, current.reporters
                )

        await self._db.write(resolve)


def _find_grab(history: list[Record], part: Part) -> Record | None:
    """Return the `grabbed` event of the download that a part's current file came from."""
    events = sorted((event for event in history if part_id(event) == part.id), key=lambda event: -event["id"])
    imported = next((event for event in events if event["eventType"] in IMPORT_EVENTS), None)
    if not imported or not imported.get("downloadId") or part.file is None:
        return None
    if str((imported.get("data") or {}).get("fileId") or part.file.id) != str(part.file.id):
        return None
    grabs = (event for event in events if event["eventType"] == "grabbed")
    return next((event for event in grabs if event.get("downloadId") == imported["downloadId"]), None)
