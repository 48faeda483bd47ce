"""Read an OpenAPI 3 or Swagger 2 spec from JSON or YAML."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from synapse.cartridges.openapi.schemas import listed, resolve
from synapse.errors import ConfigError
from synapse.settings.files import read_text

MAX_SPEC_BYTES = 50_000_000
MAX_SPEC_FILES = 10_000

_MAX_YAML_DEPTH = 200
_FILE_REFERENCE = re.compile(r"""\$ref["']?\s*:\s*["']?[\w.]""")
_BUNDLE = "x-synapse-files"


def read_spec(path: Path) -> dict[str, Any]:
    """Read a spec file, with the files in and below its folder that it refers to. This blocks."""
    text = read_text(path, MAX_SPEC_BYTES)
    spec = parse_spec(text, str(path))
    if _FILE_REFERENCE.search(text):
        _bundle(spec, path.resolve())
    return spec


def parse_spec(text: str, where: str) -> dict[str, Any]:
    """Parse a spec's JSON or YAML text. `where` names it in errors."""
    spec = _parse(text, where)
    if not isinstance(spec, dict) or not isinstance(spec.get("paths"), dict):
        raise ConfigError(f'{where} is not an OpenAPI spec: it has no "paths".')
    return spec


def _parse(text: str, where: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith("{") else _parse_yaml(text)
    except RecursionError:
        raise ConfigError(f"{where} is nested too deeply.") from None
    except ValueError as error:
        raise ConfigError(f"{where} is not valid JSON or YAML: {' '.join(str(error).split())}") from None


def _bundle(spec: dict[str, Any], root: Path) -> None:
    """Copy each file that a `$ref` names into the spec, and point the `$ref` at the copy."""
    documents: list[Any] = []
    pointers = {root: "#"}
    pending: list[tuple[Any, Path]] = [(spec, root)]
    seen: set[int] = set()
    while pending:
        node, file = pending.pop()
        if not isinstance(node, dict | list) or id(node) in seen:
            continue
        seen.add(id(node))
        pending += [(item, file) for item in (node.values() if isinstance(node, dict) else node)]
        if not isinstance(node, dict) or not isinstance(reference := node.get("$ref"), str):
            continue
        name, _, fragment = reference.partition("#")
        target = (file.parent / unquote(name).replace("\0", "")).resolve() if name else file
        if target not in pointers:
            is_spec = target.suffix.lower() in (".json", ".yaml", ".yml") and target.is_file()
            if not is_spec or not target.is_relative_to(root.parent):
                continue
            if len(documents) >= MAX_SPEC_FILES:
                raise ConfigError(f"{root} refers to more than the limit of {MAX_SPEC_FILES:,} files.")
            pointers[target] = f"#/{_BUNDLE}/{len(documents)}"
            documents.append(_parse(read_text(target, MAX_SPEC_BYTES), str(target)))
            pending.append((documents[-1], target))
        node["$ref"] = pointers[target] + fragment
    spec[_BUNDLE] = {str(number): document for number, document in enumerate(documents)}


def _parse_yaml(text: str) -> Any:
    import yaml

    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        """OpenAPI is YAML 1.2, in which `on`, `no` and `2024-01-01` are text."""

    def boolean(_loader: Any, node: Any) -> Any:
        return {"true": True, "false": False}.get(node.value.lower(), node.value)

    Loader.add_constructor("tag:yaml.org,2002:bool", boolean)
    for tag in ("timestamp", "value"):
        Loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda _loader, node: node.value)
    try:
        # The C loader recurses without a limit, so the depth is checked first.
        depth = 0
        for event in yaml.parse(text, Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_YAML_DEPTH:
                raise RecursionError
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        raise ValueError(str(error).replace('in "<unicode string>",', "at")) from None


def server_url(spec: Mapping[str, Any]) -> str:
    """Return the URL of the spec's first server, which may be relative or empty."""
    if spec.get("host"):
        return f"{(listed(spec.get('schemes')) or ['https'])[0]}://{spec['host']}{spec.get('basePath', '')}"
    server = resolve(spec, next(iter(listed(spec.get("servers"))), None))
    url = str(server.get("url", spec.get("basePath", "")))
    for name, variable in resolve(spec, server.get("variables")).items():
        url = url.replace(f"{{{name}}}", str(resolve(spec, variable).get("default", "")))
    return url
