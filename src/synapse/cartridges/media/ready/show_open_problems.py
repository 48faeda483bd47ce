# example: reported problems
# phrasing: any reported problems
# phrasing: what problems have been reported
# phrasing: has anyone reported a problem
def show_open_problems() -> str:
    """The reports of bad audio, video or subtitles that are not yet resolved."""
    lines = [
        f"- #{item['id']} {item['title']} ({item['state']}): {'; '.join(item['reports'])}"
        for item in open_problems()
    ]
    return "\n".join(lines) or "No problems are open."
