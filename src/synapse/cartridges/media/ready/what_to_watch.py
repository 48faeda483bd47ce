# example: what should I watch?
# example: recommend a show -> {"kind": "series"}
# phrasing: what should we watch
# phrasing: what can I watch
# phrasing: suggest something to watch
# phrasing: suggest a {kind}
# phrasing: recommend something
# phrasing: recommend something to watch
# phrasing: recommend a movie
# phrasing: what should I watch tonight?
from typing import Literal


def what_to_watch(kind: Literal["movie", "series", "any"] = "any") -> str:
    """Titles in Plex that suit the caller's ratings and preferences."""
    lines = [
        f"- {item['title']} ({item['year'] or item['kind']}): {item['because']}"
        for item in recommend(kind=None if kind == "any" else kind)
    ]
    return "\n".join(lines) or "Plex has nothing that you have not rated."
