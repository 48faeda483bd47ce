# example: what's coming up?
# example: what is coming up
# example: what's coming soon
# example: what's coming this week
# example: what's coming up this week
# example: what's airing this week
# example: what's on this week
# example: upcoming releases
# example: upcoming episodes
# example: upcoming movies and shows
# example: show the release calendar
# example: what is coming in the next 14 days -> {"days": 14}
# example: what's coming in the next 14 days -> {"days": 14}
# example: what's coming up in the next 14 days -> {"days": 14}
def whats_coming(days: int = 7) -> str:
    """The films and episodes that are released in the next days."""
    upcoming = media_upcoming(days=days)
    lines = [f"- {item['date']}: {item['title']} ({item['event']})" for item in upcoming["items"]]
    return "\n\n".join(["\n".join(lines) or f"Nothing is due in the next {days} days.", *upcoming["faults"]])
