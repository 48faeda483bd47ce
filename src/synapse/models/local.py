"""The `local` provider: llama.cpp in this process, behind a loopback port that only this process has the key to."""

from __future__ import annotations

import asyncio
import importlib.util
import secrets
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from synapse.errors import ConfigError, MissingExtra, ModelError, NoModel
from synapse.models import gguf
from synapse.models.resolution import ModelConfig
from synapse.models.settings import ModelSettings

#: Memory grows with the context, so a model gets no more than this unless LLM_CONTEXT_WINDOW says so.
DEFAULT_CONTEXT = 32768
#: Seconds for a reply unless LLM_TIMEOUT is set. A CPU may need minutes just to read the prompt.
DEFAULT_TIMEOUT = 3600.0


def is_installed() -> bool:
    """Whether the `local` extra is."""
    return importlib.util.find_spec("xllamacpp") is not None


async def start(
    target: ModelConfig,
    config: ModelSettings,
    cwd: Path,
    confirm: Callable[[str], Awaitable[bool]] | None,
    resources: AsyncExitStack,
) -> ModelConfig:
    """Loads the model, downloading it first if the user agrees, and returns where it listens."""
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
    # The server stops when the last reference to it goes.
    held = [await asyncio.to_thread(_load, path, key, config)]
    resources.push_async_callback(asyncio.to_thread, held.clear)
    return replace(target, key=key, base_url=held[0].listening_address)


def _load(path: Path, key: str, config: ModelSettings) -> Any:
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
