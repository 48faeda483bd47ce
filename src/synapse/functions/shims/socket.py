"""`socket.gethostname`."""


def gethostname():
    return os_facts()["uname"][1]
