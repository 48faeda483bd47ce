# example: what's coming up?
# example: what is coming in the next 14 days -> {"days": 14}
# example: what's on this week
# example: what's coming this week
# example: what's airing this week
# example: what's coming up this week
# phrasing: what's upcoming
# phrasing: what is coming out this week
# phrasing: what's coming soon
# phrasing: what's coming out soon
# phrasing: what's coming out
# phrasing: what's airing soon
# phrasing: what airs this week
# phrasing: any new episodes this week
# phrasing: what's being released this week
# phrasing: what's coming to plex
# phrasing: upcoming releases
# phrasing: upcoming episodes
# phrasing: upcoming movies and shows
# phrasing: show the release calendar
# phrasing: what's coming up in the next {days}
# harmless: movies, shows, episodes, new, plex, soon
def whats_coming(days: int = 7) -> str:
    """The films and episodes that are released in the next days."""
    upcoming = media_upcoming(days=days)
    lines = [f"- {item['date']}: {item['title']} ({item['event']})" for item in upcoming["items"]]
    return "\n\n".join(["\n".join(lines) or f"Nothing is due in the next {days} days.", *upcoming["faults"]])
