"""A program written against a release keeps working: a line of `names.txt` is never taken out."""

from tests.released import names


def test_every_promised_name_still_exists_and_every_public_name_is_promised():
    current, pinned = names.current(), names.pinned()
    assert sorted(pinned - current) == [], "Programs rely on these. Put them back."
    assert sorted(current - pinned) == [], "These are new. Run: python -m tests.released.names"
