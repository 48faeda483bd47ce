"""Tools for Prometheus's targets, rules and alerts."""

from typing import Any, Literal, TypedDict

from synapse.cartridges.prometheus.client import Client, in_utc
from synapse.cartridges.prometheus.metrics import check_limit
from synapse.errors import ToolError


class Target(TypedDict):
    job: str
    instance: str
    health: str
    error: str
    last_scrape: str


class Targets(TypedDict):
    total: int
    down: int
    targets: list[Target]


class Rule(TypedDict):
    name: str
    type: str
    query: str
    for_seconds: float
    state: str
    error: str
    annotations: dict[str, str]


class Rules(TypedDict):
    total: int
    rules: list[Rule]


class Alert(TypedDict):
    name: str
    state: str
    since: str
    value: str
    silenced: bool | None
    inhibited: bool | None
    labels: dict[str, str]
    annotations: dict[str, str]


class Alerts(TypedDict):
    total: int
    alerts: list[Alert]
    notes: list[str]


class Status:
    """The tools that read Prometheus's own state."""

    def __init__(self, client: Client, alertmanager: Client | None = None) -> None:
        self._client, self._alertmanager = client, alertmanager
        self.tools = (self.prometheus_targets, self.prometheus_rules, self.prometheus_alerts)

    async def prometheus_targets(self, job: str = "", instance: str = "", limit: int = 50) -> Targets:
        """Scrape targets and their last errors, those that are down first."""
        check_limit(limit)
        data, _ = await self._client.api("targets", {"state": "active"})
        targets = [
            Target(
                job=each["labels"].get("job", ""),
                instance=each["labels"].get("instance", ""),
                health=each["health"],
                error=each.get("lastError", ""),
                last_scrape=each.get("lastScrape", ""),
            )
            for each in data["activeTargets"] or []
        ]
        targets = [t for t in targets if job in ("", t["job"]) and instance in ("", t["instance"])]
        targets.sort(key=lambda target: (target["health"], target["job"], target["instance"]))
        down = sum(target["health"] == "down" for target in targets)
        return Targets(total=len(targets), down=down, targets=targets[:limit])

    async def prometheus_rules(self, name: str = "", limit: int = 20) -> Rules:
        """Alerting and recording rules whose name contains `name`, with their queries; broken or firing first."""
        check_limit(limit)
        data, _ = await self._client.api("rules", {"exclude_alerts": "true"})
        rules = [
            Rule(
                name=each["name"],
                type=each["type"],
                query=each["query"],
                for_seconds=each.get("duration", 0),
                state=each.get("state", ""),
                error=each.get("lastError", ""),
                annotations=each.get("annotations") or {},
            )
            for group in data["groups"] or []
            for each in group["rules"] or []
            if name.casefold() in each["name"].casefold()
        ]
        rules.sort(key=lambda rule: (rule["name"] != name, not rule["error"], rule["state"] != "firing"))
        return Rules(total=len(rules), rules=rules[:limit])

    async def prometheus_alerts(
        self, name: str = "", state: Literal["firing", "pending", "all"] = "firing", limit: int = 50
    ) -> Alerts:
        """The alerts that Prometheus's rules raise now, newest first, and whether each is silenced."""
        check_limit(limit)
        data, _ = await self._client.api("alerts")
        muted, notes = await self._muted() if data["alerts"] else ([], [])
        alerts = [
            Alert(
                name=each["labels"].get("alertname", ""),
                state=each["state"],
                since=in_utc(each.get("activeAt", "")),
                value=str(each.get("value", "")),
                silenced=None if notes else _is_muted(each["labels"], muted, "silencedBy"),
                inhibited=None if notes else _is_muted(each["labels"], muted, "inhibitedBy"),
                labels=each["labels"],
                annotations=each.get("annotations") or {},
            )
            for each in data["alerts"] or []
        ]
        alerts = [a for a in alerts if name in ("", a["name"]) and state in ("all", a["state"])]
        alerts.sort(key=lambda alert: alert["since"], reverse=True)
        return Alerts(total=len(alerts), alerts=alerts[:limit], notes=notes)

    async def _muted(self) -> tuple[list[dict[str, Any]], list[str]]:
        """Return Alertmanager's silenced and inhibited alerts, or a note on why they are not known."""
        if self._alertmanager is None:
            return [], ["Silences are not shown, because ALERTMANAGER_URL is not set."]
        try:
            alerts = await self._alertmanager.listed("alerts")
        except ToolError as error:
            return [], [f"Silences are not shown. {error}"]
        return [each for each in alerts if each["status"]["state"] == "suppressed"], []


def _is_muted(labels: dict[str, str], muted: list[dict[str, Any]], reason: str) -> bool:
    """Return whether an alert is silenced or inhibited. Alertmanager's copy also has the external labels."""
    return any(each["status"][reason] and labels.items() <= each["labels"].items() for each in muted)
