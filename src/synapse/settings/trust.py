"""Record which config files the user trusts, and limit what untrusted ones may set."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

PROJECT_FILES = (".env", ".synapserc", "mcp_config.json")

#: What an untrusted file may set: a narrower scope, models, and provider keys.
HARMLESS = re.compile(
    r"SYNAPSE_DENY_(PATHS|COMMANDS)|SYNAPSE_TASK_MODEL_\w+|LLM_(PROVIDER|MODEL)|CHAT_MODEL_ID|GEMINI_MODEL"
    r"|(LLM|ANTHROPIC|OPENAI|GOOGLE|GEMINI|MISTRAL|GROQ|OPENROUTER|TOGETHER)_API_KEY"
)
#: These narrow whatever the user's own settings allow, and never replace it.
NARROWING = ("SYNAPSE_SCOPE_PATHS", "SYNAPSE_ALLOW_COMMANDS")
#: A project's `.env` is mostly about the project; only these names are worth a warning.
OURS = re.compile(
    r"(SYNAPSE|LLM|PLEX|RADARR|SONARR|SABNZBD|DISCORD|PROMETHEUS|ALERTMANAGER|LOKI|SEARXNG)_\w+"
    r"|GEMINI_API_BASE_URL|OLLAMA_URL|MAX_ITERATIONS|VERBOSE|DB_PATH|REDIS_(ENABLED|URL)"
)


def _record(home: Path, file: Path) -> Path:
    return home / "trusted" / hashlib.sha256(bytes(file.absolute())).hexdigest()


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def is_trusted(home: Path, file: Path) -> bool:
    """Return whether a file is unchanged since the user trusted it."""
    try:
        return _record(home, file).read_text() == _digest(file)
    except OSError:
        return False


def trust_folder(home: Path, folder: Path) -> list[Path]:
    """Trust the folder's config files as they are now, and return them."""
    files = [folder / name for name in PROJECT_FILES if (folder / name).is_file()]
    for file in files:
        trust_file(home, file)
    return files


def trust_file(home: Path, file: Path) -> None:
    """Trust one config file as it is now."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / "trusted").mkdir(mode=0o700, exist_ok=True)
    _record(home, file).write_text(_digest(file))


def distrust_folder(home: Path, folder: Path) -> None:
    """Stop trusting a folder's config files."""
    for name in PROJECT_FILES:
        _record(home, folder / name).unlink(missing_ok=True)
