# example: alerts
# example: firing alerts
# example: active alerts
# example: show alerts
# example: list alerts
# example: show firing alerts
# example: show me the active alerts
# example: what is firing
# example: what alerts are firing
# example: which alerts are firing
# example: what alerts are firing right now
# example: is anything firing
# example: any alerts
# example: are there any alerts
# example: are any alerts firing
# example: is anything on fire
def firing_alerts() -> str:
    """The alerts that are firing in Prometheus."""
    found = prometheus_alerts()
    if not found["total"]:
        return "No alerts are firing."
    lines = [f"Alerts firing: **{found['total']}**.", ""]
    for alert in found["alerts"]:
        labels = ", ".join([f"{key}={value}" for key, value in alert["labels"].items() if key != "alertname"])
        summary = alert["annotations"].get("summary", "")
        lines.append(f"- **{alert['name']}** ({labels}) since {alert['since'][:16]} UTC. {summary}".strip())
    if more := found["total"] - len(found["alerts"]):
        lines.append(f"- and {more} older ones")
    return "\n".join(lines)
