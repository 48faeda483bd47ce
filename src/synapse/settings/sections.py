"""Declare a group of settings. A package keeps its own in a module named `settings`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any, dataclass_transform


@dataclasses.dataclass(frozen=True)
class Setting:
    """One variable: its name and aliases, and what the reference says of it."""

    names: tuple[str, ...]
    doc: str
    default: Any
    secret: bool
    minimum: float | None
    maximum: float | None


def setting(
    *names: str,
    doc: str,
    default: Any = None,
    secret: bool = False,
    minimum: float | None = None,
    maximum: float | None = None,
) -> Any:
    """Declare a field that is read from the first of `names` that is set. A `tuple[str, ...]` is comma-separated."""
    declared = Setting(names, doc, default, secret, minimum, maximum)
    return dataclasses.field(default=default, repr=not secret, metadata={"setting": declared})


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(setting,))
class Section:
    """A group of settings; `Settings.section(cls)` fills one. Its docstring heads it in the reference."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False, kw_only=True)(cls)

    @classmethod
    def declared(cls) -> Iterator[tuple[str, Setting]]:
        """Yield each field's name and its `Setting`."""
        for field in dataclasses.fields(cls):  # type: ignore[arg-type]
            yield field.name, field.metadata["setting"]
