# example: what alerts are firing
# phrasing: which alerts are going off
# phrasing: alerts
# phrasing: what is firing
# phrasing: is anything firing
# phrasing: are there any alerts
# phrasing: is anything on fire
# phrasing: active alerts
# harmless: prometheus
def firing_alerts() -> str:
    """The alerts that are firing in Prometheus."""
    found = prometheus_alerts()
    if not found["total"]:
        return "No alerts are firing."
    lines = [f"Alerts firing: **{found['total']}**.", ""]
    for alert in found["alerts"]:
        labels = ", ".join([f"{key}={value}" for key, value in alert["labels"].items() if key != "alertname"])
        summary = alert["annotations"].get("summary", "")
        muted = " [silenced]" if alert["silenced"] else " [inhibited]" if alert["inhibited"] else ""
        lines.append(
            f"- **{alert['name']}**{muted} ({labels}) since {alert['since'][:16]} UTC. {summary}".strip()
        )
    if more := found["total"] - len(found["alerts"]):
        lines.append(f"- and {more} older ones")
    return "\n".join([*lines, "", *found["notes"]]).strip()
