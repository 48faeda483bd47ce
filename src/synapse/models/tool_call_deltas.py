"""Assigns streamed deltas to their tool calls. Some servers give every call the same index or id, or none."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from synapse.models.arguments import parse_arguments


@dataclass
class _Call:
    number: int
    id: str | None
    name: str = ""
    arguments: str = ""
    #: Its name was sent again after its arguments were complete: a repeat, or the start of a second call.
    echoed: bool = False

    @property
    def whole(self) -> bool:
        return self.arguments.rstrip().endswith("}") and parse_arguments(self.arguments) is not None


class DeltaIndexer:
    """Renumbers the calls of one reply, by editing the SDK's chunks in place."""

    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_index: dict[int | None, _Call] = {}
        self._by_id: dict[tuple[int | None, str], _Call] = {}

    def reindex(self, chunk: Any) -> None:
        """Give each delta in a chunk the index of the call that it belongs to."""
        if chunk.choices and chunk.choices[0].delta:
            for piece in chunk.choices[0].delta.tool_calls or ():
                if piece.function is not None:
                    self._place(piece)

    def _place(self, piece: Any) -> None:
        function = piece.function
        call = self._by_id.get((piece.index, piece.id)) or self._by_index.get(piece.index)
        if call is None and not function.name and piece.index is None and self._calls:
            call = self._calls[-1]
        if call and piece.id and piece.id == call.id and function.arguments == call.arguments and call.whole:
            function.arguments = ""
        if call is None or _begins_another(call, piece):
            function.name = function.name or (call.name if call else None)
            call = _Call(len(self._calls), piece.id)
            self._calls.append(call)
            if piece.id:
                self._by_id[piece.index, piece.id] = call
        else:
            piece.id = None if call.id else piece.id
            if function.name == call.name:
                function.name, call.echoed = None, call.whole
        call.name += function.name or ""
        call.arguments += function.arguments if isinstance(function.arguments, str) else ""
        self._by_index[piece.index] = call
        piece.index = call.number


def _begins_another(call: _Call, piece: Any) -> bool:
    name, arguments = piece.function.name, piece.function.arguments
    if not (name and call.name):
        return call.echoed and bool(arguments and str(arguments).strip())
    if piece.id and call.id and piece.id != call.id:
        return True
    return call.whole and bool(name != call.name or arguments)
