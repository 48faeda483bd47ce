"""Finds the local model's GGUF file, on disk or on the Hugging Face hub."""

from __future__ import annotations

import asyncio
import re
import shutil
import sys
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from synapse.errors import ConfigError, ModelError, NoModel

_HUB_NAME = re.compile(
    r"(?P<repository>\w[\w.-]*/\w[\w.-]*?)(?::(?P<quantization>[\w.-]+)|/(?P<file>.+\.gguf))?"
)
_DEFAULT_QUANTIZATION = "Q4_K_M"
_DOWNLOAD = """
import sys
from huggingface_hub import hf_hub_download
try:
    for name in sys.argv[2:]:
        hf_hub_download(sys.argv[1], name)
except KeyboardInterrupt:
    sys.exit(130)
except Exception as error:
    print(error)
    sys.exit(1)
"""

HOW_TO_GET_A_MODEL = (
    "This request needs a model, and none is set up. Set a key such as ANTHROPIC_API_KEY, or run `synapse init`.\n"
    "To run one on this machine with no key, ask again in a terminal, or set LLM_DOWNLOAD=true."
)


def on_disk(name: str, cwd: Path) -> Path | None:
    """Return the local file for a path or hub name, if there is one, without using the network."""
    path = cwd / Path(name).expanduser()
    if path.is_file():
        return path
    if path.is_dir():
        chosen = _choose((str(file.relative_to(path)) for file in path.rglob("*.gguf")), None)
        if chosen:
            return path / chosen[0]
    hub = _HUB_NAME.fullmatch(name)
    if hub is None or hub["repository"].lower().endswith(".gguf"):
        raise ConfigError(
            f"The local model {name} is not a file or a hub name. Set LLM_MODEL to a .gguf file or owner/name:Q4_K_M."
        )
    from huggingface_hub.constants import HF_HUB_CACHE

    for snapshot in Path(HF_HUB_CACHE, f"models--{hub['repository'].replace('/', '--')}").glob("snapshots/*"):
        files = _choose((str(file.relative_to(snapshot)) for file in snapshot.rglob("*.gguf")), hub)
        parts = re.search(r"-of-(\d+)\.gguf$", files[0]) if files else None
        if len(files) == (int(parts[1]) if parts else 1):
            return snapshot / files[0]
    return None


def _choose(files: Iterable[str], hub: re.Match[str] | None) -> list[str]:
    """Return the file that a name means, or all of its parts if it is split."""
    models: dict[str, list[str]] = {}
    for file in sorted(files):
        if file.endswith(".gguf") and "mmproj" not in file.lower():
            models.setdefault(_stem(file), []).append(file)
    if hub and hub["file"]:
        return models.get(_stem(hub["file"]), [])
    asked = hub["quantization"] if hub else None
    wanted = re.escape(asked or _DEFAULT_QUANTIZATION)
    found = [stem for stem in models if re.search(rf"(^|[-./]){wanted}$", stem, re.IGNORECASE)]
    found = found or ([*models] if len(models) == 1 and not asked else [])
    return models[min(found, key=len)] if found else []


def _stem(file: str) -> str:
    return re.sub(r"(-\d+-of-\d+)?\.gguf$", "", file)


async def download(name: str, cwd: Path, agree: Callable[[str], Awaitable[bool]] | None) -> Path:
    """Download a hub model, asking `agree` first if it is given. Progress goes to standard error."""
    from huggingface_hub.constants import HF_HUB_CACHE

    hub = _HUB_NAME.fullmatch(name)
    assert hub is not None
    sizes = await asyncio.to_thread(_listing, hub["repository"])
    if not (files := _choose(sizes, hub)):
        offered = ", ".join(sorted(file for file in sizes if file.endswith(".gguf"))[:8]) or "no GGUF file"
        raise ConfigError(f"{name} matches no file on the hub. {hub['repository']} has {offered}.")
    size = sum(sizes[file] for file in files)
    if agree and not await agree(
        f"Download {name} ({size / 1e9:.1f} GB) to {HF_HUB_CACHE}, to run on this machine?"
    ):
        raise NoModel("Nothing was downloaded. To use another model, set its key or run `synapse init`.")
    _check_space(Path(HF_HUB_CACHE), size)
    # In a process of its own, because a thread that downloads cannot be stopped by Ctrl-C.
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-c", _DOWNLOAD, hub["repository"], *files, stdout=asyncio.subprocess.PIPE
    )
    try:
        said, _ = await child.communicate()
    finally:
        if child.returncode is None:
            child.kill()
            await child.wait()
    if child.returncode or (path := on_disk(name, cwd)) is None:
        raise ModelError(
            f"{name} could not be downloaded ({_line(said.decode(errors='replace'))}). Try again."
        )
    return path


def _check_space(folder: Path, size: int) -> None:
    free = shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free
    if free < size:
        raise ModelError(
            f"The model needs {size / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f}. Set HF_HOME."
        )


def _listing(repository: str) -> dict[str, int]:
    import httpx2
    from huggingface_hub import HfApi

    try:
        files = HfApi().model_info(repository, files_metadata=True, timeout=20).siblings or []
    except (httpx2.HTTPError, OSError, ValueError) as error:
        raise NoModel(
            f"{repository} could not be found on the Hugging Face hub ({_line(str(error))}). "
            "Check the name and the network, or set LLM_MODEL to a .gguf file."
        ) from error
    return {file.rfilename: file.size or 0 for file in files}


def _line(text: str) -> str:
    return text.strip().partition("\n")[0][:200].rstrip(".") or "it was interrupted"
