"""Names of `pathlib` that the sandbox lacks. Its methods are in methods.py."""

import pathlib

PurePath = PurePosixPath = PosixPath = pathlib.Path


def Path__home():
    return pathlib.Path(os_facts()["home"])
