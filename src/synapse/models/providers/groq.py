"""Groq, which checks a model's tool calls itself and reports a bad one as an error."""

from __future__ import annotations

from typing import Any

from synapse.models.arguments import parse_arguments
from synapse.models.providers.base import Provider


class Groq(Provider):
    name, title = "groq", "Groq"
    default_model = "openai/gpt-oss-120b"
    default_url = "https://api.groq.com/openai/v1"
    key_variables = ("GROQ_API_KEY",)
    needs_object_schema = True

    def is_malformed_call(self, error: dict[str, Any]) -> bool:
        return error.get("code") == "tool_use_failed"

    def rejected_call(self, error: dict[str, Any]) -> tuple[str, Any] | None:
        written = parse_arguments(error.get("failed_generation")) if self.is_malformed_call(error) else None
        if written and isinstance(written.get("name"), str) and "arguments" in written:
            return written["name"], written["arguments"]
        return None
