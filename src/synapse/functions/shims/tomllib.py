"""`tomllib.load`, for the file objects of io.py."""

import tomllib


def load(fp):
    return tomllib.loads(fp.read().decode())
