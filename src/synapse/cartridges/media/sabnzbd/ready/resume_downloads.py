# example: resume downloads
# example: resume the downloads
# example: unpause downloads
# example: resume sabnzbd
# phrasing: resume downloading
# phrasing: unpause the downloads
# phrasing: resume all downloads
# phrasing: unpause sabnzbd
# phrasing: start downloads again
def resume_downloads() -> str:
    """Resume SABnzbd's downloads."""
    return "Downloads are still paused." if sabnzbd_resume()["paused"] else "Downloads are running again."
