"""A program that follows a release's docs keeps working."""

from tests.released import names


def test_every_promised_name_still_works():
    assert sorted(names.pinned() - names.current()) == [], "Programs rely on these. Put them back."
