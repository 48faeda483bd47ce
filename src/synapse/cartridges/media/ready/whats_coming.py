# example: what's coming up?
# example: what is coming in the next 14 days -> {"days": 14}
# example: what's on this week
# example: what's coming this week
# example: what's airing this week
# example: what's coming up this week
# phrasing: what is coming out this week
# phrasing: what's coming soon
# phrasing: upcoming releases
# phrasing: upcoming episodes
# phrasing: show the release calendar
# phrasing: upcoming movies and shows
# phrasing: what's coming up in the next {days}
# harmless: movies, shows, episodes
def whats_coming(days: int = 7) -> str:
    """The films and episodes that are released in the next days."""
    upcoming = media_upcoming(days=days)
    lines = [f"- {item['date']}: {item['title']} ({item['event']})" for item in upcoming["items"]]
    return "\n\n".join(["\n".join(lines) or f"Nothing is due in the next {days} days.", *upcoming["faults"]])
