# example: is https://example.com up -> {"url": "https://example.com"}
# example: is https://example.com down -> {"url": "https://example.com"}
# example: is https://example.com reachable -> {"url": "https://example.com"}
# example: is https://example.com responding -> {"url": "https://example.com"}
# example: is https://example.com working -> {"url": "https://example.com"}
# example: check if https://example.com is up -> {"url": "https://example.com"}
# example: can we reach https://example.com -> {"url": "https://example.com"}
# example: http status of https://example.com -> {"url": "https://example.com"}
# example: what status does https://example.com return -> {"url": "https://example.com"}
# example: health check https://example.com -> {"url": "https://example.com"}
# example: how fast does https://example.com respond -> {"url": "https://example.com"}
# example: is example.com up -> {"url": "example.com"}
# example: is example.com down -> {"url": "example.com"}
# example: is example.com reachable -> {"url": "example.com"}
# example: check if example.com is up -> {"url": "example.com"}
# example: is localhost:8080 up -> {"url": "localhost:8080"}
# example: is localhost:8080 responding -> {"url": "localhost:8080"}
# example: is example.com running -> {"url": "example.com"}
# example: is example.com online -> {"url": "example.com"}
# example: is https://example.com running -> {"url": "https://example.com"}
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
