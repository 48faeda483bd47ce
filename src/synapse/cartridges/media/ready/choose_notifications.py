# example: notify me by dm -> {"by": "dm"}
# example: tell me by dm -> {"by": "dm"}
# example: dm me when it's ready -> {"by": "dm"}
# example: dm me about my requests -> {"by": "dm"}
# example: notify me in the channel -> {"by": "channel"}
# example: tell me in the channel -> {"by": "channel"}
from typing import Literal


def choose_notifications(by: Literal["channel", "dm"]) -> str:
    """Choose where the caller hears of their requests."""
    return notify_me(by=by)
