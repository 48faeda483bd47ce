"""The `media` cartridge: requests, problems, recommendations, and the tools that span the services."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from synapse.cartridges.deps import CartridgeDeps
from synapse.cartridges.media.announcements import Announcements
from synapse.cartridges.media.fulfilment import Fulfilment
from synapse.cartridges.media.preferences import Preferences
from synapse.cartridges.media.problems import Problems
from synapse.cartridges.media.recommendations import Recommendations
from synapse.cartridges.media.removal import Removal
from synapse.cartridges.media.request_management import RequestManagement
from synapse.cartridges.media.request_tools import RequestTools
from synapse.cartridges.media.services import MediaServices
from synapse.cartridges.media.title_search import TitleSearch
from synapse.cartridges.media.titles import label
from synapse.cartridges.media.tracker import Tracker
from synapse.core import Assessment, Cartridge, Context, Effect, Role

_HERE = Path(__file__).parent
_PINNED = ("request_movie", "request_series", "find_title")
#: Deleting a long series takes one call for each file.
_REMOVAL_SECONDS = 600


class MediaCartridge(Cartridge):
    """The `media` cartridge. The media app and the Discord bot reach the services through it."""

    def __init__(self, deps: CartridgeDeps) -> None:
        services = self.services = MediaServices(deps.settings, deps.secrets.mask)
        super().__init__("media", _instructions(services), functions=_HERE / "ready")
        db = deps.db
        self.announcements = Announcements(db)
        self.fulfilment = Fulfilment(services, db, self.announcements)
        self.tracker = Tracker(services, db, self.announcements)
        problems = self.problems = Problems(services, db, self.announcements)
        filing = RequestTools(services, db, self.fulfilment)
        requests = RequestManagement(db, self.fulfilment, self.tracker)
        taste, removal = Preferences(services, db), Removal(services, db, self.fulfilment)
        recommendations = Recommendations(services, db, taste)
        self.briefing = taste.briefing

        # Every tool is there whichever services are, so that the ready-made functions can say what is missing.
        self._add(
            "read", "requester", services.media_downloads, services.media_upcoming, services.media_status
        )
        self._add(
            "read", "requester", TitleSearch(services, db, self.tracker).find_title, requests.my_requests
        )
        self._add("read", "requester", taste.my_preferences, recommendations.recommend)
        self._add("read", "requester", recommendations.recommend_to_request)
        self._add("write", "requester", filing.request_movie, assess=partial(_assess_request, "film"))
        self._add("write", "requester", filing.request_series, assess=partial(_assess_request, "series"))
        for tool in (
            *(requests.cancel_request, requests.notify_me, problems.report_problem),
            *(taste.rate_title, taste.remember_preference, taste.forget_preferences),
        ):
            self._add("write", "requester", tool, assess=partial(_needs_no_approval, tool))
        self._add("read", "moderator", requests.open_requests, problems.open_problems)
        self._add("write", "moderator", requests.place_request, requests.deny_request, requests.retry_request)
        self._add("write", "moderator", problems.dismiss_problem)
        self._add("destructive", "moderator", problems.replace_release, assess=problems.assess_replacement)
        self._add(
            "destructive", "admin", removal.remove_title, assess=removal.assess, timeout=_REMOVAL_SECONDS
        )

    def _add(self, effect: Effect, role: Role, *tools: Callable[..., Any], **options: Any) -> None:
        for tool in tools:
            self.tool(effect=effect, role=role, pinned=tool.__name__ in _PINNED, **options)(tool)


def _instructions(services: MediaServices) -> str | Path:
    file = _HERE / "instructions.md"
    if not (extra := [f'"{arr.instance}" ({arr.name})' for arr in services.arrs if arr.is_extra]):
        return file
    return f"{file.read_text().rstrip()}\n- Pass `instance` only when the caller asks for one of: {', '.join(extra)}."


def _needs_no_approval(tool: Callable[..., Any], _context: Context, _arguments: dict[str, Any]) -> Assessment:
    """Let a call run unasked, since it changes only the caller's own records."""
    return Assessment("write", asks=False, reason=tool.__doc__ or "")


def _assess_request(kind: str, _context: Context, arguments: dict[str, Any]) -> Assessment:
    """Assess a call that files a request, which has its own approval. The reason shows if writes are confirmed."""
    seasons = arguments.get("seasons") or ()
    name = label(arguments["title"], arguments.get("year"), seasons, arguments.get("instance") or "")
    every = "every season of " if kind == "series" and not seasons else ""
    return Assessment("write", asks=False, reason=f"It requests {every}the {kind} {name}.")


def find_media_cartridge(cartridges: Iterable[Cartridge]) -> MediaCartridge | None:
    return next((cartridge for cartridge in cartridges if isinstance(cartridge, MediaCartridge)), None)
