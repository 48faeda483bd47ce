"""In-memory state of one run, keyed by type."""

from __future__ import annotations

from typing import Any, TypeVar

T = TypeVar("T")


class RunState:
    """Holds one instance of each class, made on first use: `context.state[TodoLists]`.

    A run shares it with its children. It is not stored, so it is empty again when a run resumes.
    """

    def __init__(self, *given: object) -> None:
        self._instances: dict[type, Any] = {type(instance): instance for instance in given}

    def __getitem__(self, kind: type[T]) -> T:
        if kind not in self._instances:
            self._instances[kind] = kind()
        instance: T = self._instances[kind]
        return instance
