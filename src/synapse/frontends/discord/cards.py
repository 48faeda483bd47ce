"""The embeds and controls of requests, problems and titles."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Mapping
from typing import Any

import discord

from synapse.cartridges.media.problem_store import ReportedProblem
from synapse.cartridges.media.request_store import Request
from synapse.cartridges.media.titles import label, sentence, spans
from synapse.frontends.discord import text
from synapse.frontends.discord.client import MENU_OPTIONS, button, controls, mention, menu

_PAGES = {
    "movie": "https://www.themoviedb.org/movie/{}",
    "series": "https://thetvdb.com/dereferrer/series/{}",
}
_MAX_NAMES = 20
_COLOURS = {
    **dict.fromkeys(("approved", "downloading", "partly available", "available"), discord.Colour.green()),
    **dict.fromkeys(("replacing", "fixed"), discord.Colour.green()),
    "pending": discord.Colour.blurple(),
    "open": discord.Colour.orange(),
    "denied": discord.Colour.red(),
}


def poster(url: str | None) -> str | None:
    """Return a poster's address if Discord would accept it. A malformed one fails the whole message."""
    return url if url and re.fullmatch(r"https?://[\w-]+(\.[\w-]+)+(:\d+)?/[!-~]{1,1000}", url) else None


def title_note(title: Mapping[str, Any]) -> str:
    """Return a note on a title's availability, or on why it is recommended."""
    note = title.get("status") or title.get("because") or ""
    if "status" not in title and title["added"]:
        note = f"in {'Radarr' if title['kind'] == 'movie' else 'Sonarr'}"
    return sentence(note[:1].upper() + note[1:]) if note else ""


def title_embed(title: Mapping[str, Any], *, full: bool = False) -> discord.Embed:
    """Return a title's name, year, poster and note. `full` adds its overview."""
    lines = [text.cut(title_note(title), 1000 if full else 300), title["overview"] if full else ""]
    return discord.Embed(
        title=text.cut(text.escape(label(title["title"], title["year"])), 256),
        url=_PAGES[title["kind"]].format(title["id"]),
        description=text.escape("\n\n".join(filter(None, lines))) or None,
    ).set_thumbnail(url=poster(title["poster"]))


def request_embed(request: Request) -> discord.Embed:
    held_up = request.trouble or (request.status == "approved" and request.choices)
    card = _card(request, request.title, text.escape(request.overview), f"Request #{request.id}")
    card.colour = discord.Colour.orange() if held_up else card.colour
    _add_fields(
        card,
        ("Type", f"{request.kind.title()} {request.instance.upper()}".strip()),
        ("Year", str(request.year or "Unknown")),
        ("Seasons", spans(request.seasons)),
        ("Requested by", _people(request.wanted_by)),
        ("TMDB id" if request.kind == "movie" else "TVDB id", str(request.media_id)),
        ("Status", _request_status(request)),
    )
    return card.set_thumbnail(url=poster(request.poster))


def request_view(request: Request) -> discord.ui.View | None:
    """Return the controls of a request that needs a moderator."""
    if request.status == "pending":
        return controls(
            button("Approve", "request", request.id, "approve", style="success"),
            button("Deny", "request", request.id, "deny", style="danger"),
            button("Deny with a reason", "form", "deny", request.id),
        )
    if request.tracked:
        return controls(button("Search again", "request", request.id, "retry")) if request.trouble else None
    if request.status != "approved" or not (request.choices or request.trouble):
        return None
    menus = [
        menu(
            f"Choose a {parameter.replace('_', ' ')}",
            [
                discord.SelectOption(label=text.cut(name, 100), value=str(i))
                for i, name in enumerate(names[:MENU_OPTIONS])
            ],
            *("request", request.id, parameter),
        )
        for parameter, names in request.choices.items()
    ]
    return controls(*menus, button("Give up", "request", request.id, "drop"))


def _request_status(request: Request) -> str:
    by = f" by {mention(request.decided_by)}" if request.decided_by else ""
    if request.status == "approved" and not request.tracked:
        if request.choices:
            return f"Approved{by}. Choose below, and it is added."
        kept = f" It is kept, and added as soon as it can be. {request.trouble}" if request.trouble else ""
        return f"Approved{by}.{text.escape(kept)}"
    if request.status == "approved":
        return f"Approved{by}, and added to {request.service}."
    if request.tracked or request.status == "removed":
        summary = text.escape(sentence(request.summary[0].upper() + request.summary[1:]))
        return f"Approved{by}. {summary}" if by else summary
    return {
        "pending": "Waiting for a moderator.",
        "denied": f"Denied{by}. {text.escape(request.detail or '')}".strip(),
        "cancelled": f"Cancelled{by}.",
        "expired": "Expired: nobody decided in time.",
    }[request.status]


def problem_embed(problem: ReportedProblem) -> discord.Embed:
    reports = text.cut(text.escape("\n".join(problem.complaints)), 2000)
    card = _card(problem, f"Problem: {problem.label}", reports, f"Problem #{problem.id}")
    by = f" by {mention(problem.decided_by)}" if problem.decided_by else ""
    status = {
        "open": f"Open. The first button cannot be undone. {text.escape(problem.remedy)}"
        if problem.grab_id
        else "Open. There is no record of this file's release, so it cannot be blocked.",
        "replacing": f"Blocked{by}. Waiting for another release.",
        "fixed": "Fixed: there is a new file.",
        "dismissed": f"Dismissed{by}.",
    }[problem.status]
    reporters = _people(problem.reporters)
    _add_fields(card, ("Reported by", reporters), ("File", text.escape(problem.file)), ("Status", status))
    return card


def problem_view(problem: ReportedProblem) -> discord.ui.View | None:
    if problem.status != "open":
        return None
    replace = button("Block and search again", "problem", problem.id, "replace", style="danger")
    return controls(*[replace] * bool(problem.grab_id), button("Dismiss", "problem", problem.id, "dismiss"))


def _card(subject: Request | ReportedProblem, title: str, description: str, footer: str) -> discord.Embed:
    return discord.Embed(
        title=text.cut(text.escape(title), 256),
        url=_PAGES[subject.kind].format(subject.media_id),
        description=description or None,
        colour=_COLOURS.get(subject.status, discord.Colour.light_grey()),
        timestamp=datetime.datetime.fromtimestamp(subject.created_at, datetime.UTC),
    ).set_footer(text=footer)


def _add_fields(card: discord.Embed, *fields: tuple[str, str]) -> None:
    for name, value in fields:
        if value:
            card.add_field(name=name, value=text.cut(value, 1024), inline=name != "Status")


def _people(callers: Iterable[str]) -> str:
    names = [mention(caller) for caller in callers]
    others = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + others
