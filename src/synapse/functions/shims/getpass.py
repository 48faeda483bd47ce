"""`getpass.getuser`."""


def getuser():
    return os_facts()["user"]
