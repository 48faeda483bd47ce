"""Stored reports of bad files. Every function takes an open connection."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from synapse.cartridges.media.titles import Kind, TitleRef
from synapse.store.tables.media import problems

ProblemState = Literal["open", "replacing", "fixed", "dismissed"]

UNRESOLVED = problems.c.status.in_(("open", "replacing"))


@dataclass(frozen=True)
class ReportedProblem:
    """A row of `media_problems`: everyone's reports about one file."""

    id: int
    kind: Kind
    media_id: int
    instance: str
    title: str
    year: int | None
    #: The film or the episode, as people read it.
    label: str
    #: One line for each report.
    complaints: list[str]
    reporters: dict[str, str]
    #: The film, or every episode that the file holds.
    part_ids: list[int]
    file_id: int
    #: The file's name and size.
    file: str
    #: The history event and name of the file's release. A file that was imported by hand has neither.
    grab_id: int | None
    release: str | None
    status: ProblemState
    decided_by: str | None
    created_at: float
    revision: int
    shown: int
    message_id: str | None

    @property
    def ref(self) -> TitleRef:
        return TitleRef(self.kind, self.media_id, self.title, self.year)

    @property
    def remedy(self) -> str:
        """What replacing the release does."""
        return f"It blocks the release {self.release}, deletes {self.file} and searches again."


def find(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[ReportedProblem]:
    """Return the problems that meet the conditions, oldest first."""
    rows = connection.execute(sa.select(problems).where(*conditions).order_by(problems.c.id))
    return [ReportedProblem(**row._mapping) for row in rows]


def change(connection: sa.Connection, problem: ReportedProblem, **values: Any) -> bool:
    """Change a problem. Return False if its state has changed since it was read."""
    update = problems.update().where(problems.c.id == problem.id, problems.c.status == problem.status)
    return bool(connection.execute(update.values(revision=problems.c.revision + 1, **values)).rowcount)


def with_stale_cards(connection: sa.Connection) -> list[ReportedProblem]:
    return find(connection, problems.c.revision != problems.c.shown)


def mark_drawn(problem: ReportedProblem, message_id: str | None, connection: sa.Connection) -> None:
    """Record which message shows this revision of a problem."""
    drawn = {"shown": problem.revision, "message_id": message_id}
    connection.execute(problems.update().where(problems.c.id == problem.id).values(drawn))
