"""Keeps secrets out of prompts, tool output, traces and child processes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any

MASK = "[secret]"

_SECRET_NAME = re.compile(
    r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|PASSPHRASE|CREDENTIALS?|DSN)(_|$)"
    r"|WEBHOOK_URL|^PGPASSWORD$",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
# Shorter values ("true", "postgres") would mask ordinary words.
_SHORTEST = 9


def is_secret(name: str, value: str) -> bool:
    """Whether a variable holds a secret, by its name or by a password in its URL."""
    return bool(_SECRET_NAME.search(name) or _URL_PASSWORD.search(value))


def child_environment() -> dict[str, str]:
    """This process's environment without its secrets."""
    return {name: value for name, value in os.environ.items() if not is_secret(name, value)}


class Secrets:
    """The secret values that Synapse knows, to be masked wherever they turn up."""

    def __init__(self, variables: Iterable[tuple[str, str]] = ()) -> None:
        self._values: list[str] = []
        for name, value in variables:
            if match := _URL_PASSWORD.search(value):
                self.add(match[1])
            elif _SECRET_NAME.search(name) and not name.endswith(("_FILE", "_PATH", "_CREDENTIALS")):
                self.add(value)

    def add(self, value: str) -> None:
        """Masks one more value from now on."""
        if len(value) >= _SHORTEST and value not in self._values:
            self._values = sorted([*self._values, value], key=len, reverse=True)

    def mask(self, data: Any) -> Any:
        """Text or JSON data with each known secret replaced."""
        if not self._values:
            return data
        if isinstance(data, str):
            for value in self._values:
                data = data.replace(value, MASK)
            return data
        if isinstance(data, dict):
            return {self.mask(key): self.mask(item) for key, item in data.items()}
        return [self.mask(item) for item in data] if isinstance(data, list) else data
