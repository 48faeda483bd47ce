"""A request's card in the approval channel."""

from __future__ import annotations

import datetime
import re

import discord

from synapse.cartridges.media.request_store import Request
from synapse.cartridges.media.titles import spans
from synapse.frontends.discord import text
from synapse.frontends.discord.client import button, controls, mention, menu
from synapse.frontends.discord.menus import PAGE

_PAGES = {
    "movie": "https://www.themoviedb.org/movie/{}",
    "series": "https://thetvdb.com/dereferrer/series/{}",
}
_MOST_NAMES = 20


def poster(url: str | None) -> str | None:
    """A poster's address, if Discord would take it: a malformed one fails the whole message."""
    return url if url and re.fullmatch(r"https?://[\w-]+(\.[\w-]+)+(:\d+)?/[!-~]{1,1000}", url) else None


def embed(request: Request) -> discord.Embed:
    card = discord.Embed(
        title=text.cut(text.escape(request.title), 256),
        url=_PAGES[request.kind].format(request.media_id),
        description=text.escape(request.overview) or None,
        colour=_colour(request),
        timestamp=datetime.datetime.fromtimestamp(request.created_at, datetime.UTC),
    )
    people = [mention(caller) for caller in request.wanted_by]
    others = f" and {len(people) - _MOST_NAMES} more" if len(people) > _MOST_NAMES else ""
    for name, value in (
        ("Type", request.kind.title()),
        ("Year", str(request.year or "Unknown")),
        ("Seasons", spans(request.seasons)),
        ("Requested by", ", ".join(people[:_MOST_NAMES]) + others),
        ("TMDB id" if request.kind == "movie" else "TVDB id", str(request.media_id)),
        ("Status", _status(request)),
    ):
        if value:
            card.add_field(name=name, value=text.cut(value, 1024), inline=name != "Status")
    return card.set_thumbnail(url=poster(request.poster)).set_footer(text=f"Request #{request.id}")


def view(request: Request) -> discord.ui.View | None:
    if request.status == "pending":
        return controls(
            button("Approve", "request", request.id, "approve", style="success"),
            button("Deny", "request", request.id, "deny", style="danger"),
        )
    if not _held_up(request):
        return None
    menus = [
        menu(
            f"Choose a {parameter.replace('_', ' ')}",
            [
                discord.SelectOption(label=text.cut(name, 100), value=str(i))
                for i, name in enumerate(names[:PAGE])
            ],
            *("request", request.id, parameter),
        )
        for parameter, names in request.choices.items()
    ]
    return controls(*menus, button("Give up", "request", request.id, "drop"))


def _held_up(request: Request) -> bool:
    return request.status == "approved" and bool(request.choices or request.trouble)


def _colour(request: Request) -> discord.Colour:
    if _held_up(request):
        return discord.Colour.orange()
    if request.status in ("approved", "added", "available"):
        return discord.Colour.green()
    colours = {"pending": discord.Colour.blurple(), "denied": discord.Colour.red()}
    return colours.get(request.status, discord.Colour.light_grey())


def _status(request: Request) -> str:
    by = f" by {mention(request.decided_by)}" if request.decided_by else ""
    if request.status == "approved" and request.choices:
        return f"Approved{by}. Choose below, and it is added."
    if request.status == "approved" and request.trouble:
        return f"Approved{by}. It is kept, and added as soon as it can be. {text.escape(request.trouble)}"
    return {
        "pending": "Waiting for a moderator.",
        "approved": f"Approved{by}.",
        "added": f"Approved{by}, and added to {request.service}.",
        "available": f"Approved{by}. Ready to watch." if by else "Ready to watch.",
        "denied": f"Denied{by}.",
        "cancelled": f"Cancelled{by}.",
        "expired": "Expired: nobody decided in time.",
    }[request.status]
