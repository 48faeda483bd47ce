"""`hashlib.file_digest`."""

import hashlib


def file_digest(fileobj, digest):
    hashed = hashlib.new(digest) if isinstance(digest, str) else digest()
    hashed.update(fileobj.read())
    return hashed
