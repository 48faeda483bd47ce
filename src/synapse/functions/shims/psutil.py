"""The summary figures of `psutil`, from the system cartridge's tools."""

import collections
import os

_Disk = collections.namedtuple("sdiskusage", "total used free percent")
_Memory = collections.namedtuple("svmem", "total available percent used")


def disk_usage(path):
    disk = check_disk_space(path=os.fspath(path))
    return _Disk(disk["total_bytes"], disk["used_bytes"], disk["free_bytes"], disk["percent"])


def virtual_memory():
    memory = get_memory_usage()
    total, available = memory["total_bytes"], memory["available_bytes"]
    return _Memory(total, available, memory["percent"], total - available)


def cpu_percent(interval=None, percpu=False):
    return get_cpu_usage()["per_core" if percpu else "percent"]


def cpu_count(logical=True):
    return os_facts()["cpu_count" if logical else "physical_cores"]


def getloadavg():
    return tuple(os_facts()["load"])


def boot_time():
    return os_facts()["boot_time"]
