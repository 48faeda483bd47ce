# example: what should I request?
# phrasing: what should we request
# phrasing: what should we download
# phrasing: what should we get next
# phrasing: suggest something to request
# phrasing: recommend something to request
# phrasing: recommend something we don't have
# phrasing: what does radarr recommend
# phrasing: radarr recommendations
# harmless: next, else, movie, movies, film, films
def what_to_request() -> str:
    """Films that are not here, which Radarr recommends and which suit the caller."""
    lines = [
        f"- {item['title']} ({item['year'] or item['kind']}): {item['because']}"
        for item in recommend_to_request()
    ]
    return "\n".join(lines) or "Radarr recommends nothing that suits you and is not already here."
