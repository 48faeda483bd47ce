"""Tools for Alertmanager's alerts and silences."""

import datetime
import re
from pathlib import Path
from typing import Any, TypedDict

from synapse.cartridges.prometheus.client import Client, in_utc
from synapse.cartridges.prometheus.metrics import check_limit
from synapse.core import Assessment, Cartridge, Context, Role
from synapse.core.durations import parse_duration
from synapse.errors import BadArguments, Unavailable

MAX_SILENCE_DAYS = 30


class Routed(TypedDict):
    name: str
    since: str
    silenced: bool
    inhibited: bool
    labels: dict[str, str]
    annotations: dict[str, str]


class RoutedAlerts(TypedDict):
    total: int
    alerts: list[Routed]


class Silence(TypedDict):
    id: str
    matchers: str
    starts: str
    ends: str
    created_by: str
    comment: str


def alertmanager_cartridge(client: Client, role: Role) -> Cartridge:
    """Build the cartridge. `role` may read, and only an admin may change silences."""
    cartridge = Cartridge("alertmanager", functions=Path(__file__).parent / "ready" / "alertmanager")
    cartridge.close = client.close

    @cartridge.tool(effect="read", role=role)
    async def alertmanager_alerts(name: str = "", limit: int = 50) -> RoutedAlerts:
        """The alerts that Alertmanager holds, from every source, newest first, and whether each is muted."""
        check_limit(limit)
        alerts = [
            Routed(
                name=each["labels"].get("alertname", ""),
                since=in_utc(each["startsAt"]),
                silenced=bool(each["status"]["silencedBy"]),
                inhibited=bool(each["status"]["inhibitedBy"]),
                labels=each["labels"],
                annotations=each["annotations"],
            )
            for each in await client.listed("alerts")
            if name in ("", each["labels"].get("alertname"))
        ]
        alerts.sort(key=lambda alert: alert["since"], reverse=True)
        return RoutedAlerts(total=len(alerts), alerts=alerts[:limit])

    @cartridge.tool(effect="read", role=role)
    async def alertmanager_silences() -> list[Silence]:
        """The silences that have not ended. Some may not have started."""
        return [
            _silence(each) for each in await client.listed("silences") if each["status"]["state"] != "expired"
        ]

    async def assess_silence(context: Context, arguments: dict[str, Any]) -> Assessment:
        labels = _matched(arguments["alert"], arguments["labels"])
        if parse_duration(arguments["duration"]) > MAX_SILENCE_DAYS * 86400:
            raise BadArguments(f"A silence can last at most {MAX_SILENCE_DAYS} days.")
        muted = sum(labels.items() <= each["labels"].items() for each in await client.listed("alerts"))
        return Assessment("write", reason=f"Alerts firing now that it would mute: {muted}.")

    @cartridge.tool(effect="write", assess=assess_silence)
    async def alertmanager_silence(
        context: Context,
        alert: str,
        duration: str = "2h",
        labels: dict[str, str] | None = None,
        comment: str = "",
    ) -> Silence:
        """Mutes an alert, by its name, for a while. `labels` narrow it, say to one instance."""
        now = datetime.datetime.now(datetime.UTC)
        silence = {
            "matchers": [
                {"name": k, "value": v, "isRegex": False} for k, v in _matched(alert, labels).items()
            ],
            "startsAt": now.isoformat(),
            "endsAt": (now + datetime.timedelta(seconds=parse_duration(duration))).isoformat(),
            "createdBy": f"Synapse, for {context.caller.name or context.caller.id}",
            "comment": comment or "Silenced through Synapse.",
        }
        made = await client.request("POST", "/api/v2/silences", json=silence)
        if not isinstance(made, dict) or "silenceID" not in made:
            raise Unavailable("ALERTMANAGER_URL is not Alertmanager's API: its reply names no silence.")
        return _silence({**silence, "id": made["silenceID"]})

    async def find(silence_id: str) -> Silence:
        for silence in await alertmanager_silences():
            if silence["id"] == silence_id:
                return silence
        raise BadArguments(f"There is no silence {silence_id!r}, or it has ended.")

    async def assess_end(context: Context, arguments: dict[str, Any]) -> Assessment:
        return Assessment("write", reason=f"It mutes {(await find(arguments['silence_id']))['matchers']}.")

    @cartridge.tool(effect="write", assess=assess_end)
    async def alertmanager_end_silence(silence_id: str) -> Silence:
        """Ends a silence now, so that its alerts notify again."""
        silence = await find(silence_id)
        await client.request("DELETE", f"/api/v2/silence/{silence['id']}")
        return silence

    return cartridge


def _matched(alert: str, labels: dict[str, str] | None) -> dict[str, str]:
    if not alert.strip() or not all(re.fullmatch(r"\S+", name) for name in labels or {}):
        raise BadArguments("A silence needs an alert's name, and a name for each label.")
    return {**(labels or {}), "alertname": alert}


def _silence(given: dict[str, Any]) -> Silence:
    operators = {(True, False): "=", (True, True): "=~", (False, False): "!=", (False, True): "!~"}
    matchers = (
        f'{m["name"]}{operators[m.get("isEqual", True), m["isRegex"]]}"{m["value"]}"'
        for m in given["matchers"]
    )
    return Silence(
        id=given["id"],
        matchers=", ".join(matchers),
        starts=in_utc(given["startsAt"]),
        ends=in_utc(given["endsAt"]),
        created_by=given["createdBy"],
        comment=given["comment"],
    )
