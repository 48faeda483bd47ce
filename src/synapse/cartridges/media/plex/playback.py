"""The tools that list Plex's streams and control its players."""

from __future__ import annotations

import contextlib
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from annotated_types import Interval
from typing_extensions import TypedDict

from synapse.cartridges.media.plex.library import find, full_title, percent_watched
from synapse.cartridges.media.plex.server import Server
from synapse.errors import BadArguments, ToolError

Seconds = Annotated[int, Interval(ge=0, le=86_400)]
Action = Literal["pause", "resume", "stop", "next", "previous", "seek"]

_METHODS = {
    "pause": "pause",
    "resume": "play",
    "stop": "stop",
    "next": "skipNext",
    "previous": "skipPrevious",
}


class Stream(TypedDict):
    session: str
    user: str
    title: str
    player: str
    state: str
    percent_watched: int
    transcoding: bool
    mbit_s: float | None


class Player(TypedDict):
    name: str
    product: str


class Playback:
    def __init__(self, server: Server) -> None:
        self._server = server

    async def sessions(self) -> list[Stream]:
        """List who is watching what on Plex now, and whether it is being transcoded."""
        return await self._server.use(lambda server: [_stream(video) for video in _playing(server)])

    async def clients(self) -> list[Player]:
        """List the players that Plex can control."""
        return await self._server.use(
            lambda server: [Player(name=p.title, product=p.product or "") for p in _players(server)]
        )

    async def control(self, action: Action, client: str | None = None, seconds: Seconds | None = None) -> str:
        """Pause, resume, stop or skip on a Plex player, or seek to `seconds`. `client` is its name."""
        if action == "seek" and seconds is None:
            raise BadArguments("Give the position to seek to, as `seconds` from the start.")

        def control(server: Any) -> str:
            player = _player(server, client)
            with _any_reply():
                if action == "seek":
                    player.seekTo((seconds or 0) * 1000, mtype="video")
                else:
                    getattr(player, _METHODS[action])(mtype="video")
            return f"Sent {action} to {player.title}."

        return await self._server.use(control)

    async def play(self, title: str | None = None, id: int | None = None, client: str | None = None) -> str:
        """Play a film or series on a Plex player, by its title or its id from a search."""

        def play(server: Any) -> str:
            player, video = _player(server, client), find(server, title, id)
            with _any_reply():
                player.playMedia(video, **location(self._server.address.url))
            return f"Playing {full_title(video)} on {player.title}."

        return await self._server.use(play)

    async def end_stream(self, session: str, reason: str = "") -> str:
        """End a stream from plex_sessions at the server, showing the viewer a reason. It needs Plex Pass."""

        def end(server: Any) -> str:
            from plexapi.exceptions import Unauthorized

            for video in _playing(server):
                if _stream(video)["session"] == session and video.session:
                    try:
                        video.stop(reason)
                    except Unauthorized:  # The token has just listed the streams.
                        raise ToolError("Plex ends a stream only if its owner has Plex Pass.") from None
                    return f"Ended {full_title(video)}."
            raise BadArguments(f"There is no stream {session} that can be ended. See plex_sessions.")

        return await self._server.use(end)


def location(url: str) -> dict[str, Any]:
    """Return the server's address for a player. `plexapi` would split an IPv6 one at its colons."""
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return {"protocol": parts.scheme, "address": parts.hostname, "port": port}


def _playing(server: Any) -> list[Any]:
    """List the streams. `server.sessions()` fails on one that names no user."""
    listed = server.query("/status/sessions")
    for stream in listed:
        if stream.find("User") is None:
            stream.append(stream.makeelement("User", {}))
    return list(server.findItems(listed, initpath="/status/sessions"))


def _any_reply() -> contextlib.AbstractContextManager[None]:
    """Accept a reply that is not XML, because many players acknowledge a command with a bare "OK"."""
    from xml.etree.ElementTree import ParseError

    return contextlib.suppress(ParseError)


def _stream(video: Any) -> Stream:
    def part(path: str) -> dict[str, str]:
        return {} if (element := video._data.find(path)) is None else element.attrib

    # `video.user` would ask plex.tv.
    player, session, transcode = part("Player"), part("Session"), part("TranscodeSession")
    decisions = [transcode.get("videoDecision"), transcode.get("audioDecision")]
    decisions += [stream.get("decision") for stream in video._data.iter("Stream")]
    return Stream(
        session=str(video.sessionKey),
        user=part("User").get("title", "Someone"),
        title=full_title(video),
        player=player.get("title") or player.get("product", "a player"),
        state=player.get("state", "playing"),
        percent_watched=percent_watched(video),
        transcoding="transcode" in decisions,
        mbit_s=round(int(session["bandwidth"]) / 1000, 1) if session.get("bandwidth") else None,
    )


def _players(server: Any) -> list[Any]:
    """List the players that announce themselves or are playing. `server.clients()` may ask plex.tv."""
    from plexapi.client import PlexClient

    players = {}
    for element in (*server.query("/status/sessions").iter("Player"), *server.query("/clients")):
        player: Any = PlexClient(server, element, connect=False)  # type: ignore[no-untyped-call]
        player.proxyThroughServer()
        players[player.machineIdentifier] = player
    return list(players.values())


def _player(server: Any, name: str | None) -> Any:
    players = _players(server)
    wanted = (name or "").strip().casefold()
    found = [player for player in players if (player.title or "").casefold() == wanted]
    found = found or [player for player in players if wanted in (player.title or "").casefold()]
    if len(found) == 1:
        return found[0]
    if not players:
        raise BadArguments('Plex sees no player. Open one, with "Advertise as player" on.')
    raise BadArguments(f"Name one player of: {', '.join(str(player.title) for player in players)}.")
