"""Named zones, for `datetime.now`, `fromtimestamp` and `astimezone`."""

ZoneInfoNotFoundError = KeyError


class ZoneInfo:
    def __init__(self, key):
        _cpython("zoneinfo._offset", key, 0)
        self.key = key

    def __str__(self):
        return self.key
