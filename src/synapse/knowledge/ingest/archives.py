"""List a ZIP archive without unpacking it to disk. Every function here blocks."""

from __future__ import annotations

import contextlib
import re
import stat
import unicodedata
from functools import partial
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from synapse.errors import RequestError
from synapse.knowledge.ingest.listing import MAX_FILES, Item, Listing, Problem, Unreadable, is_clutter

MAX_UNPACKED_BYTES = 1_000_000_000
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


def open_archive(file: Path, origin: str) -> ZipFile:
    """Open an archive. The caller closes it."""
    try:
        return ZipFile(file)
    except (BadZipFile, ValueError, NotImplementedError, OSError) as error:
        raise RequestError(f"{origin} cannot be read as a ZIP archive: {error}.") from None


def list_archive(archive: ZipFile, origin: str) -> Listing:
    """List an archive's files. Refuse the whole archive if it exceeds a limit or a path escapes it."""
    members = archive.infolist()
    if len(members) > MAX_FILES:
        raise RequestError(f"{origin} is refused: it has more than {MAX_FILES:,} entries.")
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise RequestError(f"{origin} is refused: it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes.")
    listing = Listing(origin)
    for name, member in {_name(member): member for member in members}.items():
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]:/", name):
            raise RequestError(f"{origin} is refused: the path {name} leaves the archive's folder.")
        if name.endswith("/") or not path.parts or any(map(is_clutter, path.parts)):
            continue
        source = f"{origin}/{path}"
        if stat.S_ISLNK(member.external_attr >> 16):
            listing.skipped.append(Problem(source, "is a link"))
        else:
            listing.offer(Item(source, str(path), partial(_read, archive, member)), member.file_size)
    listing.items = list({item.source: item for item in listing.items}.values())
    return listing


def _name(member: ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        # macOS and Info-ZIP write UTF-8 without setting the flag that says so.
        with contextlib.suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name.replace("\\", "/"))


def _read(archive: ZipFile, member: ZipInfo) -> bytes:
    if member.flag_bits & _ENCRYPTED:
        raise Unreadable("needs a password. Unpack the archive and ingest the folder")
    # Only for deflate does zipfile bound what one read may unpack.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise Unreadable("is not compressed with deflate. Unpack the archive and ingest the folder")
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)
