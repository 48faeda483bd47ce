"""The SABnzbd client and its tools."""

from __future__ import annotations

import asyncio
import datetime
import re
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Interval
from typing_extensions import TypedDict

from synapse.cartridges.media.api import Address, Api, Limit, reads_reply
from synapse.cartridges.media.listings import Download
from synapse.core import Cartridge
from synapse.errors import BadArguments, ToolError

Minutes = Annotated[int, Interval(ge=1, le=60 * 24 * 30)]

_SPEED = re.compile(
    r"(\d{1,9}(?:\.\d+)?) *(?:(%|percent)|([kmg])(i?b(?:it|yte)?s?)?(ps|/s|/sec)?)", re.IGNORECASE
)
_LINK = re.compile(r"https?://(?:[^\s/]*@)?([^\s/?#:]*)\S*", re.IGNORECASE)
_NO_LIMIT = ("0", "none", "off", "unlimited", "no limit", "max")


class Downloads(TypedDict):
    paused: bool
    speed_mb_s: float
    limit_mb_s: float | None
    time_left: str
    free_gb: float
    total: int
    items: list[Download]


class Finished(TypedDict):
    title: str
    status: str
    size_gb: float
    finished: str
    problem: str | None


class QueueState(TypedDict):
    paused: bool
    limit_mb_s: float | None


class Sabnzbd:
    name = "SABnzbd"

    def __init__(self, address: Address) -> None:
        self.address = address
        self._api = Api(address)

    def cartridge(self) -> Cartridge:
        cartridge = Cartridge("sabnzbd", functions=Path(__file__).with_name("ready"))
        for read in (self.queue, self.history):
            cartridge.tool(name=f"sabnzbd_{read.__name__}", effect="read", role="requester")(read)
        for write in (self.pause, self.resume, self.set_speed_limit):
            cartridge.tool(name=f"sabnzbd_{write.__name__}", effect="write", role="moderator")(write)
        cartridge.close = self.close
        return cartridge

    async def close(self) -> None:
        await self._api.close()

    async def _call(self, mode: str, part: str | None = None, **fields: Any) -> dict[str, Any]:
        # A form, not a query: the key would be in proxies' logs.
        form = {"mode": mode, "output": "json", "apikey": self.address.key, **fields}
        reply = await self._api.send("POST", "/api", data=form)
        if isinstance(reply, dict) and reply.get("status") is False:
            if "api key" in (error := str(reply.get("error") or "no reason given")).lower():
                raise self.address.refused(403)
            raise ToolError(f"SABnzbd refused: {error}")
        found = reply.get(part) if part and isinstance(reply, dict) else reply
        if not isinstance(found, dict):
            raise self.address.misplaced("answered in an unknown form")
        return found

    async def version(self) -> str:
        return str((await self._call("queue", "queue", limit=1)).get("version", ""))

    @reads_reply
    async def queue(self, limit: Limit = 20) -> Downloads:
        """Show SABnzbd's downloads, speed, speed limit and free disk space."""
        queue = await self._call("queue", "queue", limit=limit)
        items = [
            Download(
                title=_unlinked(slot["filename"]),
                status=slot["status"].lower(),
                percent=_number(slot.get("percentage")),
                size_gb=round(_number(slot.get("mb")) / 1024, 2),
                time_left=slot.get("timeleft"),
                problem=None,
            )
            for slot in queue["slots"]
        ]
        return Downloads(
            paused=bool(queue.get("paused")),
            speed_mb_s=round(_number(queue.get("kbpersec")) / 1024, 2),
            limit_mb_s=round(_number(queue.get("speedlimit_abs")) / 2**20, 3) or None,
            time_left=queue.get("timeleft", ""),
            free_gb=_number(queue.get("diskspace1")),
            total=queue.get("noofslots", len(items)),
            items=items,
        )

    @reads_reply
    async def history(self, limit: Limit = 20, failed_only: bool = False) -> list[Finished]:
        """List SABnzbd's finished and failed downloads, newest first."""
        # Since SABnzbd 4.3, a job that Radarr or Sonarr removes goes to an archive that is listed separately.
        # Older versions ignore `archive`, and send the same jobs twice.
        lists = await asyncio.gather(
            *(
                self._call("history", "history", limit=limit, failed_only=int(failed_only), archive=archive)
                for archive in (0, 1)
            )
        )
        slots = {slot["nzo_id"]: slot for history in lists for slot in history["slots"]}.values()
        return [
            Finished(
                title=_unlinked(slot["name"]),
                status=slot["status"].lower(),
                size_gb=round(_number(slot.get("bytes")) / 2**30, 2),
                finished=f"{datetime.datetime.fromtimestamp(slot.get('completed') or 0):%Y-%m-%d %H:%M}",
                problem=slot.get("fail_message") or None,
            )
            for slot in sorted(slots, key=lambda slot: -(slot.get("completed") or 0))
            # SABnzbd lists what it is still unpacking, whatever the filter.
            if slot["status"] == "Failed" or not failed_only
        ][:limit]

    async def pause(self, minutes: Minutes | None = None) -> QueueState:
        """Pause all of SABnzbd's downloads, for some minutes or until they are resumed."""
        await (self._call("config", name="set_pause", value=minutes) if minutes else self._call("pause"))
        return await self._state()

    async def resume(self) -> QueueState:
        """Resume SABnzbd's downloads."""
        await self._call("resume")
        return await self._state()

    @reads_reply
    async def set_speed_limit(self, limit: str) -> QueueState:
        """Limit SABnzbd's speed. `limit` has a unit ("5 MB/s", "40 Mbit/s", "50%" of the line), or is "off"."""
        value = speed_value(limit)
        if value.endswith("%"):
            line = await self._call("get_config", "config", section="misc", keyword="bandwidth_max")
            if not line.get("misc", {}).get("bandwidth_max"):
                raise BadArguments(
                    "SABnzbd has no maximum line speed to take a share of. Give a speed in MB/s."
                )
        await self._call("config", name="speedlimit", value=value)
        return await self._state()

    async def _state(self) -> QueueState:
        queue = await self.queue(1)
        return QueueState(paused=queue["paused"], limit_mb_s=queue["limit_mb_s"])


def speed_value(limit: str) -> str:
    """Convert a limit to SABnzbd's form. It would read a bare 5 as five percent, so a unit is required."""
    if limit.strip().lower() in _NO_LIMIT:
        return "0"
    match = _SPEED.fullmatch(limit.strip())
    if match is None:
        raise BadArguments(
            f'{limit[:50]!r} is not a speed. Write it as "5 MB/s", "40 Mbit/s", "50%" or "off".'
        )
    amount, share, scale, unit, per = float(match[1]), match[2], match[3], match[4] or "", match[5] or ""
    if share:
        if not 1 <= amount <= 100:
            raise BadArguments("A share of the line is from 1% to 100%.")
        return f"{amount:.0f}%"
    power = "kmg".index(scale.lower()) + 1
    bits = "bit" in unit.lower() or (unit == "b" and per.lower() == "ps")
    kilobytes = amount * 1000**power / 8 / 1024 if bits else amount * 1024 ** (power - 1)
    if 0 < kilobytes < 1:
        raise BadArguments("The lowest limit is 1 KB/s. Pause the downloads instead.")
    return f"{kilobytes:.0f}K" if kilobytes else "0"


def _unlinked(text: str) -> str:
    """Replace each link with its host. Until it is fetched, a download is named by a link with a key in it."""
    return _LINK.sub(r"\1", text)


def _number(text: Any) -> float:
    """Parse one of SABnzbd's numbers, which are text and may be empty."""
    return float(str(text or "").strip() or 0)
