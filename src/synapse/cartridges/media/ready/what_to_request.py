# example: what should I request?
# phrasing: what movies should we download
# phrasing: recommend a movie to request
# phrasing: what should we request
# phrasing: what should we download
# phrasing: what should we get next
# phrasing: what should we add to plex
# phrasing: what's worth requesting
# phrasing: suggest something to request
# phrasing: recommend something to request
# phrasing: any ideas for what to request
# phrasing: suggest something to download
# phrasing: recommend something we don't have
# phrasing: what does radarr recommend
# phrasing: radarr recommendations
# harmless: next, else, movie, good, new
def what_to_request() -> str:
    """Films that are not here, which Radarr recommends and which suit the caller."""
    lines = [
        f"- {item['title']} ({item['year'] or item['kind']}): {item['because']}"
        for item in recommend_to_request()
    ]
    return "\n".join(lines) or "Radarr recommends nothing that suits you and is not already here."
