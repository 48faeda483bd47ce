"""The `local` provider: llama.cpp in this process, behind a loopback port that only this process has the key to."""

from __future__ import annotations

import asyncio
import importlib.metadata
import importlib.util
import secrets
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synapse.errors import ConfigError, MissingExtra, ModelError, NoModel
from synapse.models import gguf
from synapse.models.messages import Model
from synapse.models.resolution import ModelConfig
from synapse.models.settings import ModelSettings
from synapse.settings import Settings

if TYPE_CHECKING:
    import httpx2

#: Memory grows with the context, so a model gets no more than this unless LLM_CONTEXT_WINDOW says so.
DEFAULT_CONTEXT = 32768
#: Seconds for a reply unless LLM_TIMEOUT is set. A CPU may need minutes just to read the prompt.
DEFAULT_TIMEOUT = 3600.0


def is_installed() -> bool:
    """Return whether the `local` extra is installed."""
    return importlib.util.find_spec("xllamacpp") is not None


async def start(
    target: ModelConfig,
    settings: Settings,
    confirm: Callable[[str], Awaitable[bool]] | None,
    resources: AsyncExitStack,
) -> tuple[ModelConfig, Callable[[Model, httpx2.AsyncClient], Model]]:
    """Load the model, downloading it first if the user agrees.

    Return where it listens, and a function that wraps its client so that the prompt cache is kept on disk.
    """
    config, cwd = settings.section(ModelSettings), settings.cwd
    path = gguf.on_disk(target.model, cwd)
    if path is None and not (confirm or config.download):
        if target.model == target.provider.default_model:
            raise NoModel(gguf.HOW_TO_GET_A_MODEL)
        raise NoModel(f"{target.model} is not downloaded. Ask again in a terminal, or set LLM_DOWNLOAD=true.")
    if not is_installed():
        raise NoModel(
            f"{MissingExtra('A model on this machine', 'local')}\nFor a hosted one, run `synapse init`."
        )
    path = path or await gguf.download(target.model, cwd, None if config.download else confirm)
    key = secrets.token_urlsafe(24)
    cache = settings.home / "prompt-cache"
    # The server stops when the last reference to it goes.
    held = [await asyncio.to_thread(_load, path, key, config, cache)]
    resources.push_async_callback(asyncio.to_thread, held.clear)
    address, stat = held[0].listening_address, path.stat()
    identity = f"{path} {stat.st_size} {stat.st_mtime} {importlib.metadata.version('xllamacpp')}"

    def with_cache(model: Model, http: httpx2.AsyncClient) -> Model:
        from synapse.models.prompt_cache import DiskCachedModel

        cached = DiskCachedModel(model, http, f"{address}/slots/0", key, cache, identity)
        resources.push_async_callback(cached.save)
        return cached

    return replace(target, key=key, base_url=address), with_cache


def _load(path: Path, key: str, config: ModelSettings, cache: Path) -> Any:
    import psutil
    import xllamacpp

    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ConfigError(f"{path} is not a GGUF file. Set LLM_MODEL to one.")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    parameters = xllamacpp.CommonParams()
    parameters.model.path = str(path)
    parameters.n_ctx = config.context_window or DEFAULT_CONTEXT
    parameters.hostnames, parameters.port, parameters.api_keys = ["127.0.0.1"], 0, [key]
    parameters.ui = parameters.warmup = False
    parameters.verbosity = -1
    parameters.n_parallel = 1
    # The saved cache holds the last conversation. Without a folder for it, the model still works.
    with suppress(OSError):
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        parameters.slot_save_path = f"{cache}/"
    # It can stop only between batches, and Ctrl-C waits for that.
    parameters.n_batch = parameters.n_ubatch = 64
    # Its default keeps 8 GB of old prompts.
    parameters.cache_ram_mib = 1024
    # On a CPU, thinking aloud before each step takes minutes.
    parameters.enable_reasoning = 0
    parameters.default_template_kwargs = {"enable_thinking": "false"}
    threads = config.threads or psutil.cpu_count(logical=False) or 1
    parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = threads
    try:
        return xllamacpp.Server(parameters)
    except RuntimeError:
        raise ModelError(
            f"llama.cpp cannot load {path}. The file may be incomplete or too new for it, or memory may be "
            "short: lower LLM_CONTEXT_WINDOW, or choose another model."
        ) from None
