"""Markdown files with YAML front matter, in which teams write skills and specialists."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synapse.errors import ConfigError
from synapse.policy.scope import Scope, inside
from synapse.settings import files

MAX_DOCUMENT_BYTES = 200_000

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class MarkdownFile:
    """A parsed Markdown file. `fields` is its front matter, with lower-case keys and every scalar as text."""

    file: Path
    fields: dict[str, Any]
    body: str

    def text(self, name: str, default: str = "") -> str:
        value = self.fields.get(name) or default
        if not isinstance(value, str):
            raise ConfigError(f"{self.file}: {name} must be text.")
        return " ".join(value.split())

    def items(self, name: str) -> list[str]:
        """Return a field as a list, from a YAML list or from words separated by commas or spaces."""
        value = self.fields.get(name) or []
        value = value.replace(",", " ").split() if isinstance(value, str) else value
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise ConfigError(f"{self.file}: {name} must be a list of names.")
        return value


def may_read(scope: Scope, file: Path) -> bool:
    """Return whether a workspace file may go into a prompt. A symlink in it could point to any private file."""
    real = file.resolve() if file.is_file() else None
    return real is not None and inside(real, [scope.workspace.root]) and not scope.concealment(str(real))


def read_text(file: Path) -> str:
    """Return a document's text, or raise `ConfigError`."""
    return files.read_text(file, MAX_DOCUMENT_BYTES)


def read_document(file: Path) -> MarkdownFile:
    """Parse a document, or raise `ConfigError`. The front matter may be absent."""
    import yaml

    text = read_text(file)
    if not (front := _FRONT_MATTER.match(text)):
        if re.match(r"\s*---\s+[\w-]+:", text):
            raise ConfigError(f"{file}: the front matter has no end. Close it with a line of `---`.")
        return MarkdownFile(file, {}, text.strip())
    # People write `description: Use when: …`, which strict YAML refuses.
    lenient = re.sub(
        r"(?im)^(description:)[ \t]+([^\s\"'|>].*)$", r"\1 >-\n \2", front[1].replace("\xa0", " ")
    )
    try:
        fields = yaml.load(lenient, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        problem = str(getattr(error, "problem", error)).partition("\n")[0]
        raise ConfigError(f"{file}: the front matter is not YAML: {problem}.") from None
    if not isinstance(fields, dict):
        raise ConfigError(f"{file}: the front matter must be lines of `name: value`.")
    return MarkdownFile(
        file, {key.lower(): value for key, value in fields.items()}, text[front.end() :].strip()
    )
