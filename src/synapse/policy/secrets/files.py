"""Decide by name and content whether a whole file is a secret."""

from __future__ import annotations

import functools
import os
import re
import stat
from pathlib import PurePath

from synapse.policy.secrets.rules import find_secrets

#: Key files and credential files are small. Larger files are not opened, and their keys are masked when read.
MAX_INSPECTED_BYTES = 64_000
#: A bundle of certificate authorities takes about 300 kB.
_MAX_BUNDLE_BYTES = 2_000_000

_SECRET_NAME = re.compile(
    r"\.env(\..*)?|.*\.(env|key|pem|p8|p12|pfx|jks|keystore|kdbx|ppk|keytab|tfvars(\.json)?|tfstate(\..*)?)"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|credentials(\..*)?|kubeconfig|secrets?\.(ya?ml|json|toml)"
    r"|[._]netrc|\.(git-credentials|pypirc|pgpass|htpasswd|envrc|vault-token|my\.cnf|ssh|gnupg|aws|kube)",
    re.DOTALL,
)
_TEMPLATE = re.compile(
    r"\.env(\..*)?\.(example|sample|template|dist|defaults)|(.*[.-])?(example|sample|template)\.env"
)
_SECRET_PLACE = re.compile(r"/\.(?:ssh|gnupg|aws|kube)/|/\.docker/config\.json$")
#: Projects keep ordinary settings in these, so they are secret only while they hold a credential.
_SECRET_IF_FILLED = frozenset((".npmrc", ".yarnrc.yml", "mcp_config.json"))

_SOURCE_CODE = frozenset(
    "py pyi pyx pyc js jsx mjs cjs ts tsx mts cts vue svelte go rs java class kt kts scala groovy swift m mm cs "  # noqa: SIM905
    "fs c h cc cpp cxx hpp hh o rb php pl pm lua ex exs erl hs ml clj dart r jl zig proto".split()
)
_NEVER_KEYS = _SOURCE_CODE | frozenset(
    "md mdx rst adoc html htm css scss map lock csv tsv log sql sh png jpg jpeg gif webp svg ico woff woff2 ttf "  # noqa: SIM905
    "mp3 mp4 pdf zip gz so a jar".split()
)

_PUBLIC_BLOCK = re.compile(
    rb"-----BEGIN ((?:[A-Z0-9]+ )*(?:CERTIFICATE|CERTIFICATE REQUEST|PUBLIC KEY|PUBLIC KEY BLOCK|CRL|PARAMETERS))"
    rb"-----.*?-----END \1-----",
    re.DOTALL,
)
_KEY_FILE = (
    rb"(?m)^-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\r?\n(?:[\w-]+: .*\n|\r?\n){0,5}[A-Za-z0-9+/]{40}"
    rb"|^PuTTY-User-Key-File-\d|^AGE-SECRET-KEY-1"
    rb'|"private_key": *"-----BEGIN [A-Z ]*PRIVATE KEY-----\\n[A-Za-z0-9+/]{40}'
    rb"|client-key-data: *[A-Za-z0-9+/]{40}"
    rb'|"terraform_version": *"[^"]*",\s*"serial":'
)
_KEY_FILE_HINTS = (b"PRIVATE KEY", b"PuTTY-", b"AGE-SECRET", b"client-key-data", b"terraform_version")


def has_secret_name(path: PurePath | str) -> bool:
    """Return whether a path is that of a secret file, without looking at the disk."""
    text = f"/{path}".lower()
    if _SECRET_PLACE.search(text):
        return True
    name = text.rpartition("/")[2]
    if not _SECRET_NAME.fullmatch(name) or _TEMPLATE.fullmatch(name):
        return False
    return not (name.startswith("credentials.") and _suffix(name) in _SOURCE_CODE)


def is_secret_folder(path: PurePath | str) -> bool:
    """Return whether everything in a folder is secret. `.ssh` is; a virtual environment named `.env` is not."""
    return bool(_SECRET_PLACE.search(f"/{path}/".lower()))


def is_secret_data(path: PurePath | str, data: bytes) -> bool:
    """Return whether a file with this path and content is secret."""
    name = os.path.basename(path).lower()
    if has_secret_name(path):
        return not (_may_be_public(path) and _is_public(data))
    if _suffix(name) in _NEVER_KEYS or len(data) > MAX_INSPECTED_BYTES:
        return False
    if name in _SECRET_IF_FILLED:
        return bool(find_secrets(data.decode(errors="replace")))
    return any(hint in data for hint in _KEY_FILE_HINTS) and bool(re.search(_KEY_FILE, data))


def is_secret_file(path: PurePath | str, *, by_content: bool = True) -> bool:
    """Return whether the file at a path is secret. A path with nothing at it is judged by its name.

    Without `by_content`, a file with an ordinary name is not opened, which suits long listings.
    """
    named = has_secret_name(path)
    if not named and (not by_content or _suffix(os.path.basename(path).lower()) in _NEVER_KEYS):
        return False
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return named
    if stat.S_ISDIR(status.st_mode):
        return is_secret_folder(path)
    most = MAX_INSPECTED_BYTES if not named else _MAX_BUNDLE_BYTES if _may_be_public(path) else 0
    if not stat.S_ISREG(status.st_mode) or not 0 < status.st_size <= most:
        return named
    return _inspect(str(path), (status.st_ino, status.st_size, status.st_ctime_ns))


@functools.lru_cache(maxsize=50_000)
def _inspect(path: str, version: tuple[int, ...]) -> bool:
    """Read and classify a file. `version` only keys the cache, so that a changed file is read again."""
    try:
        with open(path, "rb") as stream:
            return is_secret_data(path, stream.read(_MAX_BUNDLE_BYTES))
    except OSError:
        return has_secret_name(path)


def _suffix(name: str) -> str:
    return name.rpartition(".")[2] if "." in name else ""


def _may_be_public(path: PurePath | str) -> bool:
    text = f"/{path}".lower()
    return text.endswith((".pem", ".key")) and not _SECRET_PLACE.search(text)


def _is_public(data: bytes) -> bool:
    """Return whether the data holds certificates or public keys, and beside them only their descriptions."""
    if b"PRIVATE" in data or data.count(b"-----BEGIN") != data.count(b"-----END"):
        return False
    rest, blocks = _PUBLIC_BLOCK.subn(b"", data)
    return blocks > 0 and not re.search(rb"-----BEGIN|(?m:^[A-Za-z0-9+/=]{32,}\r?$)", rest)
