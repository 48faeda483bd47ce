"""Read a definition's YAML or JSON, and keep the line of each part."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml

from synapse.errors import ConfigError
from synapse.settings.files import read_text
from synapse.synth.errors import DefinitionError

MAX_BYTES = 5_000_000
MAX_DEPTH = 100
#: Counted with aliases expanded.
MAX_VALUES = 1_000_000

#: Keys and indexes from the top of a definition down to one of its parts.
Place = tuple[str | int, ...]
Config = Mapping[str, Any] | str | os.PathLike[str]


@dataclass(frozen=True)
class Diagnostic:
    """One finding about a definition."""

    severity: Literal["error", "warning"]
    file: str
    line: int | None
    #: Such as `transitions[2].dest`.
    place: str
    message: str

    @property
    def brief(self) -> str:
        """The message, after its file's name and line, or else its place."""
        return f"{f'{Path(self.file).name}:{self.line}' if self.line else self.place}: {self.message}"

    def __str__(self) -> str:
        where = f"{self.file}:{self.line}" if self.line else self.file
        return f"{where}: {self.severity}: {f'{self.place}: ' if self.place else ''}{self.message}"


def format_place(place: Place) -> str:
    """Format a place as `transitions[2].dest`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).removeprefix(".")


class UnreadableDefinition(DefinitionError):
    """A file is not YAML or JSON."""

    def __init__(self, file: str, line: int | None, message: str) -> None:
        self.problem = Diagnostic("error", file, line, "", message)
        super().__init__(str(self.problem))


class Source:
    """The data of a definition. One from a file also has its YAML nodes."""

    def __init__(self, data: Any, name: str = "definition", root: yaml.Node | None = None) -> None:
        self.data = data
        self.name = name
        self._root = root
        #: The folder that the paths of called synths start from.
        self.folder = Path()
        self.text = ""

    def problem(self, severity: Literal["error", "warning"], place: Place, message: str) -> Diagnostic:
        """Make a diagnostic for a place, with the line of the nearest part that exists."""
        return Diagnostic(severity, self.name, self._find(place)[1], format_place(place), message)

    def location(self, place: Place) -> str:
        """Return `file:line` for a place, or its path if the definition is no file."""
        line = self._find(place)[1]
        return f"{Path(self.name).name}:{line}" if line else format_place(place)

    def spelling(self, place: Place) -> str | None:
        """Return a scalar as it was typed. YAML reads the name `on` as true, and `1.10` as 1.1."""
        node = self._find(place)[0]
        return node.value if isinstance(node, yaml.ScalarNode) else None

    def _find(self, place: Place) -> tuple[yaml.Node | None, int | None]:
        node = self._root
        if node is None:
            return None, None
        line = node.start_mark.line
        for part in place:
            if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = node.start_mark.line
            elif isinstance(node, yaml.MappingNode) and (
                pairs := [pair for pair in node.value if pair[0].value == part]
                or [pair for pair in node.value if str(pair[0].value).lower() == str(part).lower()]
            ):
                line, node = pairs[-1][0].start_mark.line, pairs[-1][1]
            else:
                return None, line + 1
        return node, line + 1

    def repeated_keys(self) -> Iterator[Diagnostic]:
        """Yield a warning for each key that hides an earlier one of its mapping."""
        for node in _nodes(self._root):
            seen = set()
            for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
                # A merge (`<<`) brings in keys from lines above, which are meant to be overridden.
                if isinstance(key, yaml.ScalarNode) and key.start_mark.index >= node.start_mark.index:
                    if key.value in seen:
                        message = f"{key.value} is given twice, and only this one counts. Is a `-` missing?"
                        yield Diagnostic("warning", self.name, key.start_mark.line + 1, "", message)
                    seen.add(key.value)


def read_source(config: Config, text: str | None = None) -> Source:
    """Read a definition from a dict, or from a YAML or JSON file. `text` stands in for the file's content."""
    if isinstance(config, Mapping):
        return Source(config)
    if not isinstance(config, str | os.PathLike):
        raise DefinitionError(f"A definition is a dict or a file's path, not {type(config).__name__}.")
    path = Path(config).expanduser()
    try:
        text = read_text(path, MAX_BYTES) if text is None else text
    except ConfigError as error:
        raise UnreadableDefinition(str(path), None, str(error)) from None
    if not text.strip():
        raise UnreadableDefinition(str(path), None, "The file is empty.")
    source = _read_json(text, str(path)) if path.suffix.lower() == ".json" else _read_yaml(text, str(path))
    source.folder, source.text = path.parent, text
    return source


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads dates as text, because memory is JSON data."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _loader, node: node.value)


def _read_json(text: str, name: str) -> Source:
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        near = text[error.pos : error.pos + 20].partition("\n")[0]
        raise UnreadableDefinition(
            name, error.lineno, f"This is not valid JSON: {error.msg}, at {near!r}."
        ) from None
    except RecursionError:
        raise UnreadableDefinition(name, None, f"It is nested more than {MAX_DEPTH} deep.") from None
    root = None
    with contextlib.suppress(yaml.YAMLError):  # The nodes only give line numbers.
        root = _compose(text.replace("\t", " "), name)
    return Source(data, name, root)


def _read_yaml(text: str, name: str) -> Source:
    try:
        root = _compose(text, name)
        return Source(root and _Loader("").construct_document(root), name, root)
    except yaml.MarkedYAMLError as error:
        # A missing colon or closing quote is noticed only on a later line.
        unclosed = error.context in ("while scanning a simple key", "while scanning a quoted scalar")
        mark = error.context_mark if unclosed else error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else None
        cause = ", ".join(filter(None, (error.context, error.problem)))
        hint = _hint(text.split("\n")[: mark.line + 1]) if mark else ""
        raise UnreadableDefinition(name, line, f"This is not valid YAML: {cause}.{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UnreadableDefinition(
            name, None, f"This is not valid YAML: {' '.join(str(error).split())}"
        ) from None


def _hint(lines: list[str]) -> str:
    """Return the likely cause of an error on the last of the lines."""
    line = lines[-1]
    if "\t" in line:
        return " Indent with spaces, not tabs."
    if "\xa0" in line:
        return " The line has a no-break space: type a plain one."
    if len(lines) > 1 and ":\xa0" in lines[-2]:
        return " The line before has a no-break space: type a plain one."
    if line.startswith("```"):
        return " Remove the lines of backticks."
    return ' Quote a value that starts with "{" or holds ": ".' if "{" in line or line.count(": ") > 1 else ""


def _compose(text: str, name: str) -> yaml.Node | None:
    depth = 0
    for event in yaml.parse(text, _Loader):  # The C composer recurses without a limit.
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else None
            raise UnreadableDefinition(name, line, f"It is nested more than {MAX_DEPTH} deep.")
    root: yaml.Node | None = yaml.compose(text, _Loader)
    for count, _ in enumerate(_nodes(root)):
        if count > MAX_VALUES:
            raise UnreadableDefinition(
                name, None, f"With its aliases it holds more than {MAX_VALUES:,} values."
            )
    return root


def _nodes(root: yaml.Node | None) -> Iterator[yaml.Node]:
    waiting = [root] if root else []
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            waiting += (value for _, value in node.value)
