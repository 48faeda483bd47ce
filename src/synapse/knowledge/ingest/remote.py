"""Download web pages and clone git repositories."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from synapse.errors import BadArguments, RequestError, Unavailable
from synapse.knowledge.ingest.listing import MAX_FILE_BYTES
from synapse.policy import safe_fetch
from synapse.policy.processes import run_program

CLONE_SECONDS = 600
_DOWNLOAD_SECONDS = 300
_MAX_URL_CHARS = 1500
_SCHEME = re.compile(r"[a-z][a-z0-9+]*://", re.IGNORECASE)
_SCP = re.compile(r"\w[\w.-]*@\w[\w.-]*:\S")
_GIT_SCHEMES = ("http", "https", "ssh", "git", "file")
_FORGE = re.compile(r"https://(www\.)?(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)(/[\w.-]+){2}/?")


@dataclass(frozen=True)
class Page:
    """A download. `name` is the last part of its URL."""

    name: str
    content_type: str
    content: bytes = field(repr=False)


def is_remote(source: str) -> bool:
    """Tell whether a source is a URL, or git's `user@host:path`."""
    return bool(_SCHEME.match(source.strip()) or _SCP.match(source.strip()))


def is_repository(url: str) -> bool:
    """Tell whether a URL should be cloned and not downloaded."""
    address = url.strip().partition("#")[0]
    is_web = address.lower().startswith(("http://", "https://"))
    return not is_web or address.rstrip("/").endswith(".git") or bool(_FORGE.fullmatch(address))


def origin_of(url: str) -> str:
    """Strip a URL's credentials and a page's fragment. A repository's `#branch` is kept."""
    if _SCP.match(url := url.strip()):
        return url
    parts = _anonymous(_split(url))
    if is_repository(url):
        return parts._replace(path=parts.path.rstrip("/")).geturl()
    return parts._replace(fragment="").geturl()


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url.strip().removeprefix("git+"))
        if parts.port == 0 or not (parts.hostname or parts.scheme == "file"):
            raise ValueError("it names no server")
    except ValueError as error:
        raise RequestError(f"That is not a valid URL: {error}.") from None
    if len(url) > _MAX_URL_CHARS or not url.strip().isprintable():
        raise RequestError(f"A URL is one line of at most {_MAX_URL_CHARS:,} characters.")
    if parts.scheme not in _GIT_SCHEMES:
        raise RequestError(f"{parts.scheme}:// is not a source. Give a web page or a git URL.")
    return parts


def _anonymous(parts: SplitResult) -> SplitResult:
    return parts._replace(netloc=parts.netloc.rpartition("@")[2])


async def download(url: str, allow: Sequence[str]) -> Page:
    """Download a page or file. `allow` names the private hosts that it may come from."""
    try:
        page = await safe_fetch.fetch(url, allow=allow, max_bytes=MAX_FILE_BYTES, timeout=_DOWNLOAD_SECONDS)
    except (BadArguments, Unavailable) as error:
        raise type(error)(re.sub(r"://[^/\s]*@", "://", str(error))) from None
    # UTF-8 is also what `fetch` reports when no charset is sent, so the page's own declaration wins.
    charset = "" if page.encoding == "utf-8" else f"; charset={page.encoding}"
    name = unquote(urlsplit(page.url).path.rstrip("/").rpartition("/")[2])
    return Page(name, page.media_type + charset, page.body)


async def clone(url: str, folder: Path, allow: Sequence[str], *, local: bool) -> None:
    """Clone the newest commit of a repository, or of its `#branch`, without submodules.

    A `local` user has their own credentials and transports. Anyone else has HTTP, to public or `allow`ed hosts.
    """
    address, _, branch = url.strip().removeprefix("git+").partition("#")
    if _FORGE.fullmatch(address):  # Some hosts redirect to this form.
        address = f"{address.rstrip('/').removesuffix('.git')}.git"
    options = {"core.hooksPath": os.devnull}
    env = {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_LFS_SKIP_SMUDGE": "1",
        "GIT_ALLOW_PROTOCOL": ":".join(_GIT_SCHEMES),
    }
    parts = None if _SCP.match(address) else _split(address)
    if parts and parts.scheme in ("http", "https") and parts.password:
        # Pass it in the environment, which neither `ps` nor an error message shows.
        pair = base64.b64encode(unquote(f"{parts.username}:{parts.password}").encode()).decode()
        address = _anonymous(parts).geturl()
        options[f"http.{address}.extraHeader"] = f"Authorization: Basic {pair}"
    if not local:
        options |= await _pinned(parts, allow)
        # Keep git from using the credentials in its config or in ~/.netrc.
        env |= {"HOME": str(folder), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        env |= {"GIT_ALLOW_PROTOCOL": "http:https", "GIT_ASKPASS": "", "SSH_ASKPASS": ""}
    env |= {"LC_ALL": "C", "GIT_CONFIG_COUNT": str(len(options))}
    for index, (key, value) in enumerate(options.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    command = ["git", "clone", "--quiet", *[f"--branch={branch}"] * bool(branch)]
    for depth in (["--depth=1"], []):
        done = await run_program(
            [*command, *depth, "--", address, str(folder)], env=env, timeout=CLONE_SECONDS
        )
        if (
            "support shallow" not in done.stderr
        ):  # A repository served as plain files can only be cloned whole.
            break
    if done.timed_out:
        raise Unavailable(
            f"{origin_of(url)} was not cloned within {CLONE_SECONDS} s. Ingest a checkout of it."
        )
    if done.code:
        cause = " ".join(done.stderr.replace(address, origin_of(address)).split())[:400]
        raise RequestError(f"{origin_of(url)} could not be cloned. git said: {cause}")


async def _pinned(parts: SplitResult | None, allow: Sequence[str]) -> dict[str, str]:
    """Return git settings that restrict it to the addresses that were checked."""
    if parts is None or parts.scheme not in ("http", "https"):
        raise RequestError("Here, a git URL must start with https:// or http://.")
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    # git and Python must read the same host out of the URL.
    if not re.fullmatch(r"[a-z0-9._:-]+", host) or "\\" in parts.netloc or parts.netloc.count("@") > 1:
        raise RequestError("Write the git URL's host in plain ASCII.")
    found = await safe_fetch.resolve(host, port, allow, required=True)
    listed = ",".join(f"[{address}]" if address.version == 6 else str(address) for address in found)
    pin = {} if ":" in host else {"http.curloptResolve": f"{host}:{port}:{listed}"}
    return {"http.followRedirects": "false", **pin}
