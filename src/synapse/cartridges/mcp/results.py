"""Convert a server's content blocks to plain data."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from mcp import types

from synapse.errors import ToolError


def tool_value(result: types.CallToolResult, output_schema: Mapping[str, Any] | None) -> Any:
    """Return a result's structured content, or its text if it has none. Text that says more is added as `text`."""
    texts = list(map(block_text, result.content))
    data = result.structured_content
    if result.is_error:
        detail = "\n".join(texts) or (json.dumps(data, ensure_ascii=False) if data else "")
        raise ToolError(detail or "The tool failed, and gave no reason.")
    if data is None:
        return "\n".join(texts)
    # Older versions of the protocol take only an object, so servers wrap any other value.
    wrapped = isinstance(data, dict) and data.keys() == {"result"}
    value = data["result"] if wrapped else data
    copies = [data, value, *(value if isinstance(value, list) else ())]
    extra = "\n".join(text for text in texts if text.strip() and not _is_copy(text, copies))
    if not extra or (wrapped and output_schema and list(output_schema.get("properties") or ()) == ["result"]):
        return value
    record = data if isinstance(data, dict) else {"result": data}
    if extra in record.values():
        return value
    return {**record, "text_content" if "text" in record else "text": extra}


def _is_copy(text: str, copies: list[Any]) -> bool:
    with contextlib.suppress(ValueError, RecursionError):
        if json.loads(text) in copies:
            return True
    return text in copies


def block_text(block: types.ContentBlock) -> str:
    """Return a block's text, or a description of a block that has none."""
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[{block.name}]({block.uri})"
    if isinstance(block, types.EmbeddedResource):
        return resource_text(block.resource)
    return f"[{block.mime_type}, about {len(block.data) * 3 // 4:,} bytes, left out]"


def resource_text(resource: types.TextResourceContents | types.BlobResourceContents) -> str:
    if isinstance(resource, types.TextResourceContents):
        return resource.text
    return f"[{resource.uri}: binary data, left out]"
