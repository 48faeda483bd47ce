# example: my preferences
# example: what do you know about me?
# phrasing: my ratings
# phrasing: what are my preferences
# phrasing: what have I rated?
# phrasing: what do you remember about me?
def show_my_preferences() -> str:
    """The caller's remembered ratings, likes and dislikes."""
    taste = my_preferences()
    lines = [f"- {name.title()}: {', '.join(taste[name])}" for name in ("likes", "dislikes") if taste[name]]
    lines += [f"- {rating['title']}: {rating['score']:g}/10" for rating in taste["ratings"]]
    return "\n".join(lines) or "Nothing is remembered of your taste."
