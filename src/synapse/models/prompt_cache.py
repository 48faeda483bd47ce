"""Keeps llama.cpp's attention cache on disk, so that a new process does not read the same prompt again."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

import httpx2

from synapse.models.messages import FailedAttempt, Model, Prompt, Reply

#: The least recently used files are deleted past this total. A token takes about 75 kB with a 3B model.
MAX_BYTES = 2_000_000_000
_TIMEOUT = 20.0
#: Prompts that begin alike share a file, and llama.cpp reads on from where they differ.
_KEY_CHARS = 200

log = logging.getLogger(__name__)


class DiskCachedModel:
    """A llama.cpp model whose one slot is saved to `folder`, in a file for each kind of prompt.

    `slot_url` is the slot's address, and `identity` changes whenever the weights or llama.cpp do.
    """

    def __init__(
        self, model: Model, http: httpx2.AsyncClient, slot_url: str, key: str, folder: Path, identity: str
    ) -> None:
        self.name, self.context_window, self.is_small = model.name, model.context_window, model.is_small
        self._model, self._http, self._slot_url, self._key = model, http, slot_url, key
        self._folder, self._identity = folder, identity
        self._lock = asyncio.Lock()
        #: The file that the slot's present contents belong in.
        self._file: Path | None = None

    async def complete(
        self,
        prompt: Prompt,
        on_text: Callable[[str], None] | None = None,
        on_failure: Callable[[FailedAttempt], None] | None = None,
    ) -> Reply:
        prefix = f"{self._identity} {prompt.system[:_KEY_CHARS]}"
        file = self._folder / f"{hashlib.sha256(prefix.encode()).hexdigest()[:32]}.kv"
        async with self._lock:
            if file != self._file:
                await self.save()
                if await asyncio.to_thread(file.exists):
                    await self._slot("restore", file)
                self._file = file if prompt.system else None
            return await self._model.complete(prompt, on_text, on_failure)

    async def save(self) -> None:
        """Write the slot to its file. A failure costs only the time to read the prompt again."""
        file, self._file = self._file, None
        if file:
            draft = file.with_suffix(f".{os.getpid()}")
            await asyncio.to_thread(_publish, draft, file, saved=await self._slot("save", draft))

    async def _slot(self, action: str, file: Path) -> bool:
        try:
            response = await self._http.post(
                self._slot_url,
                params={"action": action},
                json={"filename": file.name},
                headers={"Authorization": f"Bearer {self._key}"},
                timeout=_TIMEOUT,
            )
            response.raise_for_status()
        except httpx2.HTTPError as error:
            log.debug("The prompt cache could not %s %s: %s", action, file, error)
            return False
        return True


def _publish(draft: Path, file: Path, *, saved: bool) -> None:
    """Rename a complete draft into place, since other processes read these files, and evict the oldest."""
    with contextlib.suppress(OSError):
        if not saved:
            draft.unlink()
            return
        draft.replace(file)
        total = 0
        for each in sorted(file.parent.iterdir(), key=lambda each: -each.stat().st_mtime):
            total += each.stat().st_size
            if total > MAX_BYTES:
                each.unlink()
