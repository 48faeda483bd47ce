"""The result of `urlparse`. The parsing runs on the host."""


class _Url:
    def __init__(self, function, url, options):
        self._parts, self._url, fields = _cpython("urllib.parse._fields", function, url, **options)
        for name, value in fields.items():
            setattr(self, name, value)

    def __iter__(self):
        return iter(self._parts)

    def __getitem__(self, at):
        return self._parts[at]

    def geturl(self):
        return self._url


def parse__urlparse(url, **options):
    return _Url("urlparse", url, options)


def parse__urlsplit(url, **options):
    return _Url("urlsplit", url, options)
