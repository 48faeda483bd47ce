# example: is https://example.com up -> {"url": "https://example.com"}
# example: is example.com up -> {"url": "example.com"}
# example: is 192.0.2.1:8080 up -> {"url": "192.0.2.1:8080"}
# phrasing: health check {url}
# phrasing: can we reach {url}
# phrasing: http status of {url}
# phrasing: what status does {url} return
# phrasing: how fast does {url} respond
# terms: up, down, reachable, responding, working, online, running
# harmless: site, website
# values: url is http*://*, *.*, *:*
# values: url is not *.py, *.js, *.ts, *.sh, *.service, *.pem, /*
def site_status(url: str) -> str:
    """Whether a website or HTTP endpoint is up, with its status code and response time."""
    site = check_http(url=url)
    if site["status"] is None:
        return f"{site['url']} is **not answering** {site['host']}: {site['reason']}."
    verdict = "up" if site["ok"] else "failing" if site["status"] >= 500 else "answering with an error"
    moved = "" if site["final_url"].rstrip("/") == site["url"].rstrip("/") else f" from {site['final_url']}"
    return (
        f"{site['url']} is **{verdict}**: {site['status']} {site['reason']}{moved} "
        f"in {site['elapsed_ms']} ms, seen from {site['host']}."
    )
