"""The parts of `os` and `os.path` that describe the machine and its files."""

import collections
import os

SEEK_SET = 0
SEEK_CUR = 1
SEEK_END = 2
_Uname = collections.namedtuple("uname_result", "sysname nodename release version machine")


def cpu_count():
    return os_facts()["cpu_count"]


def getloadavg():
    return tuple(os_facts()["load"])


def getlogin():
    return os_facts()["user"]


def uname():
    return _Uname(*os_facts()["uname"])


def path__expanduser(path):
    path = os.fspath(path)
    return os_facts()["home"] + path[1:] if path == "~" or path.startswith("~/") else path
