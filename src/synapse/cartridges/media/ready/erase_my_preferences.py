# example: forget my preferences
# example: erase my preferences
# example: delete my preferences
# example: clear my preferences
# example: forget my ratings and preferences
def erase_my_preferences() -> str:
    """Erase all of the caller's ratings, likes and dislikes."""
    return forget_preferences()
