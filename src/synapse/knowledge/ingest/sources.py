"""Open a source: a path, an uploaded file, a web page or a git URL."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from synapse.core.threads import in_thread
from synapse.errors import NotFound, RequestError
from synapse.knowledge.ingest import archives, folders, remote
from synapse.knowledge.ingest.listing import Item, Listing, Problem, storable
from synapse.policy.safe_fetch import private_hosts
from synapse.policy.scope import Scope

_MAX_NAME_CHARS = 500


@dataclass(frozen=True)
class Upload:
    """An uploaded file and its original name."""

    name: str
    file: Path


Source = str | Path | Upload


def origin_of(source: Source, scope: Scope) -> str:
    """Return the name under which a source's documents are stored. It never has a URL's password."""
    if isinstance(source, Upload):
        return f"upload:{_upload_name(source)}"
    if isinstance(source, str) and remote.is_remote(source):
        return remote.origin_of(source)
    if not str(source).strip():
        raise RequestError("Name a file, folder, ZIP, web page or git URL.")
    return storable(scope.absolute(source))


@contextlib.asynccontextmanager
async def opened(source: Source, scope: Scope, *, local: bool) -> AsyncIterator[Listing]:
    """List a source's files, readable until the block ends. Only `local` allows paths and private hosts."""
    is_remote = isinstance(source, str) and remote.is_remote(source)
    if not (local or is_remote or isinstance(source, Upload)):
        raise RequestError("The server's own files are not a source. Upload the file, or give a public URL.")
    origin = origin_of(source, scope)
    async with contextlib.AsyncExitStack() as stack:
        if isinstance(source, Upload):
            yield await _file(stack, source.file, origin, _upload_name(source))
        elif not is_remote:
            yield await _local(stack, scope, source, origin)
        else:
            yield await _remote(stack, scope, str(source), origin, local)


async def _local(stack: contextlib.AsyncExitStack, scope: Scope, source: str | Path, origin: str) -> Listing:
    path = scope.absolute(source)
    # Documents may be kept beside Synapse's own data, as on a container's one volume, and named there.
    scope = scope.revealing(path)

    def refusal(real: Path) -> str | None:
        return scope.refusal(real, also=[path])

    if not await in_thread(os.path.exists, path):
        raise NotFound(f"{source} does not exist. A web page or repository needs its whole URL.")
    if reason := await in_thread(refusal, path):
        return Listing(origin, skipped=[Problem(origin, reason)])
    if await in_thread(_is_bare_repository, path):
        return await _remote(stack, scope, path.as_uri(), origin, local=True)
    if await in_thread(os.path.isdir, path):
        return await in_thread(folders.list_folder, path, origin, refusal)
    return await _file(stack, path, origin, storable(path.name))


async def _remote(
    stack: contextlib.AsyncExitStack, scope: Scope, url: str, origin: str, local: bool
) -> Listing:
    allow = ("*",) if local else private_hosts(scope.settings)
    scratch = tempfile.TemporaryDirectory(prefix="synapse-ingest-")
    stack.push_async_callback(in_thread, scratch.cleanup)
    folder = scope.absolute(scratch.name)
    if remote.is_repository(url):
        await remote.clone(url, folder, allow, local=local)
        return await in_thread(folders.list_folder, folder, origin, lambda _: None)
    page = await remote.download(url, allow)
    is_document = page.content_type.startswith("application/vnd.") or page.name.lower().endswith(".docx")
    if page.content.startswith(b"PK\x03\x04") and not is_document:
        await in_thread((folder / "page.zip").write_bytes, page.content)
        return await _file(stack, folder / "page.zip", origin, "page.zip")
    listing = Listing(origin)
    listing.offer(Item(origin, page.name, lambda: page.content, page.content_type), len(page.content))
    return listing


async def _file(stack: contextlib.AsyncExitStack, file: Path, origin: str, name: str) -> Listing:
    if not name.lower().endswith(".zip"):
        return await in_thread(folders.list_file, file, origin, name)
    archive = stack.enter_context(await in_thread(archives.open_archive, file, origin))
    return await in_thread(archives.list_archive, archive, origin)


def _is_bare_repository(path: Path) -> bool:
    return all(os.path.exists(path / name) for name in ("HEAD", "objects", "refs"))


def _upload_name(upload: Upload) -> str:
    path = PurePosixPath(re.sub(r"^([A-Za-z]:)?/+", "", upload.name.replace("\\", "/")))
    if not path.parts or ".." in path.parts or len(upload.name) > _MAX_NAME_CHARS or "\0" in upload.name:
        raise RequestError(
            f"An upload needs a file name of at most {_MAX_NAME_CHARS} characters, with no `..`."
        )
    return str(path)
