"""Strict stand-ins for the servers that have chat completions."""

import itertools
import json
import re

from tests.fakes import wires
from tests.fakes.vendors.base import (
    Request,
    ThinkingSignatures,
    Vendor,
    check_claude_tool,
    check_openai_tool,
    require,
)


class ChatCompletions(Vendor):
    """OpenAI's chat completions, behind a base URL."""

    provider, model = "openai", "gpt-4o-mini"
    max_output = 16_384
    #: The field of a delta in which the model's thinking is streamed.
    thinking_field = None
    check_tool = staticmethod(check_openai_tool)

    def __init__(self):
        super().__init__()
        self.env["LLM_MODEL"] = self.model

    def read(self, body):
        limit = body.get("max_completion_tokens") or body.get("max_tokens") or 1
        require(limit <= self.max_output, f"max_tokens is too large: {limit}")
        tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", ())}
        for index, (name, schema) in enumerate(tools.items()):
            self.check_tool(index, name, schema)
        # The docstrings of `ChatCompletionToolMessageParam` and `ChatCompletionAssistantMessageParam`
        waiting = set()
        for message in [*body["messages"], {"role": "user", "content": "the end"}]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, "A tool message must answer a preceding call")
                waiting.remove(message["tool_call_id"])
                continue
            require(not waiting, "An assistant message with 'tool_calls' must be followed by tool messages")
            waiting = {call["id"] for call in message.get("tool_calls", ())}
            require(message.get("content") or waiting, "A message needs content or tool_calls")
        request = Request(None, tools, [*map(self._with_parts, body["messages"])])
        self.check(body, request)
        return request

    @staticmethod
    def _with_parts(message):
        """A string is short for one text part, and a cache marker needs the long form."""
        content = message.get("content")
        return {
            **message,
            "content": [{"type": "text", "text": content}] if isinstance(content, str) else content,
        }

    def check(self, body, request):
        """Apply the provider's own rules."""

    def thinking(self, request):
        return [{self.thinking_field: "Hm."}] if self.thinking_field else []

    def write(self, request, reply):
        if isinstance(reply, str):
            return wires.chat(*self.thinking(request), reply, model=self.model)
        pieces = [
            wires.piece(call.name, json.dumps(call.arguments), index=index, id=self.new_id())
            for index, call in enumerate(reply)
        ]
        return wires.chat(*self.thinking(request), *pieces, finish="tool_calls", model=self.model)


class Mistral(ChatCompletions):
    provider, model = "mistral", "mistral-medium-latest"
    max_output = 131_072

    def check(self, body, request):
        # Unknown fields are refused: https://github.com/mistralai/platform-docs-public/issues/7. The known ones
        # are those of `ChatCompletionStreamRequest` and the message classes in Mistral's SDK.
        known = "model messages stream max_tokens temperature top_p stop tools tool_choice response_format"
        extra = body.keys() - {*known.split(), "parallel_tool_calls", "prompt_cache_key"}
        for message in body["messages"]:
            extra |= message.keys() - {"role", "content", "tool_calls", "tool_call_id", "name", "prefix"}
            # `mistral_model_profile` in pydantic-ai
            call_id = message.get("tool_call_id", "a" * 9)
            require(
                re.fullmatch(r"[a-zA-Z0-9]{9}", call_id), f"Tool call id was {call_id} but must be 9 long"
            )
        require(not extra, f"Extra inputs are not permitted: {extra}")
        # `mistral_supports_user_message_after_tool_message` in pydantic-ai
        roles = [message["role"] for message in body["messages"]]
        require(("tool", "user") not in itertools.pairwise(roles), "Unexpected role 'user' after role 'tool'")


class Groq(ChatCompletions):
    provider, model = "groq", "openai/gpt-oss-120b"
    max_output, thinking_field = 65_536, "reasoning"


class Together(ChatCompletions):
    provider, model = "togetherai", "openai/gpt-oss-120b"
    max_output, thinking_field = 131_072, "reasoning"


class OpenRouter(ChatCompletions):
    """OpenRouter in front of Claude, so that Anthropic's rules apply."""

    provider, model = "openrouter", "anthropic/claude-sonnet-5.5"
    max_output = 128_000
    check_tool = staticmethod(check_claude_tool)

    def __init__(self):
        super().__init__()
        self.signatures = ThinkingSignatures(
            lambda message: (
                [detail["signature"] for detail in message.get("reasoning_details", ())],
                {key: value for key, value in message.items() if not key.startswith("reasoning")},
            )
        )

    def check(self, body, request):
        self.signatures.check(request)

    def thinking(self, request):
        detail = {"type": "reasoning.text", "text": "Hm.", "format": "anthropic-claude-v1", "index": 0}
        return [{"reasoning_details": [{**detail, "signature": self.signatures.issue(request)}]}]


class Ollama(ChatCompletions):
    provider, model = "ollama", "qwen3.5:32b"
    max_output, thinking_field = 10**9, "reasoning"

    def __init__(self):
        super().__init__()
        self.pages["/api/ps"] = {"models": [{"name": self.model, "context_length": 32768}]}

    @staticmethod
    def check_tool(index, name, schema):
        # `ToolFunctionParameters` and `ToolProperty` in Ollama's api/types.go
        require(isinstance(schema.get("type", ""), str), "json: cannot unmarshal array into a string")
        for field in schema.get("properties", {}).values():
            require(isinstance(field, dict), "json: cannot unmarshal bool into api.ToolProperty")
            require(isinstance(field.get("required", []), list), "json: cannot unmarshal bool into []string")


class Vllm(ChatCompletions):
    provider, model = "vllm", "Qwen/Qwen3-32B"
    max_output, thinking_field = 32_768, "reasoning"
    check_tool = staticmethod(lambda *_: None)

    def __init__(self):
        super().__init__()
        self.pages["/v1/models"] = {"data": [{"id": self.model, "max_model_len": self.max_output}]}

    def check(self, body, request):
        # vLLM's own error: the prompt and the longest possible reply must fit together.
        read, limit = len(json.dumps(body)) // 4, body.get("max_completion_tokens") or 0
        require(
            read + limit <= self.max_output, f"'max_tokens' or 'max_completion_tokens' is too large: {limit}"
        )


class LlamaCpp(ChatCompletions):
    provider, model = "llamacpp", "qwen3-32b.gguf"
    max_output, thinking_field = 10**9, "reasoning_content"
    check_tool = staticmethod(lambda *_: None)

    def __init__(self):
        super().__init__()
        self.pages["/props"] = {"default_generation_settings": {"n_ctx": 32768}}

    def check(self, body, request):
        # `oaicompat_chat_params_parse` in llama.cpp's tools/server/server-common.cpp
        roles = [message["role"] for message in body["messages"]]
        require(roles[-2:] != ["assistant"] * 2, "Cannot have 2 or more assistant messages at the end")
        # The real server ignores a named tool, which is worse than a refusal.
        require(isinstance(body.get("tool_choice", ""), str), "tool_choice is read only as a string")
