"""The parts of `platform` that identify the machine."""

import collections

_Uname = collections.namedtuple("uname_result", "system node release version machine")


def uname():
    return _Uname(*os_facts()["uname"])


def system():
    return uname().system


def node():
    return uname().node


def release():
    return uname().release


def version():
    return uname().version


def machine():
    return uname().machine


def platform():
    return os_facts()["platform"]
