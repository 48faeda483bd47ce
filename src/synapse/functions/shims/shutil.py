"""`shutil.disk_usage`."""

import collections
import os

_Usage = collections.namedtuple("usage", "total used free")


def disk_usage(path):
    disk = check_disk_space(path=os.fspath(path))
    return _Usage(disk["total_bytes"], disk["used_bytes"], disk["free_bytes"])
