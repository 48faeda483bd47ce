# example: pause downloads
# example: pause the downloads
# example: pause all downloads
# example: pause sabnzbd
# example: pause downloads for 30 minutes -> {"minutes": 30}
# example: pause the downloads for 30 minutes -> {"minutes": 30}
# phrasing: pause downloading
# phrasing: pause the download queue
# phrasing: pause downloads for {minutes}
def pause_downloads(minutes: int | None = None) -> str:
    """Pause SABnzbd, for some minutes or until it is resumed."""
    if minutes is None:
        sabnzbd_pause()
        return "Downloads are paused."
    sabnzbd_pause(minutes=minutes)
    return f"Downloads are paused for {minutes} minutes."
