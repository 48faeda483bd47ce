"""File objects. A file is read whole, through the gate, when it is opened."""

import os
import re

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_UNTRANSLATED_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class StringIO:
    def __init__(self, initial_value="", newline="\n"):
        self._data = initial_value
        self._newline = newline
        self._position = 0
        #: The lines not yet read, once the file is read by lines. `_position` is then out of date.
        self._lines = None
        self.closed = False

    def _split(self, rest):
        if isinstance(rest, bytes):
            pieces = rest.split(b"\n")
            return [piece + b"\n" for piece in pieces[:-1]] + ([pieces[-1]] if pieces[-1] else [])
        return (_UNTRANSLATED_LINE if self._newline == "" else _LINE).findall(rest)

    def __iter__(self):
        if self._lines is None:
            self._lines = iter(self._split(self._data[self._position :]))
        return self._lines

    def __next__(self):
        return next(self.__iter__())

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        self.closed = True

    def tell(self):
        if self._lines is not None:
            self._position = len(self._data) - sum([len(line) for line in self._lines])
            self._lines = None
        return self._position

    def seek(self, offset, whence=0):
        position = offset + (0, self.tell(), len(self._data))[whence]
        if position < 0:
            raise OSError("[Errno 22] Invalid argument")
        self._position = position
        return position

    def read(self, size=-1):
        start = self.tell()
        data = self._data[start:] if size is None or size < 0 else self._data[start : start + size]
        self._position += len(data)
        return data

    def readline(self):
        return next(self.__iter__(), self._data[:0])

    def readlines(self):
        return list(self.__iter__())

    def write(self, text):
        start = self.tell()
        self._position += len(text)
        self._data = self._data[:start] + text + self._data[self._position :]
        return len(text)

    def getvalue(self):
        return self._data


def BytesIO(initial_bytes=b""):
    return StringIO(initial_bytes)


def open(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None):
    return _open(file, mode, encoding, errors, newline, False)


def _open(file, mode, encoding, errors, newline, gzip):
    if set(mode) - set("rbt"):
        _unsupported("open() only reads. To write a file, call write_file(path=..., content=...).")
    path = os.fspath(file)
    if "b" in mode:
        data = _read_bytes(path, gzip)
    else:
        data = os_read(path=path, encoding=encoding or "utf-8", errors=errors or "strict", gzip=gzip)["text"]
        if newline is None:
            data = data.replace("\r\n", "\n").replace("\r", "\n")
    stream = StringIO(data, newline)
    stream.name = path
    stream.mode = mode
    return stream
