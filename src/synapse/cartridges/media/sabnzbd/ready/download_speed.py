# example: download speed
# example: what's the download speed?
# example: what is the download speed
# example: how fast are we downloading?
# example: what's the speed limit?
def download_speed() -> str:
    """How fast SABnzbd is downloading, and its speed limit."""
    queue = sabnzbd_queue(limit=1)
    speed = "Downloads are paused" if queue["paused"] else f"Downloading at {queue['speed_mb_s']} MB/s"
    return f"{speed}; " + (
        f"the limit is {queue['limit_mb_s']:g} MB/s." if queue["limit_mb_s"] else "no limit."
    )
