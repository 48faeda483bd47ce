# example: what should I watch?
# example: recommend a show -> {"kind": "series"}
# example: recommend a film -> {"kind": "movie"}
# example: what movie should I watch? -> {"kind": "movie"}
# example: what show should I watch? -> {"kind": "series"}
# example: what series should I watch? -> {"kind": "series"}
# example: suggest a film -> {"kind": "movie"}
# example: pick a film -> {"kind": "movie"}
# example: suggest a show -> {"kind": "series"}
# example: any good movies? -> {"kind": "movie"}
# example: any movie recommendations? -> {"kind": "movie"}
# example: what movie should we watch tonight? -> {"kind": "movie"}
# example: recommend a tv show -> {"kind": "series"}
# example: what's a good movie to watch -> {"kind": "movie"}
# phrasing: what do I watch
# phrasing: find me something to watch
# phrasing: what should we watch
# phrasing: what can I watch
# phrasing: what to watch
# phrasing: what is there to watch
# phrasing: what's worth watching
# phrasing: what's good on plex
# phrasing: suggest something to watch
# phrasing: suggest a {kind}
# phrasing: recommend something
# phrasing: recommend something to watch
# phrasing: recommend a {kind}
# phrasing: anything good to watch
# phrasing: give me something to watch
# phrasing: pick something to watch
# phrasing: I need something to watch
# phrasing: I want something to watch
# phrasing: I don't know what to watch
# phrasing: help me pick something to watch
# phrasing: any ideas what to watch
# phrasing: what do you recommend I watch
# phrasing: what should I watch tonight?
# phrasing: what should I watch today?
# phrasing: what should I watch this weekend?
# phrasing: anything good to watch tonight
# phrasing: recommend something to watch tonight
# harmless: good, else, next, plex, watch, tv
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
