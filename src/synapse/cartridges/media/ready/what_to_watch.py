# example: what should I watch?
# example: what should I watch tonight?
# example: recommend something
# example: recommend something to watch
# example: recommend me something
# example: recommend a movie -> {"kind": "movie"}
# example: recommend me a movie -> {"kind": "movie"}
# example: recommend a film -> {"kind": "movie"}
# example: recommend a series -> {"kind": "series"}
# example: recommend a show -> {"kind": "series"}
from typing import Literal


def what_to_watch(kind: Literal["movie", "series", "any"] = "any") -> str:
    """Titles in Plex that suit the caller's ratings and preferences."""
    lines = [
        f"- {item['title']} ({item['year'] or item['kind']}): {item['because']}"
        for item in recommend(kind=None if kind == "any" else kind)
    ]
    return "\n".join(lines) or "Plex has nothing that you have not rated."
