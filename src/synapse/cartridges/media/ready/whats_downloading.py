# example: what's downloading?
# phrasing: is anything being downloaded
# phrasing: what are we downloading
# phrasing: are any downloads running
# phrasing: is anything downloading
# phrasing: what's being downloaded
# phrasing: anything downloading?
# phrasing: downloads
# phrasing: what's in the download queue
# phrasing: how long until the downloads finish
# phrasing: when will the downloads finish
# phrasing: how long is left on the downloads
# phrasing: are the downloads done
# phrasing: have the downloads finished
# phrasing: download queue
# phrasing: download status
# phrasing: download progress
# phrasing: how are the downloads going
# phrasing: how are the downloads doing
# phrasing: how are the downloads coming along
# phrasing: how far along are the downloads
# phrasing: active downloads
# phrasing: what's in the sabnzbd queue
# harmless: yet, movies, stuff, progress
# unlike: what's in the downloads folder
# unlike: what was downloaded
# unlike: download the movie
def whats_downloading() -> str:
    """What is downloading in Radarr, Sonarr and SABnzbd, and how far along it is."""
    downloads = media_downloads()
    lines = []
    for item in downloads["items"][:20]:
        left = f", {item['time_left']} left" if item["time_left"] and item["status"] == "downloading" else ""
        problem = f" ({item['problem']})" if item["problem"] else ""
        lines.append(f"- {item['title']}: {item['percent']:g}%, {item['status']}{left}{problem}")
    if downloads["total"] > len(lines):
        lines.append(f"- and {downloads['total'] - len(lines)} more")
    parts = ["\n".join(lines) or "Nothing is downloading."]
    if downloads["paused"]:
        parts.append("Downloads are paused.")
    elif downloads["speed_mb_s"]:
        parts.append(f"Speed: {downloads['speed_mb_s']} MB/s.")
    return "\n\n".join(parts + downloads["faults"])
