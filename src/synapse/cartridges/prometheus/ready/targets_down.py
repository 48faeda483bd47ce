# example: prometheus targets
# example: show prometheus targets
# example: target health
# example: which targets are down
# example: what targets are down
# example: are any targets down
# example: any targets down
# example: are all targets up
# example: is any exporter down
# example: which exporters are down
# example: which instances are down
def targets_down() -> str:
    """Which of Prometheus's scrape targets are down, and why."""
    found = prometheus_targets(limit=500)
    rows = [
        f"- {t['instance']} ({t['job']}): {t['error']}" for t in found["targets"] if t["health"] == "down"
    ]
    return "\n".join([f"Targets down: **{found['down']}** of {found['total']}.", "", *rows]).strip()
