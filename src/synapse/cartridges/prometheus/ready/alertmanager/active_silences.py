# example: which alerts are silenced
# phrasing: which alerts are muted
# phrasing: silences
# phrasing: what is silenced
# phrasing: are there any silences
# phrasing: show active silences
# harmless: alertmanager
def active_silences() -> str:
    """The silences in Alertmanager that have not ended."""
    rows = [
        f"- `{s['matchers']}` from {s['starts'][:16]} until {s['ends'][:16]} UTC, by {s['created_by']}: "
        f"{s['comment']} ({s['id']})"
        for s in alertmanager_silences()
    ]
    return "\n".join(rows) or "Nothing is silenced."
