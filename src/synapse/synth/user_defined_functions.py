"""User-defined functions (UDFs): Python functions of a synth's memory."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from synapse.errors import ConfigError

#: Takes the synth's memory. It may be async.
Udf = Callable[[dict[str, Any]], Any]
F = TypeVar("F", bound=Callable[..., Any])


def udf(function: F) -> F:
    """Mark a function of `memory`, so that `--udf FILE` and the server's config find it."""
    function.is_udf = True  # type: ignore[attr-defined]
    return function


def load_udfs(file: Path) -> dict[str, Udf]:
    """Import a Python file, and return its marked functions by name."""
    from synapse.cartridges.loading import import_file

    members = vars(import_file(file)).items()
    if found := {name: member for name, member in members if getattr(member, "is_udf", None) is True}:
        return found
    raise ConfigError(f"{file} has no function marked with @udf (from synapse.synth import udf).")
