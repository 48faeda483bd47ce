# example: reported problems
# phrasing: any reported problems
# phrasing: what problems have been reported
# phrasing: has anyone reported a problem
# phrasing: did anyone report a problem
# phrasing: problem reports
# phrasing: reported issues
# phrasing: has anyone reported an issue
# phrasing: what issues have been reported
# phrasing: what have people reported
# harmless: open, plex, media
# unlike: report a problem
# unlike: report an issue
def show_open_problems() -> str:
    """The reports of bad audio, video or subtitles that are not yet resolved."""
    lines = [
        f"- #{item['id']} {item['title']} ({item['state']}): {'; '.join(item['reports'])}"
        for item in open_problems()
    ]
    return "\n".join(lines) or "No problems are open."
