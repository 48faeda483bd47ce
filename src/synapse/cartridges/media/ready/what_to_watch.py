# example: what should I watch?
# example: recommend a show -> {"kind": "series"}
# example: recommend a film -> {"kind": "movie"}
# example: what movie should I watch? -> {"kind": "movie"}
# example: what show should I watch? -> {"kind": "series"}
# phrasing: what should we watch
# phrasing: what can I watch
# phrasing: what to watch
# phrasing: suggest something to watch
# phrasing: suggest a {kind}
# phrasing: recommend something
# phrasing: recommend something to watch
# phrasing: recommend a {kind}
# phrasing: anything good to watch
# phrasing: give me something to watch
# phrasing: what else should I watch
# phrasing: what should I watch next
# phrasing: what should I watch tonight?
# harmless: tonight, good, else, next
from typing import Literal


def what_to_watch(kind: Literal["movie", "series", "any"] = "any") -> str:
    """Titles in Plex that suit the caller's ratings and preferences, and that were not suggested before."""
    lines = [
        f"- {item['title']} ({item['year'] or item['kind']}): {item['because']}"
        for item in recommend(kind=None if kind == "any" else kind)
    ]
    if not lines:
        return 'Plex has nothing that suits you and that you have not rated. Try "what should I request?"'
    return "\n".join(lines) + '\n\nFor films that are not here yet, ask "what should I request?"'
