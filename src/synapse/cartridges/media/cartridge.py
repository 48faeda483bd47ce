"""The `media` cartridge: what spans the services, and what belongs to the people who use them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from synapse.cartridges.deps import CartridgeDeps
from synapse.cartridges.media.announcements import Announcements
from synapse.cartridges.media.preferences import Tastes
from synapse.cartridges.media.request_tools import Requesting
from synapse.cartridges.media.services import MediaServices
from synapse.core import Assessment, Cartridge, Context, Effect

_HERE = Path(__file__).parent


class MediaCartridge(Cartridge):
    """The durable runtime and the Discord bot reach the services through it."""

    def __init__(self, services: CartridgeDeps) -> None:
        super().__init__("media", _HERE / "instructions.md", functions=_HERE / "ready")
        stack = self.stack = MediaServices(services.settings)
        self.announcements = Announcements(services.db)
        requesting, tastes = Requesting(stack, services.db), Tastes(stack, services.db)
        self.briefing = tastes.briefing

        # Every tool is there whichever services are, so that the ready-made functions can say what is missing.
        self._offer("read", stack.media_downloads, stack.media_upcoming, stack.media_status)
        self._offer("read", requesting.my_requests, tastes.my_preferences, tastes.recommend)
        self._offer("write", requesting.request_movie, requesting.request_series, requesting.cancel_request)
        self._offer("write", tastes.rate_title, tastes.remember_preference, tastes.forget_preferences)
        self.tool(effect="read", role="moderator")(requesting.open_requests)
        self.tool(effect="write", role="moderator")(requesting.place_request)

    def _offer(self, effect: Effect, *tools: Callable[..., Any]) -> None:
        for tool in tools:
            self.tool(effect=effect, role="requester", assess=_own_records if effect == "write" else None)(
                tool
            )


def _own_records(_context: Context, _arguments: dict[str, Any]) -> Assessment:
    """These change only what Synapse keeps for the caller, so nobody is asked."""
    return Assessment("write", asks=False)


def household_of(cartridges: Iterable[Cartridge]) -> MediaCartridge | None:
    return next((cartridge for cartridge in cartridges if isinstance(cartridge, MediaCartridge)), None)
