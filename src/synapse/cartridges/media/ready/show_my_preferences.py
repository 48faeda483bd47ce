# example: my preferences
# example: my ratings
# example: show my preferences
# example: show my ratings
# example: show me my preferences
# example: what are my preferences
# example: what have I rated?
# example: what do you remember about me?
# example: what do you know about me?
def show_my_preferences() -> str:
    """The caller's remembered ratings, likes and dislikes."""
    taste = my_preferences()
    lines = [f"- {name.title()}: {', '.join(taste[name])}" for name in ("likes", "dislikes") if taste[name]]
    lines += [f"- {rating['title']}: {rating['score']:g}/10" for rating in taste["ratings"]]
    return "\n".join(lines) or "Nothing is remembered of your taste."
