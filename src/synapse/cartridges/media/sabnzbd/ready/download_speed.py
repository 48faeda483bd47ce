# example: what's the download speed?
# phrasing: download speed
# phrasing: what's the speed limit?
# phrasing: how fast are we downloading?
# harmless: sabnzbd
def download_speed() -> str:
    """How fast SABnzbd is downloading, and its speed limit."""
    queue = sabnzbd_queue(limit=1)
    speed = "Downloads are paused" if queue["paused"] else f"Downloading at {queue['speed_mb_s']} MB/s"
    return f"{speed}; " + (
        f"the limit is {queue['limit_mb_s']:g} MB/s." if queue["limit_mb_s"] else "no limit."
    )
