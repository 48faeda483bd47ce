# example: what's the download speed?
# phrasing: download speed
# phrasing: what's the speed limit?
# phrasing: how fast are we downloading?
# phrasing: how fast are the downloads going
# phrasing: how fast is it downloading
# phrasing: how fast is sabnzbd
# phrasing: what speed are we downloading at
# phrasing: download rate
# phrasing: sabnzbd speed
# phrasing: are downloads paused
# phrasing: is sabnzbd paused
# harmless: sabnzbd, going, download
# unlike: limit the download speed
# unlike: set the speed limit
def download_speed() -> str:
    """How fast SABnzbd is downloading, and its speed limit."""
    queue = sabnzbd_queue(limit=1)
    speed = "Downloads are paused" if queue["paused"] else f"Downloading at {queue['speed_mb_s']} MB/s"
    return f"{speed}; " + (
        f"the limit is {queue['limit_mb_s']:g} MB/s." if queue["limit_mb_s"] else "no limit."
    )
