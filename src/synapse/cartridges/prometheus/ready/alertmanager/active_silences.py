# example: silences
# example: list silences
# example: show silences
# example: show active silences
# example: what is silenced
# example: which alerts are silenced
# example: are there any silences
# example: any active silences
def active_silences() -> str:
    """The silences in Alertmanager that have not ended."""
    rows = [
        f"- `{s['matchers']}` from {s['starts'][:16]} until {s['ends'][:16]} UTC, by {s['created_by']}: "
        f"{s['comment']} ({s['id']})"
        for s in alertmanager_silences()
    ]
    return "\n".join(rows) or "Nothing is silenced."
