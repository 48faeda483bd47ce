"""Reads files that gzip packed."""

import io


def open(filename, mode="rb", encoding=None, errors=None, newline=None):
    return io._open(filename, mode if "t" in mode else mode + "b", encoding, errors, newline, True)
