"""Derives a request's state from what Plex has and what Radarr or Sonarr is doing."""

from __future__ import annotations

from dataclasses import dataclass

from synapse.cartridges.media.availability import Availability, Season
from synapse.cartridges.media.parts import FILM, DownloadActivity, Failure
from synapse.cartridges.media.request_store import Request, State


@dataclass(frozen=True)
class RequestProgress:
    state: State
    detail: str | None
    seasons: dict[int, Season]
    #: The latest failed download of something that is still missing.
    failure: Failure | None = None
    #: Whether nothing is being downloaded since that failure.
    stalled: bool = False


def derive(request: Request, availability: Availability, activity: DownloadActivity) -> RequestProgress:
    """Return the state of a request that Radarr or Sonarr has been given."""
    if request.kind == "movie":
        seasons = {FILM: availability.film()}
    else:
        # A series that had no seasons when it was requested is wanted whole.
        numbers = request.seasons or sorted({part.season for part in availability.parts} - {0})
        seasons = {number: availability.season(number, request.totals) for number in numbers}
    if seasons and all(season.whole for season in seasons.values()):
        return RequestProgress("available", None, seasons)

    missing = [part for season in seasons.values() for part in season.missing]
    # What arrived once and has left Plex was deleted, whatever Radarr or Sonarr still believes.
    awaited = [part for part in missing if part.season not in request.delivered]
    downloading = any(part.id in activity.downloading for part in missing)
    imported = any(part.file for part in awaited)
    wanted = [part for part in missing if part.monitored and not part.file]
    failed = [activity.failures[part.id] for part in wanted if part.id in activity.failed]
    failures = failed or [activity.failures[part.id] for part in wanted if part.id in activity.failures]
    stalled = bool(failed) and not downloading

    state: State
    detail = None
    if watchable := sum(season.watchable for season in seasons.values()):
        totals = [season.total for season in seasons.values() if season.total]
        of_total = f" of {sum(totals)}" if len(totals) == len(seasons) else ""
        state, detail = "partly available", f"{watchable}{of_total} episodes"
    elif stalled:
        state = "failed"
    elif downloading or imported:
        state, detail = "downloading", None if downloading else "imported, and waiting for Plex to list it"
    elif monitored := [part for part in awaited if part.monitored]:
        state, detail = "approved", None if any(part.released for part in monitored) else "not released yet"
    elif _awaits_episode_list(availability, seasons):
        state = "approved"
    else:
        state = "removed"
    return RequestProgress(state, detail, seasons, failures[-1] if failures else None, stalled)


def _awaits_episode_list(availability: Availability, seasons: dict[int, Season]) -> bool:
    """Return whether Sonarr has yet to list or monitor the episodes. It does so some time after an addition."""
    stored = availability.stored
    if not stored or not stored.get("monitored") or "seasons" not in stored:
        return False
    unlisted = any(season.monitored and not season.missing for season in seasons.values())
    return unlisted or not seasons or bool(stored.get("addOptions"))
