"""Films and episodes as Radarr and Sonarr store them, and the state of their downloads."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Any

Record = dict[str, Any]

#: A film is treated as one season that has one episode, both with this number.
FILM = 0
IMPORT_EVENTS = ("downloadFolderImported", "movieFolderImported", "seriesFolderImported")


@dataclass(frozen=True)
class MediaFile:
    id: int
    path: str
    size: int

    @staticmethod
    def from_record(record: Record) -> MediaFile:
        path = record.get("path") or record.get("relativePath") or ""
        return MediaFile(int(record.get("id") or 0), str(path), int(record.get("size") or 0))

    @property
    def name(self) -> str:
        return file_name(self.path)

    def __str__(self) -> str:
        return f"{self.name or 'its file'} ({format_size(self.size)})"


@dataclass(frozen=True)
class Part:
    """A film or one episode. `id` is Radarr's or Sonarr's."""

    id: int
    season: int
    number: int
    monitored: bool
    released: bool
    file: MediaFile | None


@dataclass(frozen=True)
class Failure:
    """A download that failed, or that cannot be imported."""

    download_id: str
    reason: str


@dataclass(frozen=True)
class DownloadActivity:
    """A title's downloads, by part id."""

    downloading: set[int] = field(default_factory=set)
    #: Each part's latest failure, even if another release has been grabbed since.
    failures: dict[int, Failure] = field(default_factory=dict)
    #: The parts whose latest failure nothing has followed.
    failed: set[int] = field(default_factory=set)
    last_event: int = 0


def read_activity(queue: Iterable[Record], history: Iterable[Record], after: int = 0) -> DownloadActivity:
    """Combine a title's queue and history. Failures whose event id is `after` or lower are ignored."""
    events = sorted(history, key=lambda event: event["id"])
    activity = DownloadActivity(last_event=events[-1]["id"] if events else 0)
    imported, ended = set(), set()
    for event in events:
        part, download = part_id(event), event.get("downloadId")
        if event["eventType"] == "downloadFailed":
            ended.add(download)
            # Blocking a release that was already imported is recorded as a failure too.
            if event["id"] > after and (not download or (part, download) not in imported):
                reason = (event.get("data") or {}).get("message") or "no reason was given"
                activity.failures[part] = Failure(str(download or event["id"]), str(reason))
                activity.failed.add(part)
        elif event["eventType"] == "grabbed":
            ended.discard(download)
            activity.failed.discard(part)
        elif event["eventType"] in IMPORT_EVENTS:
            imported.add((part, download))
            activity.failures.pop(part, None)
            activity.failed.discard(part)
    for item in queue:
        part, download = part_id(item), item.get("downloadId")
        if download and download in ended:
            continue
        if _is_stuck(item):
            reason = queue_problem(item) or "no reason was given"
            activity.failures[part] = Failure(str(download or item.get("id")), reason)
            activity.failed.add(part)
        else:
            activity.downloading.add(part)
    activity.failed.difference_update(activity.downloading)
    return activity


def _is_stuck(item: Record) -> bool:
    state = item.get("trackedDownloadState")
    # Older versions have no importBlocked, and mark a pending import with a warning.
    blocked = state == "importPending" and item.get("trackedDownloadStatus") == "warning"
    return blocked or state in ("failed", "failedPending", "importBlocked") or item.get("status") == "failed"


def queue_problem(item: Record) -> str | None:
    """Return what a queue item reports to be wrong."""
    messages = [text for entry in item.get("statusMessages") or [] for text in entry.get("messages") or []]
    return item.get("errorMessage") or "; ".join(dict.fromkeys(messages)) or None


def part_id(record: Record) -> int:
    """Return the id of the film or episode that a queue or history record is about."""
    return int(record.get("episodeId") or record.get("movieId") or 0)


def file_name(path: str) -> str:
    """Return the last part of a path. The service may run on Windows, so both separators count."""
    return PureWindowsPath(path).name


def format_size(size: int) -> str:
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{size / 2**20:,.0f} MB"
