# example: which targets are down
# phrasing: prometheus targets
# phrasing: target health
# phrasing: is any exporter down
# phrasing: which instances are down
# phrasing: are all targets up
# harmless: scrape, prometheus
def targets_down() -> str:
    """Which of Prometheus's scrape targets are down, and why."""
    found = prometheus_targets(limit=500)
    rows = [
        f"- {t['instance']} ({t['job']}): {t['error']}" for t in found["targets"] if t["health"] == "down"
    ]
    return "\n".join([f"Targets down: **{found['down']}** of {found['total']}.", "", *rows]).strip()
